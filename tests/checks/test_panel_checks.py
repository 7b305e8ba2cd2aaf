import numpy as np
import pytest
from simulated import alarms, by_level, panel, sparse_panel

import slopewise as sw
from slopewise.linalg.blocks import Coded
from slopewise.linalg.whitening import Whitening


def fit_of(case, **more):
    formula, data, options = case
    return sw.fit(formula, data, **options, **more)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("by", ["unit", "period"])
@pytest.mark.parametrize("periods", [3, 5, 12])
def test_the_lean_that_absorbing_gives_is_no_correlation(random, by, periods):
    check = fit_of(panel(random, 1_500, periods, by=by)).checks["autocorrelation"]
    assert check.verdict == "passed" and check.statistic == pytest.approx(2, abs=0.15)


def test_the_order_of_the_units_does_not_matter():
    a, b = (fit_of(panel(np.random.default_rng(0), 80, 20, 0.5, by)) for by in ("unit", "period"))
    assert a.checks["autocorrelation"].message == b.checks["autocorrelation"].message
    assert a.checks["autocorrelation"].statistic == pytest.approx(2 * (1 - 0.5), abs=0.15)


@pytest.mark.parametrize("by", ["unit", "period"])
def test_a_sample_of_a_long_panel_shows_its_correlation(random, by):
    assert alarms(fit_of(panel(random, 5_000, 20, 0.6, by))) == {"autocorrelation"}


def test_units_of_two_rows_cannot_be_checked(random):
    assert fit_of(panel(random, 200, 2, 0.9)).checks["autocorrelation"].verdict == "not checked"


@pytest.mark.parametrize(
    "by, options, verdict",
    [
        ("unit", {"cov": "hac"}, "allowed for"),
        ("period", {"cov": "hac"}, "failed"),
        ("period", {"cluster": "period"}, "failed"),
        ("period", {"cluster": "state"}, "allowed for"),
    ],
)
def test_errors_allow_only_for_the_rows_that_they_join(random, by, options, verdict):
    assert fit_of(panel(random, 60, 30, 0.7, by), **options).checks["autocorrelation"].verdict == verdict


@pytest.mark.parametrize("levels", [(1_200,), (900, 500), (900, 500, 30), (1_500, 1_000)])
def test_a_sparse_panel_is_quiet_until_a_row_is_wild(random, levels):
    case = sparse_panel(random, 2_000, *levels)
    assert not alarms(fit_of(case))
    data = case[1]
    wild = int(np.argmax(np.min([np.bincount(data[name])[data[name]] for name in case[2]["absorb"]], axis=0)))
    data["y"][wild] += 40
    assert wild in fit_of(case).checks["outliers"].advice[0].value


@pytest.mark.parametrize("rows", [6_000, 50_000])
def test_hundreds_of_levels_are_never_filled_in(random, monkeypatch, rows):
    fit = fit_of(by_level(random, rows, 300, lambda g: 1 + 2 * (g % 2)))
    monkeypatch.delattr(Coded, "filled_in")
    monkeypatch.delattr(Whitening, "rows")
    assert "depending on g" in fit.checks["unequal_spread"].message


def test_the_statistics_of_many_levels_are_those_of_their_dummies(random):
    formula, data, _ = by_level(random, 400, 50)
    columns = np.column_stack([data["x"], data["g"][:, None] == np.unique(data["g"])])
    errors = data["y"] - columns @ np.linalg.lstsq(columns, data["y"])[0]
    explained = columns @ np.linalg.lstsq(columns, errors**2)[0]
    checks = sw.fit(formula, data).checks
    assert checks["unequal_spread"].statistic == pytest.approx(400 * explained.var() / (errors**2).var())
    assert checks["autocorrelation"].statistic == pytest.approx(
        (np.diff(errors) ** 2).sum() / (errors @ errors)
    )
