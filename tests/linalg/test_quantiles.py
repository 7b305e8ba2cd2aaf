import numpy as np
import pytest

from slopewise.linalg.extended import as_extended
from slopewise.linalg.quantiles import THINNING, quantiles
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import RowsInMemory

RANDOM, N = np.random.default_rng(0), 100_003
VALUES = {
    "normal": RANDOM.normal(size=N),
    "sorted": np.sort(RANDOM.exponential(size=N)),
    "ties": 1.0 * RANDOM.poisson(0.8, N),
    "constant": np.full(N, 2.5),
    "a period that the first look falls into": np.arange(N) % THINNING + RANDOM.uniform(size=N),
    "the same, falling": -(np.arange(N) % THINNING) - RANDOM.uniform(size=N),
}


@pytest.mark.parametrize("batches", [1, 3, 40])
@pytest.mark.parametrize("kind", VALUES)
def test_they_are_numpys(kernel, kind, batches):
    parts = np.array_split(VALUES[kind], batches)
    source = RowsInMemory(tuple(Rows(range(len(part)), (), as_extended(part)) for part in parts))
    for shares in np.arange(6) / 5, np.array([0.0, 1.0]), np.array([1e-6, 1 - 1e-6]):
        np.testing.assert_allclose(quantiles(source, shares), np.quantile(VALUES[kind], shares), 1e-15)
