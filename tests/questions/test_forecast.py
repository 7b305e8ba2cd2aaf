"""The next dates, against pandas' calendar; and their total, against the formula by hand."""

import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import slopewise as sw
from slopewise.cli.app import dispatch

RANDOM = np.random.default_rng(0)
MONTHS = pd.date_range("2019-01-01", periods=52, freq="MS")
SALES = pd.DataFrame({"d": MONTHS[:48], "x": RANDOM.normal(size=48), "y": 20 + RANDOM.normal(size=48)})


@pytest.mark.parametrize(
    "step", ["D", "B", "W", "2W", "MS", "ME", "BME", "BMS", "QS", "QE", "YS", "YE", "h", "15min"]
)
def test_the_next_dates_follow_the_spacing(step, tmp_path):
    dates = pd.date_range("1990-01-01", periods=56, freq=step)
    data = SALES.assign(d=dates[:48]).drop([5, 20]).sample(frac=1, random_state=0)
    fit = sw.fit("y ~ d", data)
    found = fit.forecast(8)
    assert list(pd.to_datetime(found["d"].to_list())) == list(dates[48:])
    assert found.drop("d").equals(fit.augment({"d": dates[48:]}).drop("d"))
    fit.save(tmp_path / "model.json")
    loaded = sw.load(tmp_path / "model.json")
    assert loaded.forecast(8).equals(found) and loaded.to_dict() == fit.to_dict()


def test_a_total_shares_the_error_of_the_coefficients():
    fit = sw.fit("y ~ d + x", SALES)
    total = fit.forecast(4, True, {"x": [1, 2, 3, 4]}).row(0, named=True)
    summed = np.array([4, MONTHS[48:].to_numpy().astype("M8[D]").astype(float).sum(), 10])
    margin = stats.t.ppf(0.975, 45) * np.sqrt(summed @ fit.covariance @ summed + 4 * fit.sigma**2)
    assert total["prediction"] == pytest.approx(summed @ list(fit.coef.values()))
    assert total["upper"] - total["prediction"] == pytest.approx(margin)


def test_the_total_of_a_logged_response_is_in_the_original_units():
    fit = sw.fit("log10(y) ~ d", SALES)
    columns = ["median", "median_lower", "median_upper"]
    assert fit.forecast(1, total=True)[columns].row(0) == pytest.approx(fit.forecast(1)[columns].row(0))
    assert fit.forecast(4, total=True)["median"][0] == pytest.approx(
        fit.forecast(4)["median"].sum(), rel=0.01
    )


def test_the_total_of_counts():
    fit = sw.fit("y ~ d", SALES.assign(y=SALES["y"].round()), family="poisson")
    assert fit.forecast(4, total=True)["prediction"][0] == pytest.approx(fit.forecast(4)["prediction"].sum())


def test_other_predictors_come_by_date_or_in_order():
    fit, x = sw.fit("y ~ month(d) + x", SALES), np.arange(4.0)
    expected = fit.predict({"d": MONTHS[48:], "x": x})
    for data in ({"x": x}, {"D": MONTHS[48:][::-1], "x": x[::-1]}):
        assert fit.forecast(4, data=data)["prediction"].to_list() == pytest.approx(expected)
    assert fit.forecast(4, data={"x": 0})["prediction"][0] == pytest.approx(expected[0])
    for data, words in [(None, "also needs 'x'"), ({"x": x[:3]}, "3 rows"), (SALES, "no row for 2023-01-01")]:
        with pytest.raises(sw.SlopewiseError, match=words):
            fit.forecast(4, data=data)


def test_an_update_and_a_sample_know_the_last_date():
    fit = sw.fit("y ~ month(d)", SALES[:30]).update(SALES[30:])
    assert fit.forecast(1)["d"][0] == MONTHS[48].date()
    hours = pd.date_range("2015-01-01", periods=45_001, freq="h", tz="Asia/Tokyo")
    fit = sw.fit("y ~ d + hour(d)", {"d": hours[:-1], "y": RANDOM.normal(size=45_000)})
    assert fit.forecast(1).row(0)[:2] == (hours[-1].tz_localize(None), fit.predict({"d": hours[-1:]})[0])


def test_a_column_that_a_lasso_zeroed_is_not_needed():
    fit = sw.fit("y ~ d + x", SALES.assign(y=np.arange(48.0)), penalty="lasso", alpha=1.0)
    assert fit.predictors == ["d"] and fit.forecast(2)["prediction"].null_count() == 0


def test_what_cannot_be_forecast_is_refused():
    with pytest.raises(sw.SlopewiseError, match="needs a date"):
        sw.fit("y ~ x", SALES).forecast(3)
    scattered = SALES.assign(d=MONTHS[0] + pd.to_timedelta(RANDOM.integers(0, 2000, 48), "D"))
    with pytest.raises(sw.SlopewiseError, match="no regular spacing"):
        sw.fit("y ~ d", scattered).forecast(3)


def test_the_command_warns_of_autocorrelation_and_draws(tmp_path, capfd):
    fit = sw.fit("y ~ d", SALES.assign(y=np.sin(np.arange(48) / 3)).sample(frac=1, random_state=0))
    with pytest.warns(sw.SlopewiseWarning, match="autocorrelated"):
        expected = fit.forecast(3)
    fit.save(model := tmp_path / "model.json")
    assert dispatch(["forecast", str(model), "3", "--plot", str(tmp_path / "next.svg")]) == ""
    out, err = capfd.readouterr()
    assert pl.read_csv(io.StringIO(out))["upper"].to_list() == expected["upper"].to_list()
    assert "autocorrelated" in err and "interval" in (tmp_path / "next.svg").read_text()


def test_the_screen_gives_a_slope_in_the_period_and_a_spline_in_one_line():
    fit = sw.fit("y ~ d + spline(x, 4)", SALES)
    screen = " ".join(str(fit).split())
    assert f"per day, which is {fit.coef['d'] * 365.2425 / 12:.4g} per month" in screen
    assert f"spline(x, 4) a curve {fit.test('x')['p'][0]:.2g}" in screen and "[2]" not in screen


def test_a_fit_without_its_test_rows_says_where_it_starts(tmp_path):
    months = [f"{year}-{month:02}" for year in (2023, 2024) for month in range(1, 13)]
    data = {"month": months, "units": np.random.default_rng(0).normal(size=24)}
    sw.fit_and_score("units ~ month", data, test="last:25%").save(tmp_path / "fit.json")
    with pytest.warns(sw.SlopewiseWarning, match="not seen its test rows.* starts at 2024-07-01"):
        sw.load(tmp_path / "fit.json").forecast(2)
    with warnings.catch_warnings(action="error"):
        assert str(sw.fit("units ~ month", data).forecast(1)["month"][0]) == "2025-01-01"
