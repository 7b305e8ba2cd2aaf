"""A Dask frame is read as the one frame that it stands for. These run on Dask's local threads."""

import gc
import tempfile

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from oracles import close, refuses, same_fit

import slopewise as sw


@pytest.fixture
def frame(houses):
    return houses.to_pandas()


def of_parts(*parts):
    return dd.from_map(lambda at: parts[at], range(len(parts)), meta=parts[0][:0], enforce_metadata=False)


def column_in_parts(*columns):
    random = np.random.default_rng(0)
    parts = [pd.DataFrame({"x": each, "y": random.normal(size=len(each))}) for each in columns]
    return of_parts(*parts), pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize(
    "columns",
    [
        (["1,200", "2,350", "4,100"], ["1,5", "2,25", "7,125"]),
        (["1,5", "2,25", "7,125"], ["1,200", "2,350", "4,100"]),
        (["1.200", "2.350", "4.100"], ["1.200,5", "2,25", "7"]),
        (["01/02/2020", "03/04/2020"], ["25/03/2020", "02/01/2021"], ["05/06/2020"]),
        (["01/02/2020", "03/04/2020"], ["03/25/2020", "02/01/2021"]),
        (["1", "2", "1"], ["a", "b", "a", "b", "a", "b", "1", "a"]),
        ([None, None], ["1.5", "2.5"], ["4", "n/a"]),
        ([np.nan, np.nan], ["a", "b", "a", "b"]),
        ([1, 2, 3], [0.5, 1.5]),
        ([1, 2, 3], ["4", "5,5"]),
    ],
)
def test_a_column_has_one_spelling(columns):
    parts, whole = column_in_parts(*columns)
    fit, want = sw.fit("y ~ x", parts), sw.fit("y ~ x", whole)
    same_fit(fit, want, 10)
    assert fit.notes == want.notes
    np.testing.assert_allclose(want.augment(parts)["prediction"], want.predict(whole))
    np.testing.assert_allclose(want.predict(parts), want.predict(whole))


@pytest.mark.parametrize(
    "columns, words",
    [
        ((["25/03/2020", "26/03/2020"], ["03/25/2020", "03/26/2020"]), ["day first"]),
        ((["1.5", "2.5", "3"], ["4", "oops"]), ["'oops'", "row 4"]),
    ],
)
def test_or_is_refused_as_a_whole(columns, words):
    with refuses(*words):
        sw.fit("y ~ x", column_in_parts(*columns)[0])


@pytest.mark.parametrize(
    "columns",
    [
        (["7", "8"] * 2, ["007", "8"] * 2),
        (["007", "8"] * 2, ["7", "8"] * 2),
        (["250.1", "300"] * 2, ["250.10", "300"] * 2),
    ],
)
def test_codes_in_different_partitions_stay_apart(columns):
    parts, whole = column_in_parts(*columns)
    fit = sw.fit("y ~ C(x)", parts)
    assert len(fit.coef) == 3
    same_fit(fit, sw.fit("y ~ C(x)", whole), 10)
    close(fit.predict(parts), fit.predict(whole))


@pytest.mark.parametrize(
    "orders, levels",
    [
        ([["b", "c"], ["a", "c"]], "abc"),
        ([[10, 20], [5, 20]], [5, 10, 20]),
        ([["mid", "high"], ["low", "mid"]], ["low", "mid", "high"]),
        ([["z", "a"], ["z", "a"]], "za"),
    ],
)
def test_levels_keep_their_order_though_no_partition_has_them_all(orders, levels):
    parts, _ = column_in_parts(*[pd.Categorical(order * 3, order) for order in orders])
    fit = sw.fit("y ~ x", parts)
    assert list(fit.coef)[1:] == [f"x[{level}]" for level in levels[1:]]
    assert fit.augment(parts)["x"].to_list() == [str(level) for order in orders for level in order * 3]


