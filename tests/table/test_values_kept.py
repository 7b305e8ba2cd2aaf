"""Values and labels reach the fit as they were meant, by whatever route they come."""

import datetime
import json
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import slopewise as sw
from slopewise.model import prediction

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.SlopewiseWarning")
X, Z, NOISE = np.random.default_rng(0).normal(size=(3, 120))
Y = 2 * X + NOISE


@pytest.fixture
def saved(tmp_path):
    def save(name="rows.csv", **columns):
        repeated = {key: np.resize(values, len(Y)) for key, values in columns.items()}
        pl.DataFrame({"x": X, "y": Y} | repeated).write_csv(tmp_path / name)
        return tmp_path / name

    return save


def test_a_clock_keeps_its_zone_where_a_reading_is_shared(saved):
    path = saved(d=[f"2024-01-31T{hour}:30:00-05:00" for hour in (18, 19, 20)])
    formula = "y ~ I(hour(d) > 18)"
    alone = sw.fit(formula, path).coef
    assert alone["hour(d) > 18"] == pytest.approx(np.delete(Y, np.s_[::3]).mean() - Y[::3].mean())
    assert sw.fit_many([formula, "y ~ x"], path)[0].coef == pytest.approx(alone)
    assert sw.fit_rolling(formula, path, len(Y))["coef"].to_list() == pytest.approx(list(alone.values()))


@pytest.mark.parametrize("options", [{"decimal": ","}, {"thousands": "."}])
def test_a_workbooks_true_numbers_ignore_the_mark_of_its_text(tmp_path, options):
    rows = [(1.125, "2,250", 0.25), (2.375, "4,750", 0.125), ("3,5", 7, 0.5), ("1.000", "2.000,0", 0.75)]
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.set_column(2, 2, None, book.add_format({"num_format": "hh:mm"}))
        for at, row in enumerate([("x", "y", "time"), *rows]):
            sheet.write_row(at, 0, row)
    source = sw.read(tmp_path / "book.xlsx", **options)
    assert sw.fit("y ~ x", source).coef["x"] == pytest.approx(2)
    assert sw.fit("time ~ 1", source).coef["Intercept"] == pytest.approx(0.40625)


@pytest.mark.parametrize(
    "predictors",
    [
        np.rec.fromarrays([X, Z], names="x,y"),
        [{"x": x, "y": z} for x, z in zip(X, Z, strict=True)],
        MappingProxyType({"x": X, "y": Z}),
    ],
)
def test_a_predictor_named_y_is_not_replaced_by_the_response(predictors):
    expected = np.linalg.lstsq(np.c_[np.ones(len(X)), X, Z], Y)[0]
    assert list(sw.fit_xy(predictors, Y).coef.values()) == pytest.approx(expected)


def test_a_response_may_be_named_as_a_numbered_predictor_is():
    assert sw.fit_xy(pd.DataFrame(X), pd.Series(Y, name="x1")).coef == sw.fit_xy(X, Y).coef


def test_several_responses_keep_their_index_and_their_mask():
    with pytest.raises(sw.SlopewiseError, match="different orders"):
        sw.fit_targets(pd.DataFrame({"x": X}).sort_values("x"), pd.DataFrame(np.c_[Y, Z]))
    fits = sw.fit_targets(X, np.ma.masked_greater(np.c_[Y, Z], 1))
    assert [each.n for each in fits] == [(Y <= 1).sum(), (Z <= 1).sum()]


def test_json_rows(tmp_path):
    def fit(formula, value):
        (tmp_path / "rows.json").write_text(json.dumps(value))
        return sw.fit(formula, tmp_path / "rows.json")

    rows = [[1, 2], [2, 5], [3, 6]]
    for formula, value in [
        ("column_2 ~ column_1", rows),
        ("y ~ x", [["x", "y"], *rows, [4]]),
        ("y ~ x", {"columns": ["x", "y"], "data": [{"x": x, "y": y} for x, y in rows]}),
    ]:
        assert list(fit(formula, value).coef.values()) == pytest.approx([1 / 3, 2])
    with pytest.raises(sw.SlopewiseError, match="3 values in row 3"):
        fit("y ~ x", [["x", "y"], *rows, [4, 5, 6]])
    with pytest.raises(sw.SlopewiseError, match="is named 'x'"):
        fit("y ~ x", [["x", "y", "x"], *rows])


