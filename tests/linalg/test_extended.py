"""Extended arithmetic and the factorisation, against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest
from oracles import Exact, close

from slopewise.linalg.blocks import Dense
from slopewise.linalg.extended import ExtendedArray, as_extended, distil, two_product, two_sum
from slopewise.linalg.factorisation import Columns, factorise
from slopewise.linalg.moments import merge, provisional_centre, summarise, summarise_precisely
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import DOUBLE, TRIPLE, product
from slopewise.linalg.sources import RowsInMemory
from slopewise.linalg.summary import Summary

fractions = np.vectorize(Fraction, otypes=[object])


def exactly(value):
    return sum(map(fractions, value.words))


def scattered(*shape, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=shape) * 10.0 ** random.integers(-8, 9, shape)


def two_words(*shape, seed):
    high = scattered(*shape, seed=seed)
    return ExtendedArray(two_sum(high, high * np.random.default_rng(seed).normal(size=shape) * 1e-17))


def test_sums_and_products_lose_nothing():
    a, b = scattered(2, 200)
    assert (exactly(ExtendedArray(two_sum(a, b))) == fractions(a) + fractions(b)).all()
    assert (exactly(ExtendedArray(two_product(a, b))) == fractions(a) * fractions(b)).all()


def test_two_words_have_thirty_digits():
    a, b = two_words(100, seed=1), two_words(100, seed=2)
    x, y = exactly(a), exactly(b)
    for got, want in [(a * b, x * y), (a / b, x / y), (a**5, x**5), ((a * a).root() ** 2, x * x)]:
        assert abs(exactly(got) / want - 1).max() < 1e-30
    assert (abs(exactly(a - b) - (x - y)) / (abs(x) + abs(y))).max() < 1e-31


def test_a_sum_that_cancels_keeps_what_is_left(kernel):
    large, small = scattered(2, 50) * [[1e20], [1e-3]]
    total = distil([large, small, -large / 2, -large / 2], 3)
    assert (total.high == small).all() and (exactly(total) == fractions(small)).all()


@pytest.mark.parametrize("words", [2, 3])
@pytest.mark.parametrize("order", "CF")
def test_a_sum_of_matrices_has_its_words(kernel, words, order):
    terms = [np.array(each, order=order) for each in scattered(5, 23, 29)]
    terms[3] = np.broadcast_to(terms[3][0], (23, 29))
    error = exactly(distil(terms, words)) - sum(map(fractions, terms))
    assert (abs(error).astype(float) <= 2.0 ** (8 - 53 * words) * sum(map(abs, terms))).all()


@pytest.mark.parametrize("precision", [DOUBLE, TRIPLE])
def test_a_matrix_product_has_its_bits(kernel, precision):
    a, b = two_words(4, 300, seed=3), two_words(300, 3, seed=4)
    error = abs(exactly(product(a, b, precision)) - exactly(a) @ exactly(b)).astype(float)
    assert (error / np.outer(abs(a.high).max(axis=1), abs(b.high).max(axis=0))).max() < 2.0 ** (6 - precision)


def summary_of(X, y, **columns):
    rows = Rows(range(len(y)), (Dense(as_extended(X)),), as_extended(y))
    centre = provisional_centre(rows) * columns.setdefault("intercept", True)
    return Summary.of(summarise(rows, centre), Columns(**columns), RowsInMemory((rows,))), rows


@pytest.mark.parametrize("gap", [1, 1e-5, 1e-11])
def test_the_factorisation_whitens_and_solves(kernel, gap):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(40, 3)) + 50, random.normal(size=40)
    X[:, 2] = X[:, 0] + gap * X[:, 2]
    summary, rows = summary_of(X, y)
    factor, exact = summary.factorise(), Exact([np.ones(40), *X.T], y)
    whitened = rows.times(factor.whitener, factor.row_precision).high
    np.testing.assert_allclose(whitened.T @ whitened, np.eye(4), atol=1e-12)
    close(factor.coefficients.high, exact.coef, 13)
    close([factor.rss / 36], [exact.sigma**2], 13)
    close(factor.effects[1:], y @ whitened[:, 1:], 10)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("giving_way, aliased", [((), 3), ((1,), 1), ((2, 4), 2)])
def test_rank_is_decided_from_the_left_unless_a_column_gives_way(giving_way, aliased, intercept):
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 4))
    X[:, 2] = 0.1 * X[:, 0] - 0.7 * X[:, 1]
    summary, rows = summary_of(X, random.normal(size=30), giving_way=giving_way, intercept=intercept)
    factor = summary.factorise()
    assert factor.aliased.tolist() == [aliased] and factor.coefficients.high[aliased] == 0
    assert abs(rows.times(factor.residuals[:-1, aliased]).high).max() < 1e-13


def test_summaries_about_different_centres_merge():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(50, 2)) + 1e7, random.normal(size=50)
    first, (second, rows) = summary_of(X[:20], y[:20])[0], summary_of(X[20:], y[20:])
    merged = merge(first.moments, summarise_precisely(rows, TRIPLE, second.moments))
    close(factorise(merged, Columns(True)).coefficients.high, Exact([np.ones(50), *X.T], y).coef, 13)
