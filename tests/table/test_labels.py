"""Two labels never become one by being read as numbers, and a word is one level however it is typed."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import close, codes, refuses, same_fit

import slopewise as sw
from slopewise.table.sources.delimited import DelimitedTable


def rows_of(labels, each=20, dtype=None):
    """In runs, so that each label first shows in a batch of its own. The k-th has y = 10k."""
    g = pl.Series("g", labels, dtype).gather(np.arange(len(labels)).repeat(each))
    y = 10.0 * np.arange(len(labels)).repeat(each) + np.resize([1, -1], len(g))
    return pl.DataFrame({"g": g, "y": y, "x": np.random.default_rng(0).normal(size=len(g))})


def in_files(frame, folder, parts=1, kind="csv"):
    write = {"csv": "write_csv", "parquet": "write_parquet", "json": "write_json", "xlsx": "write_excel"}
    paths = [folder / f"{at}.{kind}" for at in range(parts)]
    for path, part in zip(paths, frame.iter_slices(-(-frame.height // parts)), strict=True):
        getattr(part, write[kind])(path)
    return paths


@pytest.fixture(params=["memory", "csv", "three parquet"])
def source(request, tmp_path, small_batches):
    small_batches(rows=20, block=500)
    *several, kind = request.param.split()
    return lambda frame: frame if kind == "memory" else in_files(frame, tmp_path, 3 if several else 1, kind)


@pytest.fixture
def readings(monkeypatch):
    """Has an entry for each time that a text file's rows are gone through."""
    calls, batches = [], DelimitedTable.batches
    monkeypatch.setattr(DelimitedTable, "batches", lambda *given: calls.append(1) or batches(*given))
    return calls


