"""Shapley's shares, against fits to every subset of the variables."""

import itertools

import numpy as np
import polars as pl
import pytest
from oracles import close, refuses

import slopewise as sw
from slopewise.questions import importance


@pytest.mark.parametrize(
    "start, terms, options",
    [
        ("1", ["area", "area^2", "town", "age", "area:town", "I(age / area)"], {"weights": "w"}),
        ("1", ["area", "age", "total"], {}),
        ("0", ["area", "age", "area:age"], {}),
        ("1", ["area", "town", "age:town"], {"absorb": "street"}),
    ],
)
def test_shares_are_the_mean_gain_over_all_orders(houses, start, terms, options):
    rows = houses.with_columns(total=pl.col("area") * 2)
    names = [name for name in ("area", "age", "town", "total") if name in " ".join(terms)]

    def r2(subset):
        left = [term for term in terms if all(name in subset for name in names if name in term)]
        if not left:
            return 0.0
        fit = sw.fit(" + ".join([f"price ~ {start}", *left]), rows, **options)
        return fit.within_r2 or fit.r2

    values = {frozenset(each): r2(each) for size in range(4) for each in itertools.combinations(names, size)}
    gains = {name: [] for name in names}
    for order in itertools.permutations(names):
        for at, name in enumerate(order):
            gains[name].append(values[frozenset(order[: at + 1])] - values[frozenset(order[:at])])
    found = sw.fit(" + ".join([f"price ~ {start}", *terms]), rows, **options).importance()
    close(found["share"], [np.mean(gains[name]) for name in found["variable"]], 9)
    assert found["share"].is_sorted(descending=True)


def test_without_an_intercept_a_category_still_centres(houses):
    close(*(sw.fit(f"price ~ {start} + town + area", houses).importance()["share"] for start in "01"))


def test_many_variables_are_sampled_alike_each_time(monkeypatch):
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 16)) + random.normal(size=(300, 1))
    fit = sw.fit_xy(x, x @ np.linspace(0, 2, 16) + random.normal(size=300))
    monkeypatch.setattr(importance, "MOST_ORDERS", 200)
    sampled = fit.importance()
    assert sampled.equals(fit.importance()) and set(sampled["status"]) == {"sampled"}
    close(sampled["share"].sum(), fit.r2)
    monkeypatch.setattr(importance, "MOST_EXACT", 16)
    monkeypatch.setattr(importance, "CELLS_AT_ONCE", 2**14)
    gaps = sampled.sort("variable")["share"] - fit.importance().sort("variable")["share"]
    assert gaps.abs().max() < 0.02


def test_other_fits_are_refused(houses):
    with refuses("least-squares", "effects"):
        sw.fit("sold ~ area", houses, family="logistic").importance()
