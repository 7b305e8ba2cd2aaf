import copy
import json
import pickle

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from oracles import close, codes, refuses, values

import slopewise as sw


def test_every_number_agrees_with_statsmodels(houses):
    fit = sw.fit("price ~ town + area + age", houses, weights="w", level=0.9)
    peer = smf.wls("price ~ town + area + age", houses.to_pandas(), weights=houses["w"].to_numpy()).fit()
    for ours, theirs in [
        (fit.coef, peer.params),
        (fit.se, peer.bse),
        (fit.t, peer.tvalues),
        (fit.lower, peer.conf_int(0.1)[0]),
        (fit.covariance, peer.cov_params()),
    ]:
        close(ours, theirs)
    close(fit.p, peer.pvalues, 8)
    close(
        [fit.r2, fit.adj_r2, fit.f, fit.loglik, fit.aic, fit.mse],
        [peer.rsquared, peer.rsquared_adj, peer.fvalue, peer.llf, peer.aic + 2, peer.ssr / 240],
    )
    rows, frame = fit.augment(houses), peer.get_prediction().summary_frame(0.1)
    close(rows["lower"], frame["obs_ci_lower"])
    close(rows["mean_upper"], frame["mean_ci_upper"])
    close(fit.residuals(houses), peer.resid, 8)
    assert fit.augment(houses.drop("w"))["lower"].null_count() == 240


def test_each_row_gets_a_status(houses):
    fit = sw.fit("price ~ town + area + twice + log(w)", houses.with_columns(twice=2 * pl.col("area")))
    new = {
        "town": ["east", "east", None, "south", "east", "east"],
        "area": [99, 900, 99, 99, 99, 99],
        "twice": [198, 1800, 198, 198, 5, 198],
        "w": [1, 1, 1, 1, 1, -1],
        "prediction": list("abcdef"),
    }
    rows = fit.augment(new)
    assert rows["status"].to_list() == [
        "ok",
        "extrapolated",
        "missing",
        "unseen_level",
        "not_estimable",
        "not_estimable",
    ]
    assert rows["prediction_input"].to_list() == list("abcdef") and rows["prediction"].null_count() == 4
    with pytest.warns(sw.SlopewiseWarning, match="1 row with a blank.*'south' in 'town'") as caught:
        assert np.isnan(fit.predict(new)).tolist() == [False, False, True, True, True, True]
    assert caught[0].filename == __file__


def test_new_data_in_every_shape(houses):
    X, y = houses.select("area", "age").to_numpy(), houses["price"].to_numpy()
    fit = sw.fit_xy(X, y)
    want = fit.coef["Intercept"] + X[:2] @ values(fit.coef)[1:]
    for new in (X[:2], X[:2].tolist(), {"X2": X[:2, 1], "x1 ": X[:2, 0]}):
        close(fit.predict(new), want)
    close(fit.predict(X[0]), want[:1])
    close(fit.score(X, y).r2, fit.r2)
    named = sw.fit_xy(houses.to_pandas()[["area", "age"]], y)
    close(named.predict(houses[:2]), want)
    close(named.predict(houses.to_pandas().iloc[0]), want[:1])
    assert len(sw.fit_xy(X[:, 0], y).predict([1, 2, 3])) == 3 and len(fit.predict(X[:0])) == 0
    with refuses("3 columns", "needs 2"):
        fit.predict(np.ones((2, 3)))


def test_text_levels_that_look_like_numbers_still_match(tmp_path):
    fit = sw.fit("y ~ g", {"g": ["1", "a", "b"] * 3, "y": [1, 2, 3] * 3})
    (tmp_path / "new.csv").write_text("g\n1\n")
    close(fit.predict(tmp_path / "new.csv"), [1])
    close(fit.predict({"g": 1}), [1])


def test_a_year_is_not_taken_for_a_date():
    fit = sw.fit("y ~ day", {"day": ["2020-01-01", "2021-01-01", "2022-01-01"], "y": [1, 2, 4]})
    with refuses("'day' held dates"):
        fit.predict({"day": 2024})


def test_a_fit_is_immutable_and_copies_without_its_rows(houses):
    fit = sw.fit("price ~ area", houses)
    with pytest.raises(AttributeError):
        fit.r2 = 1
    with pytest.raises(TypeError):
        fit.coef["area"] = 1
    assert copy.deepcopy(fit).to_dict() == fit.to_dict()
    assert houses["price"].to_numpy()[:2].tobytes() not in pickle.dumps(fit)


def test_changing_the_arrays_afterwards_changes_nothing():
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    fit, twin = sw.fit_xy(x, y), sw.fit_xy(x.copy(), y.copy())
    y[3] = 1e6
    assert fit.checks == twin.checks


