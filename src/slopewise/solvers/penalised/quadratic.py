"""Half the mean squared error, as a function of standardised slopes: what every penalty is added to."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from slopewise.linalg import shifted
from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.factorisation import EXTENDED_ROWS
from slopewise.linalg.moments import Moments
from slopewise.linalg.slices import PLAIN, TRIPLE, balanced_product, congruence
from slopewise.solvers.penalised import active_set, homotopy
from slopewise.solvers.penalised.active_set import ALONG_A_PATH, EXACT, Gram
from slopewise.support.arrays import Array


class Bowl(ABC):
    centres: ExtendedArray  # of the predictors and the response; 0 without an intercept
    scales: Array
    target: Array  # the slope of the bowl where every coefficient is zero

    @abstractmethod
    def minimise(self, alpha: float, l1_ratio: float, start: Array, accuracy: float = EXACT) -> Array:
        """The standardised slopes."""

    @abstractmethod
    def moved_to(self, slopes: Array) -> "Bowl":
        """For a response that is the residual of `slopes`: the bowl of the whole response."""

    def in_units(self, slopes: Array) -> ExtendedArray:
        """The coefficients of (1, X): a column of them for each row of standardised `slopes`."""
        return self.with_intercept(as_extended((slopes / self.scales).T + 0.0))

    def with_intercept(self, slopes: ExtendedArray) -> ExtendedArray:
        response = as_extended(-np.ones((1, *slopes.high.shape[1:])))
        through = joined([slopes, response], np.concatenate)
        intercept = -balanced_product(self.centres[None], through, np.abs(self.centres.high), EXTENDED_ROWS)
        return joined([intercept.each(lambda word: word + 0.0), slopes], np.concatenate)


@dataclass(frozen=True, eq=False)
class Quadratic(Bowl):
    """From a summary."""

    centres: ExtendedArray
    scales: Array
    target: Array
    gram: Array

    @staticmethod
    def of(
        moments: Moments, intercept: bool, scales: Array | None = None, weight: float = 0.0
    ) -> "Quadratic":
        means, products = moments.means()[1:], moments.scatter()[1:, 1:]
        scales = spreads(products.diagonal()[:-1], moments.weight) if scales is None else scales
        if not intercept:
            products, means = (
                products + moments.weight * np.outer(means.high, means.high),
                means.each(np.zeros_like),
            )
        products = products[:-1] / (weight or moments.weight) / scales[:, None]
        return Quadratic(means, scales, products[:, -1], products[:, :-1] / scales)

    def minimise(self, alpha: float, l1_ratio: float, start: Array, accuracy: float = EXACT) -> Array:
        if l1_ratio == 0:
            return np.linalg.solve(self.gram + alpha * np.eye(len(start)), self.target)
        ridge = alpha * (1 - l1_ratio)
        return active_set.minimise(
            Gram(self.gram), self.target, alpha * l1_ratio, start, ridge, accuracy=accuracy
        )

    def moved_to(self, slopes: Array) -> "Quadratic":
        return replace(self, target=self.target + self.gram @ slopes)

    def path(self, alphas: Array, l1_ratio: float) -> Iterator[Array]:
        """The slopes for each alpha, each search starting from the last."""
        if l1_ratio == 0:
            yield from shifted.solutions(self.gram, self.target, alphas).T
            return
        slopes, found = np.zeros(len(self.target)), list[Array]()
        if homotopy.suits(l1_ratio):
            found.extend(homotopy.minima(self.gram, self.target, alphas, slopes))
        for at, alpha in enumerate(alphas):
            slopes = found[at] if at < len(found) else self.minimise(alpha, l1_ratio, slopes, ALONG_A_PATH)
            yield slopes


def spreads(variation: Array, weight: float) -> Array:
    """Standard deviations, from sums of squares about the means. For a constant, any size will do."""
    deviations = np.sqrt(np.maximum(variation, 0.0) / weight)
    return np.where(deviations > 0, deviations, 1.0)


def residual_combinations(moments: Moments, coefficients: ExtendedArray) -> ExtendedArray:
    """y − (1, X)·b as a combination of the columns as they were summed, for each column of `coefficients`."""
    given = joined([-coefficients, as_extended(np.ones((1, coefficients.high.shape[1])))], np.concatenate)
    if not moments.shift.any():
        return given
    shift = np.append(1.0, moments.shift[1:])
    return joined(
        [balanced_product(as_extended(shift[None]), given, np.abs(shift), TRIPLE), given[1:]], np.concatenate
    )


def squared_errors(moments: Moments, coefficients: ExtendedArray) -> Array:
    """The residual sum of squares on some rows, for each column of `coefficients`."""
    moments = moments.without_residuals()
    combinations = residual_combinations(moments, coefficients)
    if moments.precision > PLAIN:
        blocks = [combinations[:, at : at + 128] for at in range(0, combinations.high.shape[1], 128)]
        squares = np.concatenate([congruence(moments.gram, each, TRIPLE).high.diagonal() for each in blocks])
    else:
        squares = np.einsum("ij,ij->j", moments.gram.high @ combinations.high, combinations.high)
    return np.asarray(np.maximum(squares, 0.0))