@pytest.mark.parametrize("in_batches", [False, True])
def test_trailing_zeros_tell_codes_apart(saved, small_batches, in_batches):
    if in_batches:
        small_batches()
    codes = saved(code=np.repeat(["250.0", "250.1", "250.00"], 40))
    assert list(sw.fit("y ~ C(code)", codes).coef)[1:] == ["code[250.00]", "code[250.1]"]
    prices = saved(code=np.repeat(["1", "1.00", "2.50"], 40))
    assert list(sw.fit("y ~ C(code)", prices).coef)[1:] == ["code[2.5]"]


def test_a_condition_on_a_spelling_that_is_merged_away_is_refused(saved):
    path = saved(g=["North", "North", "north", "South"])
    for call in (
        lambda: sw.fit("y ~ x", path, where='g != "north"'),
        lambda: sw.fit('y ~ I(g == "SOUTH")', [path, path]),
        lambda: sw.fit_many(['y ~ I(g == "north")', "y ~ x"], path),
        lambda: sw.fit_by('y ~ I(g == "north")', saved("by.csv", g=["North"], h=[1, 2]), "h"),
        lambda: sw.fit_rolling("y ~ x", path, 20, where='g != "north"'),
    ):
        with pytest.raises(sw.SlopewiseError, match=r"is read as '(North|South)'"):
            call()
    assert sw.fit("y ~ x", path, where='g != "North"').n == 30
    assert sw.fit("y ~ x", sw.read(path, exact_levels=True), where='g != "north"').n == 90


def test_a_condition_meets_its_level_however_a_new_file_spells_it(saved):
    fit = sw.fit('y ~ x + I(g == "North")', first := saved(g=["North", "South"]))
    assert fit.predict(saved("new.csv", g=["north", "SOUTH"])) == pytest.approx(fit.predict(first))


def test_long_identifiers_never_meet_as_floats(saved):
    path = saved(id=10**17 + np.arange(8))
    for options in ({"absorb": "id"}, {"cluster": "id"}):
        with pytest.raises(sw.SlopewiseError, match="both as labels and as numbers"):
            sw.fit("y ~ x", path, where="id > 0", **options)
    with pytest.raises(sw.SlopewiseError, match="told from its neighbours"):
        sw.fit("y ~ x", path, where=f"id != {10**17}")
    assert sw.fit("y ~ x", path, where="x != 1e20").n == len(Y)


@pytest.mark.parametrize("files", [1, 2, 3])
def test_a_scan_keeps_the_order_of_a_pandas_category(tmp_path, files):
    sizes = pd.Categorical(np.resize(["mid", "high", "low"], len(Y)), ["low", "mid", "high"], ordered=True)
    for at in range(files):
        pd.DataFrame({"size": sizes, "y": Y}).to_parquet(tmp_path / f"{at}.parquet")
    query = pl.scan_parquet(tmp_path / "*.parquet").filter(pl.col("y") > -9)
    assert list(sw.fit("y ~ size", query).coef)[1:] == ["size[mid]", "size[high]"]


def test_times_and_durations():
    def terms(values):
        return list(sw.fit("y ~ C(d)", {"d": np.resize(values, len(Y)), "y": Y}).coef)[1:]

    assert terms(np.datetime64("2024-01-01", "us") + np.array([0, 1])) == ["d[2024-01-01 00:00:00.000001]"]
    assert terms(np.array(["1000-01-01", "12000-01-01"], "M8[D]")) == ["d[12000-01-01]"]
    spans = [datetime.timedelta(hours=12), None, datetime.timedelta(days=2), pd.Timedelta(days=3)]
    assert sw.fit("y ~ t", {"t": spans, "y": [1, 9, 4, 6]}).coef["t"] == pytest.approx(2)