def stay_apart(data, count):
    fit = sw.fit("y ~ C(g)", data)
    want = 10.0 * np.arange(count).repeat(fit.n // count)
    assert len(fit.coef) == count and fit.predict(data) == pytest.approx(want, abs=1e-9)
    absorbed = sw.fit("y ~ x", data, absorb="g")
    assert absorbed.df_resid == fit.n - count - 1 and np.isfinite(absorbed.predict(data)).all()
    clean = rows_of(list(range(count)), fit.n // count)
    same_fit(sw.fit("y ~ x", data, cluster="g"), sw.fit("y ~ x", clean, cluster="g"))
    return fit


@pytest.mark.parametrize(
    "labels",
    [
        ["300", "250.1", "250.10"],
        ["7", "8", "007"],
        ["1000", "5", "1e3"],
        ["44", "-1", "+44"],
        ["0.5", "2", ".5"],
        ["1", "0.1", "0.10000000000000000001"],
        [str(10**17 + at) for at in range(3)],
        ["0.5", *(str(10**17 + at) for at in range(2))],
        [str(10**45 + at) for at in range(3)],
    ],
    ids=lambda labels: labels[-1],
)
def test_text_that_is_equal_as_numbers_stays_apart(source, labels):
    stay_apart(source(rows_of(labels)), 3)


@pytest.mark.parametrize(
    "dtype, labels",
    [
        (pl.Int64, [2**63 - 3, 2**63 - 2, 2**63 - 1]),
        (pl.UInt64, [2**63 - 2, 2**63 - 1, 2**63, 2**63 + 1]),
        (pl.Int128, [-(10**30), 10**30, 10**30 + 1]),
        (pl.UInt128, [1, 2**127 + 1, 2**127 + 2]),
        (pl.Decimal(38, 2), [Decimal(10**17 + at) for at in range(3)]),
        (pl.Decimal(38, 2), [10**17 + Decimal(at) / 4 for at in range(3)]),
    ],
    ids=str,
)
def test_long_identifiers_of_any_type(small_batches, dtype, labels):
    small_batches(rows=20, block=500)
    frame = rows_of(labels, dtype=dtype)
    fit = stay_apart(frame, len(labels))
    with pytest.warns(sw.SlopewiseWarning, match="blank"):
        assert np.isnan(fit.predict({"g": pl.Series([None, labels[1]], dtype=dtype)})).tolist() == [
            True,
            False,
        ]
    close(fit.predict({"g": [str(labels[1])]}), [10])


def test_plain_numbers_keep_their_order_and_names(source):
    fit = sw.fit("y ~ C(g)", source(rows_of(["10", "2.50", "1", "1.0", "1e+05", "100000"])))
    assert list(fit.coef) == ["Intercept", "g[2.5]", "g[10]", "g[100000]"]


def test_codes_keep_their_spelling_and_the_order_of_their_values(source):
    fit = sw.fit("y ~ C(g)", source(rows_of(["10", "9", "9.0", "007", "7", "100"])))
    assert list(fit.coef) == ["Intercept", "g[7]", "g[9]", "g[10]", "g[100]"]
    assert list(fit.update({"g": ["08", "08"], "y": [1, 2]}).coef)[1:3] == ["g[7]", "g[08]"]


def test_augment_gives_codes_back_as_they_were_written(source):
    data = source(rows_of(["250.1", "250.10"]))
    assert sw.fit("y ~ C(g)", data).augment(data)["g"].unique().sort().to_list() == ["250.1", "250.10"]


def test_one_and_one_point_zero_are_one_among_words_too(source):
    assert len(sw.fit("y ~ C(g)", source(rows_of(["a", "b", "c", "d", "1", "1.0"]))).coef) == 5


@pytest.mark.filterwarnings("ignore::slopewise.SlopewiseWarning")
@pytest.mark.parametrize(
    "fitted, new, want",
    [
        (["007", "008"], [8, 7, 9], [10, 0, None]),
        (["007", "008"], ["8", "008"], [None, 10]),
        (["007", "7"], [7.0], [10]),
        (["7", "8"], ["007", "8.0"], [None, 10]),
        ([7, 8], ["8", "none of them", "neither"], [10, None, None]),
        (["0.50", "1.50"], [1.5], [10]),
        ([0.5, 1.5], ["1.50"], [10]),
        (["250.1", "250.10"], ["250.10", "250.100"], [10, None]),
        ([0.1, 0.2], np.float32([0.2]), [10]),
        (np.float32([0.1, 0.2]), [0.2, float(np.float32(0.2))], [10, 10]),
        (np.float32([0.1, 0.2]), ["0.2"], [10]),
        ([False, True], ["TRUE", "false"], [10, 0]),
        (pd.Categorical([False, True]), [True, False], [10, 0]),
        (pd.Categorical([False, True]), pl.Series([True]), [10]),
        (pd.Categorical([False, True]), [1, 0], [10, 0]),
        (pd.Categorical([0.1, 0.2]), np.float32([0.2]), [10]),
        (["North", "South"], ["SOUTH", "north.", "Ｓouth"], [10, 0, 10]),
        (["North", "north"], ["north", "North", "NORTH"], [10, 0, None]),
        (["Aa", "bb"], ["aa", "BB"], [None, None]),
    ],
)
def test_new_data_of_any_type_match_the_levels(tmp_path, fitted, new, want):
    sw.fit("y ~ C(g)", {"g": fitted, "y": [0, 10]}).save(tmp_path / "model.json")
    fit, want = sw.load(tmp_path / "model.json"), np.array(want, float)
    assert fit.predict({"g": new}) == pytest.approx(want, nan_ok=True, abs=1e-9)
    pl.DataFrame({"g": new, "z": 0}).write_parquet(tmp_path / "new.parquet")
    assert fit.augment(tmp_path / "new.parquet")["prediction"].to_numpy() == pytest.approx(want, nan_ok=True)


def test_values_typed_on_the_command_line(cli, tmp_path):
    rows_of(["7", "007", "8"]).write_csv(tmp_path / "a.csv")
    assert cli("fit", "a.csv", "y ~ C(g)", "--save", "m.json")[0] == 0
    for value, want in [("7", 0), ("007", 10), ("8.0", 20)]:
        out = cli("explain", "m.json", f"g={value}", "--json")[1]
        assert json.loads(out)["prediction"] == pytest.approx(want, abs=1e-9)


def test_a_code_cannot_join_levels_that_are_numbers():
    fit = sw.fit("y ~ C(g)", rows_of([7, 8]))
    assert list(fit.update(rows_of(["9", "7"])).coef) == ["Intercept", "g[8]", "g[9]"]
    with refuses("'007'", "Fit again"):
        fit.update(rows_of(["7", "007"]))


def test_an_order_of_levels_survives_several_files(tmp_path):
    parts = [["mid", "high"], ["low", "mid"]]
    paths = [tmp_path / "a.parquet", tmp_path / "b.parquet", tmp_path / "c.csv"]
    for path, levels in zip(paths, parts, strict=False):
        rows_of(levels, dtype=pl.Enum(levels)).write_parquet(path)
    rows_of(["other", "high"]).write_csv(paths[2])
    fit = sw.fit("y ~ g", paths)
    assert list(fit.coef) == ["Intercept", "g[mid]", "g[high]", "g[other]"]
    assert fit.augment(paths)["status"].unique().to_list() == ["ok"]


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["1", "2"])])
def test_a_column_that_is_categorical_in_one_file_is_in_all(tmp_path, dtype):
    rows_of(["1", "2"], dtype=dtype).write_parquet(tmp_path / "a")
    rows_of([2, 3]).write_parquet(tmp_path / "b")
    rows_of([1, 3]).write_csv(tmp_path / "c")
    fit = sw.fit("y ~ g", tmp_path / "*")
    assert list(fit.coef) == ["Intercept", "g[2]", "g[3]"] and fit.augment(tmp_path / "*").height == 120


