"""A lasso's minima for many penalties at once: a compiled loop proposes them, and each is then proved."""

import numpy as np

from slopewise.linalg.kernels import library
from slopewise.solvers.penalised.active_set import ALONG_A_PATH
from slopewise.support.arrays import Array


def suits(l1_ratio: float) -> bool:
    """With any ridge in the penalty, the path bends between its knots."""
    return l1_ratio == 1 and library.is_loaded()


def minima(gram: Array, target: Array, alphas: Array, start: Array) -> Array:
    """A row for each of the first few falling `alphas`, or all. `start` is the minimum for a larger one."""
    size, gram, alphas = len(start), np.ascontiguousarray(gram), np.ascontiguousarray(alphas)
    found, scratch = np.zeros((len(alphas), size)), (np.zeros(size, np.int64), np.zeros(size * (size + 3)))
    inputs = gram, size, start.copy(), target - start @ gram, alphas, len(alphas)
    found = found[: library.call("lasso_path", *inputs, *scratch, found)]
    slopes, thresholds = target - found @ gram, alphas[: len(found), None]
    excess = np.abs(slopes - thresholds * np.sign(found)) - thresholds * (found == 0)
    scales = np.abs(target).max(initial=0.0) + gram.diagonal().max(initial=0.0) * np.abs(found).sum(axis=1)
    return found[np.logical_and.accumulate(excess.max(axis=1, initial=0.0) <= ALONG_A_PATH * scales)]
