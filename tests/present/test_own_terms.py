"""A fit speaks in the user's own terms, wherever it is shown."""

import numpy as np
import polars as pl
import pytest
from oracles import close

import slopewise as sw

ROW = {"area": 100}


def flat(text):
    return " ".join(str(text).split())


@pytest.mark.parametrize("response", ["price", "log(price)"])
@pytest.mark.parametrize("share, name", [(0.9, "90th"), (0.01, "1st"), (0.12, "12th"), (0.975, "97.5th")])
def test_a_quantile_is_named(houses, response, share, name):
    fit = sw.fit(f"{response} ~ area", houses, loss="quantile", quantile=share)
    assert fit.predicts == f"{name} percentile of {response}" and fit.equation.startswith(fit.predicts)
    for shown in (fit, fit.in_words(ROW), fit.explain(ROW), fit.ask("means", "area", at={"area": [50, 90]})):
        assert f"{name} percentile of price" in flat(shown) and "median" not in str(shown)


@pytest.mark.parametrize("log", ["log", "log10"])
def test_a_logged_response_is_in_the_original_units_first(houses, log):
    noise = np.random.default_rng(0).normal(0, 0.06, 240)
    fit = sw.fit(f"{log}(price) ~ area", houses.with_columns(price=(pl.col("area") / 100 + noise).exp()))
    assert "typically miss by about 6%." in flat(fit)
    opening = f"The predicted median of price is {fit.augment(ROW)['median'][0]:.4g}"
    assert fit.in_words(ROW).startswith(opening) and str(fit.explain(ROW)).startswith(opening)


@pytest.mark.parametrize("options", [{}, {"loss": "huber"}, {"penalty": "ridge", "alpha": 1e-6}])
def test_the_typical_miss_does_not_follow_the_size_of_the_weights(houses, options):
    fit = sw.fit("price ~ area + age + town", houses, weights="w * 1000000", **options)
    miss = float(flat(fit).split("miss by about ")[1].split(",")[0])
    assert miss == pytest.approx(np.average(fit.residuals(houses) ** 2, weights=houses["w"]) ** 0.5, 0.15)


def test_a_classifier_is_put_in_words_that_outlast_its_rows(houses, tmp_path):
    fit = sw.fit("sold ~ area", houses, family="logistic")
    fit.save(tmp_path / "m.json")
    score, text = fit.score(houses), flat(sw.load(tmp_path / "m.json"))
    assert (
        f"AUC {score.auc:.3g}" in text and f"right for {score.accuracy:.0%}" in text and "calibrated" in text
    )
    close(fit.to_dict()["auc"], score.auc)


def test_the_printed_fit_says_what_is_missing(houses):
    text = flat(sw.fit("price ~ area + w + heat", houses, penalty="lasso", alpha=5))
    assert "The penalty dropped 'w' and 'heat'" in text and "Checks: none were run" in text
    assert "Chance alone could explain" in flat(sw.fit("w ~ area", houses))
    assert flat(sw.fit("price ~ I(area^6)", houses)).endswith("use plot('diagnostics').")


def test_predict_names_a_value_outside_the_data(cli, houses_csv):
    cli("fit", houses_csv, "price ~ area + age", "--save", "m.json")
    assert "age lies outside the data, which run from 0 to 79." in flat(
        cli("predict", "m.json", "area=90", "age=200")[2]
    )


def test_a_difference_of_logarithms_is_a_percentage(houses):
    fit = sw.fit("log(price) ~ area + heat", houses)
    change = 100 * abs(np.expm1(fit.coef["heat[oil]"]))
    for answer in (fit.ask("contrasts", "heat"), fit.ask("effects", "heat")):
        assert f"the predicted median of price is {change:.3g}%" in flat(answer).replace("The", "the")
