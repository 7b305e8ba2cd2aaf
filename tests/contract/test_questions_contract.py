"""Every kind of fit answers the questions alike, wherever its rows lie."""

from functools import cache

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from kinds_of_fit import KINDS

import slopewise as sw


@cache
def fitted(at):
    return KINDS[at].fit(KINDS[at].rows())


def answers(fit, **data):
    tables = [fit.means("g", **data), fit.contrasts("g", adjust="holm", **data), fit.effects(**data)]
    return pl.concat([each.select("estimate", "se") for each in tables]).to_numpy()


def agree(got, want, digits=9):
    np.testing.assert_allclose(np.asarray(got, float), np.asarray(want, float), 10.0**-digits, 1e-13)


every_kind = pytest.mark.parametrize("at", range(len(KINDS)), ids=lambda at: str(KINDS[at]))


@every_kind
def test_answers_agree_with_the_table_and_the_predictions(at):
    fit, rows = fitted(at), KINDS[at].rows()
    agree(fit.estimate("x").row(0)[1:5], [each["x"] for each in (fit.coef, fit.se, fit.t, fit.p)])
    if fit.se["x"] is None:
        with pytest.raises(sw.SlopewiseError, match="standard errors"):
            fit.test("x")
    else:
        agree(fit.test("x = 0")["p"], [fit.p["x"]])
        assert fit.anova(3)["p"][:3].is_between(0, 1).all()

    def mean(**values):
        return fit.predict(rows.with_columns(**values)).mean()

    means = [mean(g=pl.lit(each)) for each in ("east", "north", "west")]
    agree(fit.means("g")["estimate"], means)
    slope = (mean(x=pl.col("x") + 1e-4) - mean(x=pl.col("x") - 1e-4)) / 2e-4
    effects = fit.effects("x", "g")
    agree(effects["estimate"], [slope, means[1] - means[0], means[2] - means[0]], 7)
    needs_effects = "absorb" in KINDS[at].options and not KINDS[at].is_linear  # whose errors are not known
    assert effects["se"].is_null().all() == (fit.se["x"] is None or needs_effects)
    found = fit.invert(rows[:3].with_columns(y=fit.predict(rows[:3])), "x")
    agree(found["estimate"], rows["x"][:3])


@every_kind
def test_a_loaded_model_answers_alike(at, tmp_path):
    fit, rows = fitted(at), KINDS[at].rows()
    fit.save(tmp_path / "model.json")
    rows.write_csv(tmp_path / "rows.csv")
    loaded, want = sw.load(tmp_path / "model.json"), answers(fit)
    agree(answers(loaded, data=tmp_path / "rows.csv"), want)
    if KINDS[at].is_linear:
        agree(answers(loaded), want)


@pytest.mark.parametrize("kind", [each for each in KINDS if each.options.keys() <= {"family"}], ids=str)
def test_partitions_and_weights(kind):
    rows, formula = kind.rows(), "y ~ x * g + exp(z)"
    parted = kind.fit(dd.from_pandas(rows.to_pandas(), 3), formula)
    agree(answers(parted), answers(kind.fit(rows, formula)))
    agree(parted.anova()["p"], kind.fit(rows, formula).anova()["p"])
    repeated = rows[np.repeat(np.arange(rows.height), rows["times"])]
    agree(answers(kind.fit(rows, formula, weights="times"))[:, 0], answers(kind.fit(repeated, formula))[:, 0])
