"""The answer depends on the rows alone."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import threadpoolctl
from oracles import close, refuses, same_fit

import slopewise as sw
from slopewise.support import threads

FORMULA = "price ~ town * area + heat + log1p(age) + scale(area):heat"


@pytest.mark.parametrize("rows", [1, 7, 100])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w", "cov": "hc3"},
        {"cov": "hac", "lags": 9},
        {"cluster": ["street", "year"]},
        {"absorb": ["street", "year"]},
        {"loss": "huber"},
        {"loss": "quantile"},
        {"penalty": "lasso"},
    ],
    ids=str,
)
def test_batch_size(houses, houses_csv, small_batches, rows, options):
    houses = houses.head(240 if rows > 1 or not options else 0)
    formula = "price ~ town * area + heat"
    whole = sw.fit(formula, houses_csv, **options)
    small_batches(rows, 600 * rows)
    same_fit(sw.fit(formula, houses if houses.height else houses_csv, **options), whole, 9)


def test_row_order(houses, small_batches):
    small_batches()
    for other in (houses.reverse(), houses.sort("town", descending=True), houses.sort("price")):
        same_fit(sw.fit(FORMULA, other), sw.fit(FORMULA, houses))


def test_kind_of_source(houses, houses_csv):
    pandas = houses.to_pandas()
    sources = [
        houses.lazy(),
        pandas,
        pandas.convert_dtypes(),
        pandas.convert_dtypes(dtype_backend="pyarrow"),
        pandas.astype(object),
        pandas.astype({"town": "category"}),
        houses.to_arrow(),
        houses.to_dict(as_series=False),
        houses.to_dicts(),
        pandas.to_records(),
        houses.cast({"town": pl.Categorical}),
        pl.concat([houses[:9], houses[9:]], rechunk=False),
        houses.cast(pl.String),
        houses_csv,
        str(houses_csv),
    ]
    for source in sources:
        same_fit(sw.fit(FORMULA, source), sw.fit(FORMULA, houses))


def test_blanks_of_every_library():
    want = sw.fit("y ~ x + g", {"y": [1, 3, 4, 9, 7], "x": [1, 2, 3, 4, 7], "g": list("ababa")})
    columns = {
        "y": [1, 3, 4, 9, 7, None, 2, 2],
        "x": [1, 2, 3, 4, 7, 1, None, 1],
        "g": [*"ababa", "c", "c", None],
    }
    frame = pd.DataFrame(columns)
    for source in (
        columns,
        pl.DataFrame(columns),
        frame,
        frame.convert_dtypes(),
        frame.astype(object),
        frame.astype({"g": "category"}),
    ):
        same_fit(sw.fit("y ~ x + g", source), want)
    masked = np.ma.array([1, 2, 3, 4, 99], mask=[0, 0, 0, 0, 1])
    same_fit(sw.fit_xy(masked, [1, 3, 4, 9, 7]), sw.fit_xy([1, 2, 3, 4], [1, 3, 4, 9]))


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "i1", "u8", ">f8", "g", "O"])
def test_array_types_and_layouts(kernel, dtype):
    random = np.random.default_rng(1)
    X, y, w = random.integers(0, 100, (9_000, 5)), random.integers(0, 100, 9_000), random.uniform(size=9_000)
    want = np.linalg.lstsq(np.column_stack([np.ones(9_000), X]) * w[:, None], y * w)[0]
    X, y = X.astype(dtype), y.astype(dtype)
    for layout in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1]):
        close(sw.fit_xy(layout, y, weights=w**2).coef, want, 9)


def test_one_thread_gives_the_same_bits(kernel, monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(300_000, 3)), np.random.default_rng(1).normal(size=300_000)
    several = sw.fit_xy(X, y).coef
    with threadpoolctl.threadpool_limits(1):
        assert threads._allowed_threads() == 1
        assert sw.fit_xy(X, y).coef == several
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads._allowed_threads() == 1


def slope(seed):
    x, y = np.random.default_rng(seed).normal(size=(2, 250_000))
    return sw.fit_xy(x, y).coef["x1"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_concurrent_and_forked_fits(kernel):
    before, want = threadpoolctl.threadpool_info(), list(map(slope, range(6)))
    with ThreadPoolExecutor(3) as pool:
        close(list(pool.map(slope, range(6))), want, 11)
    assert threadpoolctl.threadpool_info() == before
    if hasattr(os, "fork"):
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(slope, range(6)).get(60) == want


@pytest.mark.parametrize(
    "formula",
    [
        "price ~ area + age",
        "price ~ town * heat * area",
        "price ~ 0 + town + town:heat + age:town",
        "price ~ poly(year, 3) + town",
    ],
)
@pytest.mark.parametrize("order", ["town", "heat", "price"])
def test_merging_equals_reading_together(houses, formula, order):
    rows = houses.sort(order, descending=True)
    fit = sw.fit(formula, rows[:60], weights="w").update(rows[60:170]).update(rows[170:])
    same_fit(fit, sw.fit(formula, houses, weights="w"), 11)
    assert set(fit.augment(houses)["status"]) == {"ok"}


def test_update_after_a_near_perfect_or_aliased_fit():
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 3))
    X[:20_000, 2] = X[:20_000, 0] + X[:20_000, 1]
    y = X @ [1, 2, 3] + 5 + 1e-7 * random.normal(size=30_000)
    first = sw.fit_xy(X[:20_000], y[:20_000])
    assert first.aliased == ["x3"]
    same_fit(first.update(X[20_000:], y[20_000:]), sw.fit_xy(X, y), 10)


@pytest.mark.parametrize(
    "options",
    [{"cov": "hc1"}, {"loss": "huber"}, {"penalty": "lasso"}, {"absorb": "town"}, {"method": "sgd"}],
)
def test_update_is_refused_where_it_needs_the_old_rows(houses, options):
    with refuses("old rows"):
        sw.fit("price ~ area", houses, **options).update(houses)


def test_a_file_that_changes_between_passes_is_refused(houses_csv):
    source = sw.read(houses_csv)
    houses_csv.write_text(houses_csv.read_text() + "1,2\n")
    with refuses("changed"):
        sw.fit("price ~ area", source)
