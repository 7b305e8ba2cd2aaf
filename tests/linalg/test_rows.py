"""The products of blocks, against the same rows filled in."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from slopewise.linalg.blocks import Coded, Dense, Sparse
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.rows import Rows

N = 2_345


def blocks_of(kind, random):
    if kind == "sparse":
        return (Sparse(sparse.random_array((N, 30), density=0.1, rng=random, format="csr")),)
    numbers = random.normal(size=(N, 8))
    return (
        Coded(random.integers(0, 6, N).astype(np.int32), 5),
        Dense(as_extended(numbers[:, :3])),
        Coded(random.integers(0, 41, N), 40, as_extended(numbers[:, 3])),
        Dense(as_extended(numbers[:, 4].copy() if kind == "doubles" else numbers[:, 4].astype(np.float32))),
        Coded(random.integers(0, 3, N).astype(np.uint8), 2),
    )


@pytest.mark.parametrize("kind", ["doubles", "singles", "sparse"])
def test_every_product(kind, kernel):
    random = np.random.default_rng(0)
    rows = Rows(range(N), blocks_of(kind, random), as_extended(random.normal(size=N)))
    X, b, V = rows.matrix(), random.normal(size=rows.width), np.cov(random.normal(size=(rows.width - 1, 99)))
    centre = np.zeros(rows.width - 1)
    centre[rows.dense_columns[1:]] = 0.5
    for got, want in [
        (rows.times(as_extended(b[:-1])).high, X @ b[:-1]),
        (rows.times(as_extended(b)).high, X @ b[:-1] + b[-1] * rows.y),
        (rows.times(as_extended(b), 104).high, X @ b[:-1] + b[-1] * rows.y),
        (rows.times(as_extended(V)).high, X @ V),
        (rows.sums(rows.y), rows.y @ X),
        (rows.quadratic_form(V, centre), np.einsum("ij,jk,ik->i", X - centre, V, X - centre)),
    ]:
        np.testing.assert_allclose(got, want, atol=1e-11)


def test_a_product_that_cancels_keeps_two_words(kernel):
    random = np.random.default_rng(0)
    x, codes = 1e9 + random.normal(size=N), random.integers(0, 3, N)
    rows = Rows(range(N), (Dense(as_extended(x)), Coded(codes, 2, as_extended(x))))
    b = ExtendedArray((np.array([-1e8, 0.1, 1e-10, -3e-10]), np.array([1e-9, 2e-18, 0, 1e-27])))
    exact = sum(map(np.vectorize(Fraction), b.words))
    want = np.vectorize(Fraction)(rows.matrix()) @ exact
    assert abs(sum(map(np.vectorize(Fraction), rows.times(b, 104).words)) - want).max() < 1e-22