@pytest.mark.parametrize(
    "hold",
    [
        lambda y: dd.from_pandas(y, 4),
        lambda y: dd.from_pandas(y, 7),
        lambda y: dd.from_pandas(y, 3).to_dask_array(),
        lambda y: da.from_array(y.to_numpy(), 31),
        lambda y: y,
        list,
    ],
)
def test_x_keeps_its_types_and_y_is_cut_to_match(frame, hold):
    frame = frame.assign(
        year=pd.Categorical(frame.year, range(2015, 2009, -1)),
        when=pd.period_range("2000-01", periods=len(frame), freq="M"),
    )
    X = frame[["area", "year", "town", "when"]]
    want = sw.fit_xy(X, frame.price, cluster=frame.street)
    uneven = of_parts(X[:0], X[:7], X[7:7], X[7:200], X[200:], X[:0])
    for parts in (dd.from_pandas(X, 4), uneven, X):
        close(sw.fit_xy(parts, hold(frame.price), cluster=hold(frame.street)).se, want.se, 9)
    with refuses("240 rows", "239"):
        sw.fit_xy(uneven, hold(frame.price[1:]))


@pytest.mark.parametrize("hold", [lambda y: dd.from_pandas(y, 4, sort=False), lambda y: y])
def test_the_same_labels_in_another_order_are_refused(frame, hold):
    for X in (dd.from_pandas(frame[["area"]], 4), frame[["area"]]):
        with refuses("index", "by label", "by position"):
            sw.fit_xy(X, hold(frame.price[::-1]))


@pytest.fixture
def merged(frame):
    frame = frame.assign(id=np.arange(len(frame)), unused=1j)
    return dd.from_pandas(frame.drop(columns="price"), 5).merge(
        dd.from_pandas(frame[["id", "price"]], 4), on="id"
    )


def test_a_shuffle_is_computed_once(frame, merged, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    restless = merged.map_partitions(lambda part: part.sample(frac=1), meta=merged._meta)
    want = sw.fit("price ~ area + town", frame, loss="quantile")
    fit = sw.fit("price ~ area + town", restless, loss="quantile")
    close(fit.coef, want.coef, 8)
    close(sw.fit_xy(restless[["area", "town"]], restless.price, loss="quantile").coef, want.coef, 8)
    both = restless[["area", "price"]].to_dask_array()
    close(sw.fit_xy(both[:, :1], both[:, 1]).coef, sw.fit("price ~ area", frame).coef)
    assert list(tmp_path.glob("slopewise*"))
    del fit
    gc.collect()
    assert not list(tmp_path.glob("slopewise*"))


def test_rows_in_no_fixed_order_cannot_be_paired_with_others(frame, merged):
    for X, y in [
        (merged[["area"]], frame.price.to_numpy()),
        (frame[["area"]], merged.price),
        (merged[["area"]].to_dask_array(lengths=True), merged.price.to_dask_array(lengths=True)),
    ]:
        with refuses("shuffle", ".persist()"):
            sw.fit_xy(X, y)
    kept = merged.persist()
    same_fit(sw.fit("y ~ area", {"area": kept.area, "y": kept.price}), sw.fit("price ~ area", frame))


def test_a_random_step_is_refused(frame):
    restless = dd.from_pandas(frame, 3).map_partitions(lambda part: part.sample(frac=1), meta=frame[:0])
    with refuses("changed", ".persist()"):
        sw.cross_validate("price ~ area", restless)


@pytest.mark.parametrize(
    "change", [lambda part: part[::-1], lambda part: part[1:], lambda part: part.assign(price=part.price + 1)]
)
def test_a_changed_file_is_noticed(frame, tmp_path, change):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    frame[:100].to_csv(paths[0]), frame[100:].to_csv(paths[1])
    fit = sw.fit("price ~ area", dd.read_csv(paths, blocksize=None))
    assert fit.influence().height == len(frame)
    change(frame[100:]).to_csv(paths[1])
    with refuses("changed"):
        fit.influence()


def test_a_subclass_is_a_frame_and_the_missing_integer_of_r_a_blank(frame):
    class Survey(dd.DataFrame):
        pass

    age = frame.age.astype("int32").mask(frame.index == 200, -(2**31))
    survey = Survey(dd.from_pandas(frame.assign(age=age), 3).expr)
    same_fit(sw.fit("price ~ age", survey), sw.fit("price ~ age", frame, exclude=[200]))
    assert sw.fit_xy(da.from_array(age.to_numpy(), 50), frame.price).n == len(frame) - 1
