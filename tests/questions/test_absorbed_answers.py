"""Questions of a fit with absorbed effects, against the same fit with a column for each level."""

import numpy as np
import polars as pl
import pytest
from oracles import close, refuses

import slopewise as sw


@pytest.fixture
def panel():
    random = np.random.default_rng(0)
    unit, year = np.repeat(np.arange(20), 5), np.tile(np.arange(2017, 2022), 20)
    treated, x = 1 * (unit < 8), random.normal(size=100)
    y = unit + year / 3 + x + 2 * treated * (year > 2019) + random.normal(size=100)
    columns = {"y": y, "x": x, "clock": 1e6 + x**3, "treated": treated, "unit": unit, "year": year}
    return pl.DataFrame(columns | {f"in{each}": treated * (year == each) for each in range(2017, 2022)})


@pytest.mark.parametrize("more", ["x", "x + I(2 * x)", "clock + clock^2"])
def test_coefficients_measured_from_a_named_base_can_be_tested(panel, more):
    ours, theirs = (
        sw.fit(f"y ~ {more} + {terms} | unit + year", panel, cluster="unit")
        for terms in ("treated:C(year, base=2019)", "in2017 + in2018 + in2020 + in2021")
    )
    before = ours.test("treated:year[2017] = treated:year[2018] = 0")
    close(before.select("statistic", "df"), theirs.test("in2017 = in2018 = 0").select("statistic", "df"))
    after = ours.estimate("(treated:year[2020] + treated:year[2021]) / 2")
    close(after.select("estimate", "se"), theirs.estimate("(in2020 + in2021) / 2").select("estimate", "se"))
    assert ("aliased" in [each.code for each in ours.notes]) == ("2 * x" in more)
    if "2 * x" in more:
        assert ours.estimate("x")["status"][0] == "not_estimable"


def test_a_base_that_was_not_chosen_settles_nothing(panel):
    fit = sw.fit("y ~ treated:C(year) | unit + year", panel)
    assert fit.estimate("treated:year[2017]")["status"][0] == "not_estimable"
    with refuses("named base"):
        fit.plot("periods")


@pytest.mark.parametrize("term", ["treated:C(year, base=2019)", "C(I(treated * (year - 2019)), base=0)"])
def test_the_periods_are_drawn_in_order_with_the_base_at_zero(panel, term):
    fit = sw.fit(f"y ~ {term} | unit + year", panel)
    *_, points, _, base = fit.plot("periods").axes[0].lines
    close(points.get_xydata(), list(zip([0, 1, 3, 4], filter(None, fit.coef.values()), strict=True)))
    assert base.get_xydata().tolist() == [[2, 0]]


@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
@pytest.mark.parametrize("absorbed", [["street"], ["street", "year"]])
def test_means_have_the_errors_of_a_column_for_each_level(houses, absorbed, options, tmp_path):
    formula, at = "price ~ area * town + age^2", {"area": [60, 150]}
    sw.fit(formula, houses, absorb=absorbed, **options).save(tmp_path / "model.json")
    fit = sw.load(tmp_path / "model.json")
    full = sw.fit(formula + "".join(f" + C({each})" for each in absorbed), houses, **options)
    close(*(each.means("town", at=at).select("estimate", "lower") for each in (fit, full)))
    assert fit.means("town", data=houses[:30])["se"].is_null().all()


def test_an_absorbed_variable_cannot_be_set_through_its_terms_alone(panel):
    fit = sw.fit("y ~ x:C(year) | unit + year", panel)
    for ask in (fit.means, fit.contrasts, fit.effects):
        with refuses("'year' is absorbed"):
            ask("year")
    assert fit.effects()["variable"].to_list() == ["x"]
    close(fit.effects("x", at={"year": 2018})["estimate"], [fit.coef["x:year[2018]"]])
