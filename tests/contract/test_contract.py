"""Every kind of fit, crossed with everything that must not matter."""

import json
import os
from functools import cache

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from kinds_of_fit import KINDS
from oracles import values
from scipy.interpolate import CubicSpline

import slopewise as sw


def several(write, suffix):
    def source(rows, folder):
        for at, part in enumerate(rows.iter_slices(55)):
            write(part.select(part.columns[:: (-1) ** at]), folder / f"{at}{suffix}")
        return str(folder / f"*{suffix}")

    return source


def one(write, name):
    return lambda rows, folder: (write(rows, folder / name), folder / name)[1]


# A new source joins by an entry here.
SOURCES = {
    "columns": lambda rows, folder: rows.to_dict(as_series=False),
    "pandas": lambda rows, folder: rows.to_pandas(),
    "arrow": lambda rows, folder: rows.to_arrow(),
    "lazy": lambda rows, folder: rows.lazy().filter(pl.col("times") > 0),
    "dask": lambda rows, folder: dd.from_pandas(rows.to_pandas(), 2),
    "csv": one(pl.DataFrame.write_csv, "rows.csv"),
    "parquet": one(pl.DataFrame.write_parquet, "rows.parquet"),
    "json lines": one(pl.DataFrame.write_ndjson, "rows.jsonl"),
    "workbook": one(pl.DataFrame.write_excel, "rows.xlsx"),
    "several csv": several(pl.DataFrame.write_csv, ".csv"),
    "several parquet": several(pl.DataFrame.write_parquet, ".parquet"),
}
SLOW_SOURCES = (
    [] if os.environ.get("SLOPEWISE_EVERY_PAIR") else ["dask", "workbook", "several csv", "json lines"]
)
LABELS = [("007", "7", "8"), ("250.1", "250.10", "300"), tuple(str(10**17 + at) for at in range(3))]

pytestmark = pytest.mark.parametrize("kind", KINDS, ids=str)


@cache
def _baseline(at):
    rows = KINDS[at].rows()
    return rows, KINDS[at].fit(rows)


@pytest.fixture
def rows(kind):
    return _baseline(KINDS.index(kind))[0]


@pytest.fixture
def fit(kind):
    return _baseline(KINDS.index(kind))[1]


def near(got, want, digits):
    np.testing.assert_allclose(got, want, rtol=0, atol=10.0**-digits * np.nanmax(np.abs(want), initial=0))


def agree(kind, other, fit, units=1.0, errors=True):
    """On the slopes, which no change here should touch."""
    slopes = [[value for name, value in each.coef.items() if name != "Intercept"] for each in (other, fit)]
    near(np.array(slopes[0]) * units, slopes[1], kind.digits)
    if errors and kind.digits > 1:
        skip = "Intercept" in fit.coef
        near(values(other.se)[skip:] * units, values(fit.se)[skip:], kind.digits)


def test_a_huge_offset(kind, rows, fit):
    if kind.options.get("method") == "step":
        pytest.skip("its steps are of a fixed size in the columns' own units")
    moved = rows.with_columns(pl.col("x") + 2.0**30, pl.col("y") - 2.0**28 * kind.is_linear)
    other = kind.fit(moved)
    agree(kind, other, fit)
    near(other.residuals(moved), fit.residuals(rows), min(kind.digits, 8 if other.se["x"] else 5))


@pytest.mark.parametrize("scale", [2.0**-150, 2.0**150])
def test_a_huge_scale(kind, rows, fit, scale):
    if kind.options.get("method") == "step":
        pytest.skip("its steps are of a fixed size in the columns' own units")
    units = np.array([scale if name == "x" else 1 for name in fit.coef if name != "Intercept"])
    agree(kind, kind.fit(rows.with_columns(pl.col("x") * scale)), fit, units)


def test_blanks_at_the_head(kind, rows, fit, small_batches):
    if kind.options.get("method") != "step":
        rows = rows.with_columns(pl.col("x") + 2.0**30)
    blanks = pl.concat([rows] * 8).with_columns(x=pl.lit(None, pl.Float64))
    small_batches(700)
    other = kind.fit(pl.concat([blanks, rows]))
    assert other.n == fit.n
    if other.alpha == fit.alpha or "alpha" in kind.options:
        agree(kind, other, fit)
    else:  # the folds fall elsewhere
        agree(kind, other, kind.fit(rows, alpha=other.alpha))


def test_row_order_and_batches(kind, rows, fit, small_batches):
    small_batches(64)
    agree(kind, kind.fit(rows if kind.follows_row_order else rows.sort("g", "y")), fit)


