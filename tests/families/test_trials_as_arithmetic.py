"""Trials given as a sum of successes and failures."""

import numpy as np
import pytest

import slopewise as sw

DOSES = {"dose": [1, 2, 3, 4, 5, 6], "dead": [1, 4, 9, 13, 18, 19], "alive": [19, 17, 11, 9, 2, 1]}


def test_a_sum_fits_as_its_column_does(tmp_path):
    tried = DOSES | {"n": np.add(DOSES["dead"], DOSES["alive"])}
    plain = sw.fit("dead ~ dose", tried, family="logistic", trials="n")
    fit = sw.fit("dead ~ .", DOSES, family="logistic", trials="dead + alive")
    assert (dict(fit.coef), dict(fit.se), fit.aic) == (dict(plain.coef), dict(plain.se), plain.aic)
    fit.save(tmp_path / "fit.json")
    loaded = sw.load(tmp_path / "fit.json")
    assert loaded.score(DOSES).log_loss == plain.score(tried).log_loss
    assert loaded.predict({"dose": 3}) == plain.predict({"dose": 3})


def test_a_slip_in_the_sum_is_named():
    with pytest.raises(sw.SlopewiseError, match="'alive'"):
        sw.fit("dead ~ dose", DOSES, family="logistic", trials="dead + alve")


def test_separation_that_only_a_fold_has_is_put_down_to_the_fold():
    rows = {"g": list("ab") * 6, "dead": [1, 5, 0, 4, 0, 6, 0, 5, 0, 3, 0, 7], "n": [10] * 12}
    assert sw.fit("dead ~ g", rows, family="logistic", trials="n").converged
    with pytest.raises(sw.SlopewiseError, match=r"separation.*in cross-validation.*fold \d"):
        sw.fit_and_score("dead ~ g", rows, folds=3, family="logistic", trials="n")