@pytest.mark.parametrize(
    "x, y, undefined, code",
    [
        ([1, 2, 3], [5, 5, 5], "r2", "constant_response"),
        ([1, 2], [1, 5], "sigma", "no_degrees_of_freedom"),
        ([1, 2, 3], [2, 4, 6], "f", "perfect_fit"),
        ([1], [2], "sigma", "no_degrees_of_freedom"),
        ([0, 0, 0], [1, 2, 4], "f", "no_f_test"),
    ],
)
def test_undefined_numbers_are_none_with_a_note(x, y, undefined, code):
    fit = sw.fit_xy(x, y)
    assert getattr(fit, undefined) is None and code in codes(fit)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))[undefined] is None
    assert "nan" not in str(fit) and fit.influence().height == len(x)


def test_dropped_rows_are_counted_by_cause():
    data = {"y": [1, 2, 4, None, 5, 9, 3], "x": [1, 2, 3, 4, 5, 6, 7], "w": [1, 1, 1, 1, 0, 1, 1]}
    fit = sw.fit("y ~ x", data, weights="w", exclude=[6])
    assert fit.n == 4 and codes(fit) == ["dropped_blank", "dropped_zero_weight", "dropped_excluded"]


def test_the_equation_has_digits_enough_to_use():
    year = np.arange(1990.0, 2020)
    fit = sw.fit("y ~ poly(year, 3)", {"year": year, "y": (year - 2004) ** 3 / 7 + np.sin(year)})
    terms = fit.equation.split(" = ")[1].replace(" - ", " + -").split(" + ")
    by_hand = sum(float(term.split(" × ")[0]) * 2019.0**power for power, term in enumerate(terms))
    close(by_hand, fit.predict({"year": 2019})[0], 2)


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: sw.fit_xy([1, 2, 3], [1, 2]), ["3 rows", "same length"]),
        (lambda: sw.fit_xy([1, np.inf, 3], [1, 2, 3]), ["'x1' is inf", "row 1"]),
        (lambda: sw.fit_xy([1, 2, 3], [1, 2, 3], weights=[1, np.inf, 1]), ["'weights' is inf"]),
        (lambda: sw.fit_xy([np.nan, 1], [1, np.nan]), ["No rows are left", "blank"]),
        (lambda: sw.fit_xy([], []), ["No rows"]),
        (lambda: sw.fit_xy([[1, 2], [3]], [1, 2]), ["differ in length"]),
        (lambda: sw.fit_xy([1j, 2], [1, 2]), ["complex"]),
        (lambda: sw.fit_xy([1, 2], [[1, 2], [3, 4]]), ["one column"]),
        (lambda: sw.fit("y ~ x", {"y": [1, 2, 3], "x": [1, "two", 3]}), ["'x'", "'two'", "row 1"]),
        (lambda: sw.fit("y ~ x", np.eye(2)), ["fit_xy"]),
        (lambda: sw.fit("y ~ x", "nowhere.csv"), ["no file 'nowhere.csv'"]),
        (lambda: sw.fit("data.csv", "y ~ x"), ["formula comes first"]),
        (lambda: sw.fit("y ~ x", {"y": [1], "X": [1], "x ": [1]}), ["could be"]),
        (lambda: sw.fit_xy([1, 2], [1, 2], weigths=1), ["Did you mean 'weights'"]),
        (lambda: sw.fit_xy([1, 2], [1, 2], epochs=3), ["epochs does not apply", "method='gd'"]),
        (lambda: sw.fit_xy([1, 2], [1, 2], method="gd", loss="huber"), ["cannot be combined"]),
        (lambda: sw.fit_xy([1, 2], [1, 2], level=95), ["between 0 and 1"]),
        (lambda: sw.fit_xy([1, 2], [1, 2], exclude=[2]), ["only 2 rows"]),
    ],
)
def test_bad_input_gets_one_clear_message(call, words):
    with refuses(*words):
        call()


def test_a_name_that_makes_way_for_a_result_never_takes_another_columns():
    a, b, y = np.random.default_rng(0).normal(size=(3, 50))

    fit = sw.fit("y ~ loss + loss_input", {"y": y, "loss": a, "loss_input": b}, method="gd")
    assert fit.history.columns == ["epoch", "loss", "Intercept", "loss_input_input", "loss_input"]
    close(fit.history.row(-1)[2:], fit.coef)

    correlation = sw.describe({"column": a, "column_input": b}).correlation
    assert correlation.columns == ["column", "column_input_input", "column_input"]
    close(correlation[:, 1:].to_numpy(), np.corrcoef(a, b))

    groups = sw.fit_by("y ~ a", {"y": y, "a": a, "n": [1] * 50, "n_input": [2] * 50}, by=["n", "n_input"])
    assert groups.select("n_input_input", "n_input", "n").row(0) == (1, 2, 50)

    rows = sw.fit("y ~ a", {"y": y, "a": a}).augment({"a": [0], "status": [1], "status_input": [2]})
    assert rows.select("status_input_input", "status_input", "status").row(0) == (1, 2, "ok")