@pytest.mark.parametrize("source", SOURCES)
def test_the_source(kind, rows, fit, source, tmp_path):
    if source in SLOW_SOURCES and (KINDS.index(kind) + SLOW_SOURCES.index(source)) % 3 and kind.options:
        pytest.skip("the slow sources take turns, unless SLOPEWISE_EVERY_PAIR is set")
    if (
        source == "dask"
        and kind.follows_row_order
        and kind.options.get("penalty") in ("lasso", "elastic_net")
    ):
        pytest.skip("it takes hundreds of passes, just as ridge does")
    data = SOURCES[source](rows, tmp_path)
    other = kind.fit(data)
    agree(kind, other, fit)
    near(fit.predict(data), fit.predict(rows), 13)


@pytest.mark.parametrize("labels", LABELS, ids="/".join)
def test_labels_that_look_like_numbers(kind, rows, fit, labels, tmp_path):
    schools = {at: f"{labels[at % 3]}" if at < 3 else str(1000 + at) for at in range(12)}
    renamed = rows.with_columns(
        pl.col("g").replace_strict(dict(zip(["east", "north", "west"], labels, strict=True))),
        pl.col("school").replace_strict(schools),
    )
    renamed.write_csv(tmp_path / "rows.csv")
    other = kind.fit(tmp_path / "rows.csv", f"y ~ x + z + C(g, base='{labels[0]}')")
    near(other.predict(renamed), fit.predict(rows), kind.digits)
    near(values(other.se)[:3], values(fit.se)[:3], kind.digits)


def test_saving_and_loading(kind, rows, fit, tmp_path):
    fit.save(tmp_path / "model.json")
    loaded = sw.load(tmp_path / "model.json")
    assert loaded.augment(rows).equals(fit.augment(rows))
    assert (json.dumps(loaded.to_dict()), str(loaded), loaded.to_sql()) == (
        json.dumps(fit.to_dict()),
        str(fit),
        fit.to_sql(),
    )


def test_weights_against_repeated_rows(kind, rows):
    if kind.options.get("loss") == "huber":
        pytest.skip("its weights are inverse variances, which scale the residuals before they are clipped")
    weighted = kind.fit(rows, weights="times")
    chosen = {"alpha": weighted.alpha} if kind.follows_row_order and weighted.alpha else {}
    repeated = rows[np.repeat(np.arange(rows.height), rows["times"])]
    agree(kind, weighted, kind.fit(repeated, **chosen), errors=False)


def test_a_power_of_a_clock(kind, rows):
    if kind.options.keys() & {"penalty", "positive", "method", "instruments"}:
        pytest.skip("these are defined by the columns as they are written")
    formula, moved = "y ~ x + x^2 + x^3 + z + x:z + g", rows.with_columns(pl.col("x") + 2.0**36)
    near_zero, far = kind.fit(rows, formula), kind.fit(moved, formula)
    for each in ("coef", "se"):
        near(
            [getattr(far, each)[term] for term in ("x^3", "x:z")],
            [getattr(near_zero, each)[term] for term in ("x^3", "x:z")],
            8,
        )
    near(far.predict(moved), near_zero.predict(rows), 8)


def test_terms_that_are_worked_out(kind, rows, tmp_path):
    """A spline, a calendar term, a condition and a filled blank, against the same columns made by hand."""
    if kind.options.keys() & {"method", "instruments"} or kind.follows_row_order:
        pytest.skip("descent is too rough to compare, instruments take no filling, and the rest adds nothing")
    at, knots = pl.int_range(pl.len()), np.quantile(rows["x"], [0, 0.5, 1])
    rows = rows.with_columns(pl.when(at % 9 > 0).then("z"), day=(at * 91).cast(pl.Date))
    fit = kind.fit(rows, "y ~ spline(x, 2) + z + I(times > 1) + quarter(day)", missing="fill")
    by_hand = rows.with_columns(
        pl.col("z").fill_null(strategy="mean"),
        *pl.DataFrame(
            CubicSpline(knots, np.eye(3)[:, 1:], bc_type="natural")(rows["x"]), ["a", "b"], orient="row"
        ),
        gap=pl.col("z").is_null(),
        many=pl.col("times") > 1,
        quarter=pl.col("day").dt.quarter(),
    )
    fit.save(tmp_path / "model.json")
    other = kind.fit(by_hand, "y ~ a + b + z + gap + many + C(quarter)")
    near(sw.load(tmp_path / "model.json").predict(rows), other.predict(by_hand), 7)
