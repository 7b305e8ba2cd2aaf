"""Several formulas from one reading."""

import numpy as np
import polars as pl
import pytest

import slopewise as sw
from slopewise.design import first_pass
from slopewise.table.sources import delimited

FORMULAS = [
    "y ~ x",
    "y ~ x + g",
    "y ~ late + x:g",
    "y ~ C(g, base='b') * x + early",
    "log(w) ~ x + y",
    "x ~ 1",
    "y ~ x + g - 1",
    "y ~ scale(x) + late",
    "y ~ clock + clock^2",
]


@pytest.fixture
def rows():
    rng, at = np.random.default_rng(0), np.arange(3_000)
    x, z = rng.normal(size=(2, len(at)))
    return pl.DataFrame(
        {
            "x": x,
            "early": np.where(at % 50 == 3, np.nan, z),
            "late": np.where(at == 2_800, np.nan, z**2),
            "g": np.where(at < 2_500, rng.choice(["b", "c"], len(at)), "a"),
            "firm": [f"f{each}" for each in rng.integers(40, size=len(at))],
            "k": at % 3,
            "w": rng.uniform(1, 2, len(at)),
            "clock": 1.7e9 + at,
            "y": x + z + rng.normal(size=len(at)),
        },
        nan_to_null=True,
    )


@pytest.fixture
def path(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**17)
    rows.write_csv(tmp_path / "rows.csv")
    return tmp_path / "rows.csv"


def assert_each_is_its_own_fit(formulas, data, **options):
    for formula, found in zip(formulas, sw.fit_many(formulas, data, **options), strict=True):
        own = sw.fit(formula, data, **options)
        assert (found.formula, found.n, found.notes) == (own.formula, own.n, own.notes)
        assert found.coef == pytest.approx(own.coef, 1e-10) and list(found.coef) == list(own.coef)
        assert found.se == pytest.approx(own.se, 1e-10) if all(own.se.values()) else found.se == own.se
        assert (
            found._model.training.sample.batch().numbering == own._model.training.sample.batch().numbering
        ).all()


def test_each_equals_its_own_fit(path, rows):
    assert_each_is_its_own_fit([*FORMULAS, "y ~ k", "y ~ C(k)", "y ~ x | firm"], path)
    assert_each_is_its_own_fit(FORMULAS[:5], rows)


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": "firm", "weights": "w"},
        {"where": "late > 0.1", "exclude": [1]},
        {"missing": "fill"},
        {"penalty": "ridge"},
    ],
)
def test_with_options(path, options):
    assert_each_is_its_own_fit(FORMULAS[1:4], path, **options)


def test_one_reading_and_one_summary_serve_all(path, monkeypatch):
    read, summed, batches, summarise = [], [], delimited.DelimitedTable.batches, first_pass.summarise
    monkeypatch.setattr(delimited.DelimitedTable, "batches", lambda *given: read.append(1) or batches(*given))
    monkeypatch.setattr(
        first_pass, "summarise", lambda rows, *more: summed.append(rows.count) or summarise(rows, *more)
    )
    fits = sw.fit_many(["y ~ x", "y ~ x + g", "y ~ x + g + w"], path, cov="hc1")
    assert (len(read), sum(summed)) == (1, 3_000)
    assert fits[0].influence().height == 3_000


def test_refusals(rows):
    with pytest.raises(sw.SlopewiseError, match="list of formulas"):
        sw.fit_many("y ~ x", rows)
    with pytest.raises(sw.SlopewiseError, match=r"Cannot compute 'log\(x\)'"):
        sw.fit_many(["y ~ x", "y ~ log(x)"], rows)
    assert sw.fit_many([], rows) == []