@pytest.mark.parametrize(("day", "rows"), [("20240131", 104), ("2024-02", 103), ("2024", 120)])
def test_a_date_in_a_condition_is_its_midnight(day, rows):
    data = {"x": X, "y": Y, "d": np.datetime64("2024-01-15") + np.arange(len(Y))}
    assert sw.fit("y ~ x", data, where=f'd >= "{day}"').n == rows


def test_a_removed_bracket_takes_its_intercept_with_it():
    assert list(sw.fit("y ~ x + z - (z + 1)", {"x": X, "z": Z, "y": Y}).coef) == ["x"]


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: sw.fit_xy(X, Y, abs(Z)), "intercept must be True or False"),
        (lambda: sw.fit_xy(X, Y, names=5), "names takes a name"),
        (lambda: sw.fit_targets([1, 2], [[1, 2], [1]]), "differ in length"),
        (lambda: sw.fit("y ~ x", {"x": iter(X), "y": Y}), "is an iterator"),
        (lambda: sw.fit("y ~ x", {"x": X, "y": Y}, where="cycle(x, 3) > 0"), "several columns"),
        (lambda: sw.read({"x": X}, blanks=[[1]]), "blanks must be text or a number"),
    ],
)
def test_a_slip_in_a_call_is_named(call, said):
    with pytest.raises(sw.SlopewiseError, match=said):
        call()


def test_one_name_and_no_seed():
    assert list(sw.fit_xy(X, Y, names="area").coef) == ["Intercept", "area"]
    scores = [sw.cross_validate("y ~ x", {"x": X, "y": Y}, seed=seed).rmse for seed in (None, 0)]
    assert scores[0] == scores[1]


def test_a_name_that_polars_would_take_for_a_pattern_is_refused():
    with pytest.raises(sw.SlopewiseError, match="Rename it"):
        sw.fit("y ~ `^a$`", {"y": [1, 2, 4, 3], "^a$": list("uvuv")})


@pytest.mark.parametrize(
    "start, unit", [("2024-01-01", "ns"), ("2200-01-01", "us"), ("1969-12-31T23:59:59", "ns")]
)
def test_close_times_stay_apart_as_labels(saved, start, unit):
    codes = np.arange(len(Y)) % 3
    ticks = codes.astype(f"m8[{unit}]")
    times, right = np.datetime64(start, unit) + ticks, sw.fit("y ~ x + C(t)", {"x": X, "y": Y, "t": codes})
    sources = [{"x": X, "y": Y, "t": times}, saved(t=times), {"x": X, "y": Y, "t": ticks}]
    fits = [sw.fit("y ~ x + C(t)", each) for each in sources]
    for fit, rows in zip(fits, sources, strict=True):
        assert list(fit.coef.values()) == pytest.approx(list(right.coef.values()), rel=1e-12)
        assert sw.fit("y ~ x", rows, absorb="t").df_resid == right.df_resid
    assert list(fits[0].coef) == list(fits[1].coef)
    assert fits[0].predict(sources[1]) == pytest.approx(fits[0].predict(sources[0]))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("files", [1, 2])
def test_an_unnamed_column_that_begins_blank_is_written_out(tmp_path, suffix, files):
    remarks, out = [""] * 2_999 + ["checked"], tmp_path / f"out.{suffix}"
    lines = [f"{at},{remark},{2 * at + at % 3}," for at, remark in enumerate(remarks)]
    paths = [tmp_path / f"{at}.csv" for at in range(files)]
    for path in paths:
        path.write_text("\n".join(["x,,y,", *lines]))
    sw.fit("y ~ .", paths).write_predictions(paths, out)
    written = pl.read_csv(out, infer_schema=False) if suffix == "csv" else pl.read_parquet(out)
    assert set(written.columns[:4]) == {"x", "column_2", "y", "prediction"}
    assert written["column_2"].fill_null("").to_list() == remarks * files


def test_long_predictions_keep_their_places(small_batches, monkeypatch):
    fit, x = sw.fit("y ~ x", {"x": X, "y": Y}), np.where(Z > 1, np.nan, X)
    small_batches()
    monkeypatch.setattr(prediction, "MANY_ROWS", 10)
    assert fit.predict({"x": x}) == pytest.approx(fit.coef["Intercept"] + fit.coef["x"] * x, nan_ok=True)
