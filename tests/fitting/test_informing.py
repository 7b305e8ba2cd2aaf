"""The warning for a term that few clusters inform."""

import numpy as np
import pytest

import slopewise as sw

CODE = "few_informing_clusters"


def panel(treated, units=50, periods=8):
    random = np.random.default_rng(0)
    unit, period = np.repeat(np.arange(units), periods), np.tile(np.arange(periods), units)
    x, noise, other = random.normal(size=(3, len(unit)))
    d = 1.0 * ((unit < treated) & (period >= periods // 2))
    y = x + d + noise + random.normal(size=units)[unit]
    columns = {"unit": unit, "period": period, "x": x, "d": d, "y": y, "z": d, "w": d + other / 50}
    return columns | {"count": random.poisson(np.exp(2 + d / 3)), "kind": random.choice(list("abc"), len(y))}


def said(fit):
    return [note.message for note in fit.notes if note.code == CODE and note.serious]


@pytest.mark.parametrize(
    ("formula", "options", "term"),
    [
        ("y ~ x + d | unit + period", {}, "d"),
        ("y ~ x + d", {}, "d"),
        ("y ~ x + I(1 - d) + kind | unit", {"weights": "1 + period"}, "1 - d"),
        ("count ~ x + d | unit + period", {"family": "poisson"}, "d"),
        ("y ~ x + d", {"loss": "huber"}, "d"),
        ("y ~ x | unit + period | w ~ z", {}, "w"),
    ],
)
def test_one_treated_cluster_is_named_and_many_are_not(formula, options, term):
    (message,) = said(sw.fit(formula, panel(1), cluster="unit", **options))
    assert f"only 1 of the 50 clusters of 'unit' informs '{term}', as" in message
    assert not said(sw.fit(formula, panel(20), cluster="unit", **options))


def test_the_count_is_that_of_the_partial_leverages():
    data = panel(4)
    (message,) = said(sw.fit("y ~ d | unit + period", data, cluster="unit"))
    shares = np.array([46**2] * 4 + [4**2] * 46)
    assert f"only {round(shares.sum() ** 2 / (shares @ shares))} of" in message


@pytest.mark.parametrize("formula", ["y ~ x + d", "y ~ x + d:kind | unit + period"])
def test_a_cluster_that_the_sample_misses_is_still_found(formula):
    (message,) = said(sw.fit(formula, panel(1, 4000, 24), cluster="unit"))
    assert "only 1 of the 4,000" in message
    assert not said(sw.fit(formula, panel(1500, 4000, 24), cluster="unit"))


def test_each_way_of_clustering_is_judged():
    data = panel(1, 40, 40)
    (message,) = said(sw.fit("y ~ x + d", data, cluster=["period", "unit"]))
    assert "'unit'" in message
