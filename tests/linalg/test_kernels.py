"""Each kernel against exact sums."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.interpolate import PPoly

from slopewise.linalg.blocks import Coded, Dense, Sparse
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.kernels import choice, library, piecewise, precise
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import DOUBLE, TRIPLE

LAYOUTS = {
    "rows": lambda x: [x],
    "columns": lambda x: [np.asfortranarray(x)],
    "apart": lambda x: [column.copy() for column in x.T],
    "strided": lambda x: [x.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3]],
    "backwards": lambda x: [x[::-1, ::-1].copy()[::-1, ::-1]],
    "unaligned": lambda x: [np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape)],
    "mixed": lambda x: [
        x[:, :1],
        x[:, 1:-2].astype(np.float32),
        x[:, -2].astype(">f8"),
        x[:, -1].astype(int),
    ],
}


def rows_of(blocks, y, weights=None):
    blocks = [Dense(ExtendedArray((each,))) if isinstance(each, np.ndarray) else each for each in blocks]
    return Rows(range(len(y)), tuple(blocks), as_extended(y), weights)


def whole(random, *shape):
    """Sums of products of these are exact in any order, and so are the roots of their squares."""
    return random.integers(-50, 50, shape).astype(float)


def filled_in(rows):
    """The columns in the kernels' order."""
    scattered = [block.filled_in().high for block in (*rows.coded, *rows.sparse)]
    return np.column_stack([np.ones(rows.count), *rows.rounded_parts, *scattered])


def assert_exact(rows, parts=None):
    width = 2 + rows.dense_width
    shift = np.arange(width, dtype=float) % 7
    results = choice.cross_products(rows, shift, parts)
    for part, sums in zip(parts or [slice(None)], results, strict=True):
        columns = filled_in(rows)[part]
        np.testing.assert_array_equal(sums.low, columns[:, :width].min(axis=0))
        np.testing.assert_array_equal(sums.high, columns[:, :width].max(axis=0))
        columns[:, :width] -= shift
        np.testing.assert_array_equal(sums.gram, columns.T * rows.w[part] @ columns)


def weights_and_parts(random, n):
    shuffled = random.permutation(n)
    parts = [part for part in (np.sort(shuffled[3:]), shuffled[:3], np.arange(0, n, 2)) if len(part)]
    return [(w, each) for w in (None, whole(random, 2 * n)[::2] ** 2) for each in (None, parts)]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_dense_columns_in_any_layout(kernel, layout, dtype):
    random = np.random.default_rng(0)
    for n, p in [(1, 4), (31, 5), (256, 8), (289, 11), (8_500, 6)]:
        blocks = LAYOUTS[layout](whole(random, n, p).astype(dtype))
        for weights, parts in weights_and_parts(random, n):
            assert_exact(rows_of(blocks, whole(random, n), weights), parts)


def test_every_width(kernel):
    random = np.random.default_rng(1)
    for p in [*range(40), 117, 118, 119, 238, 239, 250, 491]:
        assert_exact(rows_of([whole(random, 300, p)] if p else [], whole(random, 300)))
    assert_exact(rows_of([whole(random, 40, 600)], whole(random, 40)), list(np.arange(40).reshape(5, 8)))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32, np.int64])
def test_coded_blocks(kernel, dtype):
    random = np.random.default_rng(2)
    for n, p in [(1, 1), (70, 0), (1_300, 6), (600, 13)]:
        a, b, c = (random.integers(0, levels + 1, 2 * n).astype(dtype)[::2] for levels in (1, 7, 130))
        x, z = as_extended(whole(random, n)), as_extended(whole(random, n, 2)[:, 0])
        coded = [Coded(a, 1), Coded(b, 7), Coded(b, 7, x), Coded(c, 130, z), Coded(c, 130)]
        for weights, parts in weights_and_parts(random, n):
            assert_exact(rows_of([whole(random, n, p), *coded][p == 0 :], whole(random, n), weights), parts)


def test_sparse_blocks(kernel):
    random = np.random.default_rng(3)
    for n, p, share in [(1, 1, 1), (50, 9, 0), (700, 60, 0.05), (20_000, 5, 0.5)]:
        matrix = sparse.csr_array(whole(random, n, p) * (random.uniform(size=(n, p)) < share))
        columns = random.integers(0, p, 4 * n)
        untidy = sparse.csr_array((whole(random, 4 * n), columns.copy(), 4 * np.arange(n + 1)), shape=(n, p))
        for blocks in (
            [Sparse(matrix)],
            [Sparse(untidy)],
            [Sparse(matrix), whole(random, n, 3), Sparse(untidy)],
        ):
            for weights, parts in weights_and_parts(random, n):
                assert_exact(rows_of(blocks, whole(random, n), weights), parts)
        np.testing.assert_array_equal(untidy.indices, columns)  # the user's matrix is left as it was


@pytest.mark.parametrize("n", [300, 7_000, 200_000])
@pytest.mark.parametrize("kind", ["dense", "coded", "sparse"])
def test_rounding_is_within_what_is_claimed(kernel, kind, n):
    """Few distinct values, and one level with most of the rows, make a running sum drift."""
    random = np.random.default_rng(4)
    x, y, weights = random.choice([0.1, 0.7], (n, 3)), random.choice([0.3, 1.1], n), np.full(n, 0.3)
    codes = [random.choice(levels + 1, n, p=[0.9] + [0.1 / levels] * levels) for levels in (3, 30)]
    blocks = {
        "dense": [x],
        "coded": [x, Coded(codes[0], 3, as_extended(x[:, 0])), Coded(codes[1], 30)],
        "sparse": [Sparse(sparse.csr_array(x * (codes[0] == 0)[:, None]))],
    }
    rows = rows_of(blocks[kind], y, weights)
    (sums,) = choice.cross_products(rows, np.zeros(2 + rows.dense_width))
    exact = precise.cross_products(rows, DOUBLE).high
    lengths = np.sqrt(exact.diagonal())
    assert (np.abs(sums.gram - exact) <= sums.rounding * np.outer(lengths, lengths)).all()