TYPED = ["new york", "South", "NEW  YORK", "New York", "New York", "NewYork.", "South", "Ｓouth", "New York"]
MEANT = ["South" if "outh" in label else "New York" for label in TYPED]


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("parts, kind", [(1, "csv"), (9, "csv"), (3, "parquet"), (1, "json"), (1, "xlsx")])
def test_a_word_typed_another_way_is_one_level(tmp_path, small_batches, parts, kind, backwards):
    small_batches(rows=20, block=500)
    typed, clean = rows_of(TYPED), rows_of(MEANT)
    paths = in_files(typed.reverse() if backwards else typed, tmp_path, parts, kind)
    fit = sw.fit("y ~ x + g", paths)
    same_fit(fit, sw.fit("y ~ x + g", clean))
    assert codes(fit) == ["merged_levels"] and "'NEW  YORK' as 'New York'" in fit.notes[0].message
    close(fit.score(paths).mae, fit.score(clean).mae, 12)
    for option in ("absorb", "cluster"):
        same_fit(sw.fit("y ~ x", paths, **{option: "g"}), sw.fit("y ~ x", clean, **{option: "g"}))
    assert sw.fit_by("y ~ 1", paths, "g").select("g", "n").rows() == [("New York", 120), ("South", 60)]
    with pytest.warns(sw.SlopewiseWarning, match="kept apart"):
        assert len(sw.fit("y ~ g", sw.read(paths, exact_levels=True)).coef) == 6


def test_a_yes_or_no_response_typed_in_several_ways(tmp_path):
    typed = rows_of(["yes", "No", "no", "YES", "no", "yes", "NO."])
    clean = typed.with_columns(pl.col("g").str.to_lowercase().str.strip_chars("."))
    fit = sw.fit("g ~ x", in_files(typed, tmp_path), family="logistic")
    same_fit(fit, sw.fit("g ~ x", clean, family="logistic"))
    assert fit.score(typed).n == typed.height


@pytest.mark.filterwarnings("ignore::slopewise.SlopewiseWarning")
@pytest.mark.parametrize(
    "labels",
    [
        ["AA", "Aa", "aa", "unknown"],
        ["AABB", "Aabb", "aabb"],
        ["M", "m", "mM"],
        ["ab12cd", "AB12CD", "user_a", "USER_A"],
        ["xKqTzp", "XkQtZP", "xkqtzp", "XKQTZP"],
        ["plot 1 12", "plot 11 2"],
        ["C", "C++", "C#"],
    ],
    ids=lambda labels: labels[0],
)
def test_short_codes_and_identifiers_stay_apart(tmp_path, labels):
    stay_apart(in_files(rows_of(labels), tmp_path), len(labels))


def test_an_update_learns_the_spellings_of_new_levels_and_keeps_the_old(tmp_path):
    old, new = rows_of(["North", "South"]), rows_of(["NORTH", "east", "East", "East"])
    whole = pl.concat([old, new.with_columns(pl.col("g").str.to_titlecase())])
    same_fit(sw.fit("y ~ g", old).update(in_files(new, tmp_path)), sw.fit("y ~ g", whole))


def test_an_order_of_levels_follows_the_spelling(tmp_path):
    frame = rows_of(["low", "Low", "Low", "High"], dtype=pl.Enum(["low", "High", "Low"]))
    assert list(sw.fit("y ~ g", in_files(frame, tmp_path, kind="parquet")).coef) == ["Intercept", "g[High]"]


@pytest.mark.parametrize("labels", [["North", "South", "east"], ["007", "008", "9"], ["1.25", "1.50", "2"]])
def test_a_clean_file_is_read_once(tmp_path, small_batches, readings, labels):
    small_batches(block=100_000)
    noise = np.random.default_rng(1).normal(0, 20, 30_000)
    sw.fit("y ~ x + C(g)", in_files(rows_of(labels, 10_000).with_columns(y=pl.col("y") + noise), tmp_path))
    assert len(readings) == 1
