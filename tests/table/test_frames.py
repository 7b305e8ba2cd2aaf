"""Frames and arrays in memory: how they are paired, and what their values become."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracles import close, refuses, same_fit

import slopewise as sw
from slopewise.table.sources.columns import as_column

MISSING_IN_R = np.iinfo(np.int32).min


@pytest.fixture
def frame(houses):
    return houses.to_pandas()


def misaligned():
    return refuses("index", ".loc[X.index]", ".to_numpy()")


@pytest.mark.parametrize("option", ["y", "weights", "cluster", "absorb"])
@pytest.mark.parametrize("shape", ["frame", "unnamed", "series", "dict", "array"])
def test_the_same_labels_in_another_order_are_refused(frame, option, shape):
    X = {
        "frame": frame[["area"]],
        "unnamed": frame[["area"]].set_axis([0], axis=1),
        "series": frame.area,
        "dict": {"area": frame.area},
        "array": frame.area.to_numpy(),
    }[shape]
    given = {"y": frame.price, "weights": frame.w, "cluster": frame.street, "absorb": frame.town}
    want = sw.fit_xy(X, **given)
    with misaligned():
        sw.fit_xy(X, **given | {option: given[option].sort_values()})
    same_fit(sw.fit_xy(X, **given | {option: given[option].sort_values().loc[frame.index]}), want)


@pytest.mark.parametrize("index", [["street", "age"], "town", "area"])
def test_so_are_labels_of_any_kind(frame, index):
    frame = frame.set_index(index)
    with misaligned():
        sw.fit("y ~ w", {"w": frame.w, "y": frame.price[::-1]})


@pytest.mark.parametrize("method", ["score", "residuals", "update", "influence"])
def test_and_in_new_data(frame, method):
    fit = sw.fit_xy(frame[["area"]], frame.price)
    with misaligned():
        getattr(fit, method)(frame[["area"]], frame.price[::-1])
    with misaligned():
        getattr(fit, method)((frame[["area"]], frame.price[::-1]))


def test_weights_beside_a_frame_are_used(frame):
    old, new = frame[:100], frame[100:]
    fit = sw.fit("price ~ area", old, weights="w")
    same_fit(fit.update(new.assign(w=1), weights=new.w), sw.fit("price ~ area", frame, weights="w"), 11)
    with misaligned():
        fit.update(new, weights=new.w[::-1])


def test_other_labels_are_paired_by_position(frame):
    rows = frame[100:]
    same_fit(sw.fit_xy(rows[["area"]], rows.price.reset_index(drop=True)), sw.fit("price ~ area", rows))


def test_the_scikit_learn_classes_stay_positional(frame):
    from slopewise.sklearn import LinearRegression

    X, y = frame[["area"]], frame.price[::-1]
    model = LinearRegression().fit(X, y, frame.w.sort_values(), cluster=frame.street.sort_values())
    close(model.coef_, [sw.fit_xy(X, y.to_numpy(), weights=np.sort(frame.w)).coef["area"]])


class Column(pd.Series):
    _constructor = property(lambda self: Column)


class Survey(pd.DataFrame):
    _constructor = property(lambda self: Survey)
    _constructor_sliced = Column


class Sheet(pl.DataFrame):
    pass


def test_a_subclass_of_a_frame_is_a_frame(houses):
    houses = houses.with_columns(pl.col("town").cast(pl.Enum(["west", "north", "east"])))
    want, survey = sw.fit("price ~ area + town", houses), Survey(houses.to_pandas())
    for data in (survey, Sheet(houses)):
        same_fit(sw.fit("price ~ area + town", data), want)
        same_fit(sw.fit_xy(data[["area", "town"]], data[["price"]]), want)
        close(want.predict(data[["town", "area"]]), want.predict(houses))
    close(want.predict(survey.iloc[3]), want.predict(houses[3]))
    with misaligned():
        sw.fit_xy(survey[["area"]], survey.price[::-1])


@pytest.mark.parametrize(
    "hold",
    [
        np.asarray,
        np.ndarray.tolist,
        pd.Series,
        pd.array,
        pl.Series,
        pa.array,
        lambda x: pl.Series(x).to_frame(),
    ],
)
def test_the_missing_integer_of_r_is_a_blank(houses, hold):
    age = houses["age"].to_numpy().astype(np.int32)
    age[5] = MISSING_IN_R
    want = sw.fit("price ~ age", houses, exclude=[5])
    fit = sw.fit("price ~ age", {"age": hold(age), "price": houses["price"]})
    same_fit(fit, want)
    assert np.isnan(fit.predict({"age": hold(age)})).nonzero()[0].tolist() == [5]
    close(sw.fit_xy(hold(age), houses["price"]).coef, want.coef)
    assert age[5] == MISSING_IN_R


def test_also_in_a_matrix_or_a_lazy_frame(houses):
    X = houses["age", "street"].to_numpy().astype(np.int32)
    X[5, 1] = MISSING_IN_R
    want = sw.fit("price ~ age + street", houses, exclude=[5])
    same_fit(sw.fit_xy(X, houses["price"], names=["age", "street"]), want)
    same_fit(sw.fit("price ~ age + street", houses.lazy().with_columns(street=X[:, 1])), want)
    assert sw.fit_xy(X.astype(np.int64), houses["price"]).n == houses.height


def test_repeated_names_are_refused(houses):
    with refuses("names", "'a' more than once"):
        sw.fit_xy(houses["age", "area", "w"].to_numpy(), houses["price"], names=["a", "b", "a"])


@pytest.mark.parametrize(
    "frequency", ["M", "2M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-MON", "W-SAT", "D", "h", "min", "s", "ms"]
)
def test_a_period_is_the_moment_at_which_it_starts(frequency, tmp_path):
    periods = pd.Series(pd.period_range("1968-11-20", periods=30, freq=frequency)).where(np.arange(30) != 4)
    starts = periods.dt.start_time.to_numpy("M8[us]")
    frame = pd.DataFrame({"when": periods, "y": np.sin(np.arange(30))})
    for held in (periods, periods.tolist(), pd.PeriodIndex(periods), pa.table(frame)["when"]):
        assert as_column(held, "when").to_list() == starts.tolist()
    frame.assign(unused=pd.interval_range(0, 30)).to_parquet(tmp_path / "a.parquet")
    want = sw.fit("y ~ when", frame.assign(when=starts))
    for data in (tmp_path / "a.parquet", pl.scan_parquet(tmp_path / "a.parquet"), pl.from_pandas(frame)):
        same_fit(sw.fit("y ~ when", data), want)
        assert want.augment(data)["when"].to_list() == starts.tolist()
        assert sw.describe(data).n == 30


def test_a_period_long_ago():
    assert as_column(pd.period_range("1500", periods=1, freq="Y"), "year")[0] == dt.datetime(1500, 1, 1)


@pytest.mark.parametrize("first", [10**17, 2**63 - 30, -(10**18), 10**25, 10**40])
@pytest.mark.parametrize(
    "hold",
    [
        lambda ids: [None, *ids],
        lambda ids: [np.nan, *ids],
        lambda ids: [Decimal("NaN"), *map(Decimal, ids)],
        lambda ids: [None, *[Decimal(f"{each}.0") for each in ids]],
        lambda ids: pd.Series([pd.NA, *ids], dtype=object),
        lambda ids: pd.Series([None, *ids], dtype=object).astype("category"),
        lambda ids: np.ma.masked_equal(np.array([0, *ids], "i8" if max(ids) < 2**63 else object), 0),
    ],
)
def test_long_identifiers_keep_every_digit(first, hold):
    ids = list(range(first, first + 60))
    assert as_column(hold(ids), "id").cast(pl.String).to_list() == [None, *map(str, ids)]


@pytest.mark.parametrize("dtype", ["Int64", "UInt64", "int64[pyarrow]", pd.SparseDtype("int64", 0)])
def test_and_in_pandas_own_types(houses, dtype):
    ids = pd.Series(houses["street"].to_numpy() + 10**17).astype(dtype)
    want = sw.fit_xy(houses["area"], houses["price"], absorb=houses["street"])
    same_fit(sw.fit_xy(houses["area"], houses["price"], absorb=ids), want)


def test_long_numbers_are_still_numbers():
    mixed = [10**17 + 1, 0.5, Decimal(3 * 10**17), 10**40]
    close(sw.fit("y ~ x", {"x": mixed, "y": [2 * float(each) for each in mixed]}).coef["x"], 2)
    assert as_column([1e17, None, 2e30], "x").dtype == pl.Float64
