"""Dates are read as people write them, and advice on an ambiguous one works when it is followed."""

import datetime

import polars as pl
import pytest

import slopewise as sw
from slopewise.table.values import dates

SPELLINGS = {
    "Tuesday, Sept. 3rd, 2024": "2024-09-03",
    "thurs 1st-MARCH-69": "1969-03-01",
    "1.2.68": "2068-02-01",
    "2024 jan 5": "2024-01-05",
    "2024/1/5 0:30 am": "2024-01-05 00:30",
    "5/1/2024, 12:30:01.25PM UTC": "2024-01-05 12:30:01.250",
    "2024-01-05T24:00": "2024-01-06",
    "2016-12-31T23:59:60Z": "2017-01-01",
    "2024-01-05 01:00 -0530": "2024-01-05 06:30",
    "2024-01-05 01:00+02": "2024-01-04 23:00",
    **dict.fromkeys(["30/02/2024", "1/2/3", "1/2/123", "5 foo 2024", "5/1/2024 25:00", "soon"]),
}


@pytest.mark.parametrize("written, meant", SPELLINGS.items())
def test_a_spelling(written, meant):
    moment = meant and datetime.datetime.fromisoformat(meant) - datetime.datetime(1970, 1, 1)
    assert dates.parsed(pl.Series([written]), "day")[0] == (moment and moment / datetime.timedelta(1))


@pytest.mark.parametrize("form", ["0{}/02/1970", "{}-2-70 0:00:00.0", "{}/2/70 12:00 AM", "0{}-02-70"])
def test_the_formats_that_are_offered_fit_the_column(tmp_path, form):
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{form.format(day)},{day}\n" for day in (1, 3, 4)))
    with pytest.raises(sw.SlopewiseError) as refusal:
        sw.fit("y ~ x", tmp_path / "a.csv")
    day_first = next(each.value for each in refusal.value.message.advice if each.value.startswith("%d"))
    fit = sw.fit("y ~ x", sw.read(tmp_path / "a.csv", date_format=day_first))
    assert fit.coef["x"] == pytest.approx(1)
