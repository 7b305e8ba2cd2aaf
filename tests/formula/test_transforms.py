"""Every transform against its own derivative and its SQL; and a term of several columns in every place."""

import duckdb
import numpy as np
import polars as pl
import pytest
from oracles import close, refuses

import slopewise as sw
from slopewise.formula.transforms.registry import FUNCTIONS, TRANSFORMS
from slopewise.formula.tree import BINDING, Call, Column, Setting
from slopewise.linalg.extended import as_extended

SETTINGS = {"cycle": (Setting("period", 1.7), Setting("pairs", 2.0))}


@pytest.mark.parametrize("name", [name for name, each in TRANSFORMS.items() if not each.reads_clock])
def test_derivatives_and_sql(name):
    transform, names = TRANSFORMS[name], ["a", "b"][: 1 + (name in BINDING and name != "!")]
    state = (0.6, 0.9, 1.4, 1.9) if name == "spline" else (0.3, 1e-18, 2.5) if transform.learns else ()
    data = dict(zip(names, np.random.default_rng(0).uniform(0.5, 2, (2, 9)), strict=False))
    whole = Call(name, tuple(Column(each, each) for each in names), SETTINGS.get(name, ()))
    for column in transform.columns(whole, state) or [None]:
        call = Call(name, whole.arguments, whole.settings, column)

        def at(values, call=call):
            return transform.compute(
                call, state, lambda inner, _: as_extended(values[inner.name]), False
            ).high

        for each, slope in zip(names, transform.derivatives(call, state, list(data.values())), strict=True):
            rise = at(data | {each: data[each] + 1e-6}) - at(data | {each: data[each] - 1e-6})
            np.testing.assert_allclose(rise / 2e-6, slope, atol=1e-7)
        query = duckdb.from_arrow(pl.DataFrame(data).to_arrow()).project(
            transform.code(call, state).sql.format(*names)
        )
        np.testing.assert_allclose(*query.fetchnumpy().values(), at(data), atol=1e-14)


def test_a_term_of_several_columns(houses, tmp_path):
    angle = 2 * np.pi * houses["age"].to_numpy() / 25
    by_hand = houses.with_columns(
        s1=np.sin(angle), c1=np.cos(angle), s2=np.sin(2 * angle), c2=np.cos(2 * angle)
    )
    fit = sw.fit("price ~ area + cycle(age, 25, pairs=2) * heat", houses)
    other = sw.fit("price ~ area + (s1 + c1 + s2 + c2) * heat", by_hand)
    close(fit.coef, other.coef, 9)
    assert list(fit.coef)[2] == "cycle(age, 25, pairs=2)[sin1]" and list(fit.coef)[-1].endswith(
        "[cos2]:heat[oil]"
    )
    assert fit.anova()["df"].to_list() == [1, 4, 1, 4, 229]
    close(fit.anova(1)["sum_sq"][1:2], [other.anova(1)["sum_sq"][1:5].sum()], 9)
    assert list(fit.explain(houses[:1]).contributions) == ["area", "age", "heat", "age:heat"]
    fit.save(tmp_path / "model.json")
    assert (sw.load(tmp_path / "model.json").predict(houses) == fit.predict(houses)).all()
    close(
        *duckdb.from_arrow(houses.to_arrow()).project(fit.to_sql()).fetchnumpy().values(), fit.predict(houses)
    )
    close(sw.fit(fit.formula, houses[:100]).update(houses[100:]).coef, fit.coef, 9)


def test_a_wave_that_is_zero_at_every_row_is_aliased():
    rows = {"month": np.arange(48), "y": np.random.default_rng(0).normal(size=48)}
    assert sw.fit("y ~ cycle(month, 12, 6)", rows).aliased == ["cycle(month, 12, 6)[sin6]"]


@pytest.mark.parametrize(
    "formula, words",
    [
        ("price ~ cycle(age)", "period"),
        ("price ~ cycle(age, 12, 1.5)", "whole number"),
        ("price ~ cycle(age, phase=3)", "period or pairs"),
        ("price ~ log(cycle(age, 12))", "several columns"),
        ("cycle(price, 12) ~ age", "several columns"),
    ],
)
def test_a_misused_one_is_refused(houses, formula, words):
    with refuses(words):
        sw.fit(formula, houses)


def test_the_formulas_page_names_every_function():
    from pathlib import Path

    page = (Path(__file__).parents[2] / "docs/formulas.md").read_text("utf-8")
    assert [name for name in FUNCTIONS if f"`{name}" not in page] == []


def test_a_blank_in_a_condition_has_no_prediction_whatever_rows_come_with_it(houses):
    fit = sw.fit("price ~ I(area > 100 | age > 40)", houses)
    for others in [50.0], [np.nan]:
        assert np.isnan(fit.predict({"area": [np.nan, *others], "age": [70, 10]})[0])