@pytest.mark.parametrize("precision", [DOUBLE, TRIPLE])
def test_precise_products_of_sparse_columns(precision):
    random, n = np.random.default_rng(5), 60
    matrix = random.normal(size=(n, 4)) * (random.uniform(size=(n, 4)) < 0.4) * [1e-30, 1, 1e20, 0]
    blocks = [random.normal(size=n), Sparse(sparse.csr_array(matrix))]
    rational = np.vectorize(Fraction, otypes=[object])
    for weights in None, (random.integers(1, 2**26, n) / 2**24) ** 2:  # their roots are exact
        rows = rows_of(blocks, random.normal(size=n), weights)
        columns = rational(filled_in(rows))
        exact = (columns.T * rational(rows.w)) @ columns
        error = sum(map(rational, precise.cross_products(rows, precision).words)) - exact
        lengths = np.sqrt(exact.diagonal().astype(float))
        assert (np.abs(error.astype(float)) <= 2.0 ** (4 - precision) * np.outer(lengths, lengths)).all()


@pytest.mark.parametrize("precision", [DOUBLE, TRIPLE])
@pytest.mark.parametrize("n", [3, 70, 1_501])
def test_precise_products_of_dense_columns(kernel, precision, n):
    """One column repeats two values, which makes a running sum drift, and one has a low word."""
    random = np.random.default_rng(5)
    x, repeating = 1e9 + random.normal(size=n), random.choice([0.1, 0.7], n)
    rational = np.vectorize(Fraction, otypes=[object])
    for last in as_extended(x * 1e-40), as_extended(x).padded(2) * as_extended(repeating):
        rows = rows_of([x, Dense(last)], repeating)
        columns = rational(filled_in(rows))
        columns[:, 2] = sum(map(rational, last.words))
        exact = columns.T @ columns
        error = sum(map(rational, precise.cross_products(rows, precision).words)) - exact
        lengths = np.sqrt(exact.diagonal().astype(float))
        assert (np.abs(error.astype(float)) <= 2.0 ** (4 - precision) * np.outer(lengths, lengths)).all()


def test_several_responses_meet_every_predictor_and_themselves(kernel):
    random = np.random.default_rng(7)
    for p, count in [(1, 2), (5, 30), (130, 17), (7, 250)]:
        x, responses = whole(random, 300, p), whole(random, 300, count)
        rows = rows_of([x, *responses.T[:-1]], responses[:, -1])
        (sums,), columns = choice.cross_products(rows, np.zeros(rows.width), None, count), filled_in(rows)
        np.testing.assert_array_equal(sums.gram[:-count], columns.T[:-count] @ columns)
        np.testing.assert_array_equal(sums.gram.diagonal(), np.square(columns).sum(axis=0))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_spoils_only_its_own_column(kernel, bad):
    x = whole(np.random.default_rng(6), 100, 3)
    x[0, 1] = bad
    with np.errstate(invalid="ignore"):
        (sums,) = choice.cross_products(rows_of([x, Coded(np.arange(100) % 3, 2)], x[:, 0]), np.zeros(5))
    assert np.isfinite(sums.gram.diagonal()).tolist() == [True, True, False, True, True, True, True]


@pytest.mark.parametrize("kernel", ["compiled"], indirect=True)
def test_a_loop_refuses_an_array_that_it_would_misread(kernel):
    for wrong in np.zeros(4, np.int32), np.zeros(8, np.int64)[::2]:
        with pytest.raises(TypeError, match="Argument 0 of summarise must be a C-contiguous array of int64"):
            library.call("summarise", wrong, *[0] * 13)


def test_vectors_of_the_other_length():
    """LLVM splits vectors that the processor lacks, so any machine can check both shapes of block."""
    start = """
import sys, pytest
from slopewise.linalg.kernels import build, target
other = target.Target(target.current().cpu, 12 - target.current().lanes)
target.current = lambda: other
build.main()
sys.exit(pytest.main(sys.argv[1:]))
"""
    arguments = [
        __file__,
        "-q",
        "-k",
        "compiled and (rows or columns-float32 or width or uint8 or precise or cubics or responses)",
        "-p",
        "no:cacheprovider",
    ]
    subprocess.run([sys.executable, "-c", start, *arguments], check=True)


@pytest.mark.parametrize("n, width", [(0, 2), (5, 1), (64, 4), (1_003, 11)])
def test_piecewise_cubics_are_scipys(kernel, n, width):
    random = np.random.default_rng(8)
    starts, table, x = np.array([-2.0, -1, 0, 3]), random.normal(size=(4, 4, width)), whole(random, 2 * n) / 8
    x[2:3] = np.nan
    expected = PPoly(table.transpose(1, 0, 2)[::-1], np.append(starts, 9))(x[::2])
    np.testing.assert_allclose(piecewise.cubics(x[::2], starts, table), expected, 1e-13, 1e-13)
