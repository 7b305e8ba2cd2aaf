"""A verdict claims no more than was looked at, wherever it is shown."""

import polars as pl
import pytest
from simulated import simulated

import slopewise as sw


def last_words(fit):
    return " ".join(str(fit).rpartition("Checks: ")[2].split())


@pytest.mark.parametrize(
    "formula, rows, options, words",
    [
        ("y ~ x + z", 100, {}, "all 6 passed."),
        ("y ~ x + z", 100, {"cov": "hc3"}, "5 passed; unequal spread allowed for."),
        ("y ~ x + z", 100, {"cov": "hac"}, "4 passed; unequal spread and autocorrelation allowed for."),
        ("z ~ g", 100, {}, "5 passed; curvature not checked."),
        ("y ~ x + z", 100, {"loss": "huber"}, "no sign of collinearity; nothing else was checked."),
        (
            "y ~ x",
            4,
            {},
            "no sign of collinearity; nothing else was checked. There are too few rows to check.",
        ),
        ("y ~ x + z", 30_000, {}, "all 6 passed (some on a sample of the rows)."),
    ],
)
def test_the_last_line_counts_only_what_was_looked_for(formula, rows, options, words):
    assert last_words(sw.fit(formula, simulated(0, rows), **options)) == words


def test_the_report_the_notebook_and_a_saved_model_agree(tmp_path):
    fit = sw.fit("y ~ x + z", simulated(0, 100), cov="hc3")
    fit.report(tmp_path / "report.html")
    fit.save(tmp_path / "model.json")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Unequal spread: allowed for." in page and "Curvature: passed." in page
    assert "5 passed; unequal spread allowed for." in fit._repr_html_()
    assert sw.load(tmp_path / "model.json").checks["unequal_spread"].verdict == "allowed for"


def test_a_sample_does_not_vouch_for_every_row_of_a_file(tmp_path):
    data = simulated(0, 100_000)
    pl.DataFrame(data).write_parquet(tmp_path / "long.parquet")
    fit = sw.fit("y ~ x", tmp_path / "long.parquet")
    assert (
        fit.checks["outliers"].verdict == "not checked"
        and "were not examined" in fit.checks["outliers"].message
    )
    assert last_words(fit).endswith("; outliers not checked.")
    assert sw.fit("y ~ x", data).checks["outliers"].verdict == "passed"


@pytest.mark.parametrize(
    "fault, advice, flag",
    [
        ("unequal_spread", ("cov", "hc3"), "--cov hc3"),
        ("outliers", ("exclude", (17,)), "--exclude 17"),
        ("collinearity", ("penalty", "ridge"), "--penalty ridge"),
        ("autocorrelation", ("cov", "hac"), "--cov hac"),
        ("non_normal", ("loss", "quantile"), "--loss quantile"),
    ],
)
def test_advice_is_data_that_each_interface_words(cli, tmp_path, fault, advice, flag):
    data = simulated(1, 200, fault)
    check = sw.fit("y ~ x + z", data).checks[fault]
    assert (check.advice[0].option, check.advice[0].value) == advice and "--" not in check.message
    pl.DataFrame(data).write_csv(tmp_path / "data.csv")
    assert flag in cli("fit", tmp_path / "data.csv", "y ~ x + z")[1]
