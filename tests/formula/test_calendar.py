"""Calendar terms, against pandas' calendar."""

import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pytest

import slopewise as sw

RANDOM = np.random.default_rng(0)
TIMES = pd.Series(pd.Timestamp("1966-01-01") + pd.to_timedelta(RANDOM.integers(0, 500_000, 400), "h"))
Y = RANDOM.normal(size=400)


def by_hand(times):
    parts = {"m": times.dt.month, "w": times.dt.day_of_week, "q": times.dt.quarter, "h": times.dt.hour}
    return pd.DataFrame({**parts, "a": times.dt.year, "y": Y})


@pytest.mark.parametrize(
    ("terms", "plain"),
    [
        ("month(d) + year(d)", "C(m) + a"),
        ("weekday(d) * quarter(d)", "C(w) * C(q)"),
        ("hour(d)", "C(h)"),
        ('I(weekday(d) >= "Sat") + I(month(d)) + cycle(hour(d), 24)', "I(w >= 5) + m + cycle(h, 24)"),
    ],
)
def test_terms_in_a_fit_a_saved_model_and_sql(terms, plain, tmp_path):
    data = pd.DataFrame({"d": TIMES, "y": Y})
    fit, expected = sw.fit(f"y ~ {terms}", data), sw.fit(f"y ~ {plain}", by_hand(TIMES))
    assert list(fit.coef.values())[1:] == pytest.approx(list(expected.coef.values())[1:], rel=1e-10)
    fit.save(tmp_path / "model.json")
    assert sw.load(tmp_path / "model.json").predict(data) == pytest.approx(fit.predict(data))
    updated = sw.fit(f"y ~ {terms}", data[:9]).update(data[9:])
    assert updated.coef == pytest.approx(fit.coef)
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (d)")
    database.executemany("INSERT INTO t VALUES (?)", [*[(str(each),) for each in TIMES], (None,)])
    *values, blank = (value for (value,) in database.execute(f"SELECT {fit.to_sql()} FROM t"))
    database.close()
    assert values == pytest.approx(fit.predict(data)) and blank is None


def test_levels_are_named_in_calendar_order():
    fit = sw.fit("y ~ weekday(d) + C(quarter(d), base='Q4')", {"d": TIMES, "y": Y})
    assert list(fit.coef)[1:3] == ["weekday(d)[Tue]", "weekday(d)[Wed]"]
    assert list(fit.coef)[-1] == "quarter(d)[Q3]"
    assert fit.means("weekday(d)")["weekday(d)"].to_list() == [
        "Mon",
        "Tue",
        "Wed",
        "Thu",
        "Fri",
        "Sat",
        "Sun",
    ]


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata", "-03:30"])
@pytest.mark.parametrize("source", ["pandas", "csv", "lazy"])
def test_a_date_is_read_on_its_own_clock(zone, source, tmp_path):
    times = TIMES.dt.tz_localize("UTC").dt.tz_convert(zone)
    data = pd.DataFrame({"D": times, "y": Y})
    if source != "pandas":
        data.to_csv(path := tmp_path / "times.csv", index=False)
        data = path if source == "csv" else pl.scan_csv(path)
    fit, expected = sw.fit("y ~ hour(d) + weekday(d)", data), sw.fit("y ~ C(h) + C(w)", by_hand(times))
    assert fit.predict(data) == pytest.approx(expected.predict(by_hand(times)))
    assert fit.predict({"d": times.dt.tz_localize(None)}) == pytest.approx(fit.predict(data))


@pytest.mark.parametrize(
    "form", ["%Y-%m", "%b-%y", "%b %Y", "%B %Y", "%m/%Y", "%Y %b", "%YM%m", "%Y Q%q", "%YQ%q", "Q%q %Y"]
)
def test_months_and_quarters_are_dates(form):
    periods = pd.period_range("1987-01", periods=60, freq="Q" if "q" in form else "M")
    texts, y = list(periods.strftime(form)), Y[:60]
    fit = sw.fit("y ~ d", {"d": periods, "y": y})
    assert sw.fit("y ~ d", {"d": texts, "y": y}).coef == pytest.approx(fit.coef)
    assert fit.predict({"d": texts[:1]}) == pytest.approx(fit.predict({"d": periods[:1]}))


def test_seasons_and_days_without_a_year_are_not_months():
    seasons = [f"{year}-{year - 1999:02}" for year in range(2005, 2015)] * 3
    assert "d[2012-13]" in sw.fit("y ~ d", {"d": seasons, "y": Y[:30]}).coef
    with pytest.raises(sw.SlopewiseError, match="a year or a day"):
        sw.fit("y ~ d", {"d": list(pd.date_range("2021-01-01", periods=60).strftime("%b-%d")), "y": Y[:60]})


def test_names_of_months_sort_by_the_calendar():
    data = {"m": ["March", "January", "April", "Sept"] * 5, "x": Y[20:40], "y": Y[:20]}
    assert list(sw.fit("y ~ m", data).coef)[1:] == ["m[March]", "m[April]", "m[Sept]"]
    groups = sw.fit_groups("y ~ x", data, by="m").table()
    assert groups["m"].unique(maintain_order=True).to_list() == ["January", "March", "April", "Sept"]


def test_a_number_has_no_month():
    with pytest.raises(sw.SlopewiseError, match="holds numbers, not dates"):
        sw.fit("y ~ month(x)", {"x": Y, "y": Y})
    with pytest.raises(sw.SlopewiseError, match="not 'Smarch'"):
        sw.fit("y ~ I(month(d) == 'Smarch')", {"d": TIMES, "y": Y})


def test_a_step_is_not_reported_as_a_slope_of_zero():
    data = {"d": TIMES, "x": np.arange(400), "y": Y}
    fit = sw.fit("y ~ year(d) + month(d) + I(x > 90)", data)
    effects = fit.effects()
    assert set(effects["variable"]) == {"year(d)", "month(d)", "x > 90"}
    assert effects.filter(variable="year(d)")["estimate"][0] == pytest.approx(fit.coef["year(d)"])
    by_year = fit.effects("x > 90", by="year(d)")["estimate"].to_list()
    assert by_year == pytest.approx([fit.coef["x > 90"]] * TIMES.dt.year.nunique())
    for name in "dx":
        with pytest.raises(sw.SlopewiseError, match="only in steps"):
            fit.effects(name)


def test_a_plot_and_a_question_follow_the_clock():
    data = pd.DataFrame({"d": TIMES.dt.tz_localize("Asia/Tokyo"), "y": Y}).sort_values("d")
    fit = sw.fit("y ~ d + hour(d)", data)
    curve = fit.plot().axes[0].lines[0].get_ydata()
    assert curve == pytest.approx(fit.predict(data))
    noon = {"d": ["1990-01-01 12:00"]}
    assert fit.means("d", at=noon, data=data)["estimate"][0] == pytest.approx(fit.predict(noon)[0])


@pytest.mark.parametrize("options", [{}, {"loss": "huber"}])
def test_each_group_keeps_the_clock(options):
    data = pd.DataFrame({"d": TIMES.dt.tz_localize("Asia/Tokyo"), "y": Y, "g": ["a", "b"] * 200})
    found = sw.fit_by("y ~ weekday(d)", data, "g", **options).filter(g="a")["coef"].to_list()
    assert found == pytest.approx(list(sw.fit("y ~ weekday(d)", data[::2], **options).coef.values()))
