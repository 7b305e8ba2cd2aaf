"""The options as Python sees them, advice, and the calls that the shells are built on."""

import inspect
import io
import pickle
from typing import Annotated, Literal, TypedDict, get_args

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from oracles import close

import slopewise as sw
from slopewise.options import FIT_OPTIONS, READ_OPTIONS, PlotKind
from slopewise.present.plots.gallery import PLOTS
from slopewise.support.advice import Advice, Message
from slopewise.support.declarations import ABOVE_ZERO, Option, options_in


@pytest.mark.parametrize("function", [sw.fit, sw.fit_xy, sw.fit_by, sw.fit_groups, sw.read])
def test_help_and_the_signature_spell_out_every_option(function):
    parameters = inspect.signature(function).parameters
    for name, option in (READ_OPTIONS if function is sw.read else FIT_OPTIONS).items():
        assert f"\n{name}\n    {option.meaning}" in function.__doc__
        assert all(repr(choice) in str(parameters[name]) for choice in option.choices)


def test_an_option_may_be_a_word_or_a_number():
    class Keys(TypedDict):
        alpha: Annotated[float | Literal["1se"] | None, Option("The strength.", ABOVE_ZERO)]

    alpha = options_in(Keys)["alpha"]
    assert (alpha.read("alpha", " 1SE"), alpha.read("alpha", np.int8(2))) == ("1se", 2.0)
    with pytest.raises(sw.SlopewiseError, match="alpha must be '1se' or a number above zero, not '-1'"):
        alpha.read("alpha", -1)


def test_the_typed_kinds_of_plot_are_those_that_exist():
    assert set(get_args(PlotKind)) == {*PLOTS, "forecast"}


@pytest.mark.parametrize(
    "options, words",
    [
        ({"weights": np.ones(240)}, "weights must be the name of a column"),
        ({"positive": np.ones(2)}, "positive must be True or False"),
        ({"alpha": 10**400}, "alpha must be '1se' or a number above zero"),
        ({"start": {"area": np.inf}}, "a finite number for each term"),
        ({"decimal": ","}, r"slopewise.read\(data, decimal=...\)"),
        ({"wieghts": "w"}, "Did you mean 'weights'"),
    ],
)
def test_a_bad_option_is_refused_by_name(houses, options, words):
    with pytest.raises(sw.SlopewiseError, match=words):
        sw.fit("price ~ area", houses, **options)


def test_advice_is_data_that_survives_pickling():
    message = Message("Leave them out with ", Advice("exclude", (3, 17)), ".")
    note, error = pickle.loads(pickle.dumps((sw.Note("far", message), sw.SlopewiseError(message))))
    assert note.advice == error.message.advice == (Advice("exclude", (3, 17)),)
    assert error.message.worded(Advice.as_flag) == "Leave them out with --exclude 3,17."
    assert sw.Note("plain", "Nothing to do.").advice == ()
    assert Advice("blanks", (99, 999)).as_flag() == "--blanks 99 --blanks 999"


def test_advice_about_a_file_says_where_python_takes_it():
    message = Message("Say which with ", Advice("decimal", ","), ".")
    assert (message + " Do.").count("slopewise.read(data, decimal=',')") == 1
    assert message.worded(Advice.as_flag) == "Say which with --decimal ,."
    assert Message(Advice("sheet"), " cannot apply.") == "sheet cannot apply."


def test_read_takes_text_in_memory_but_no_layout_for_it():
    rows = pl.DataFrame({"x": ["1.000", "2.000", "4.000", "-9"], "y": [1, 2, 4, 0]})
    for given in (rows, rows.lazy(), rows.to_pandas()):
        close(sw.fit("y ~ x", sw.read(given, thousands=".", blanks="-9")).coef["x"], 0.001)
    with pytest.raises(sw.SlopewiseError, match="header_row cannot apply"):
        sw.read(rows, header_row=2)
    with pytest.raises(sw.SlopewiseError, match="in memory"):
        sw.read(dd.from_pandas(rows.to_pandas(), 2), blanks="-9")
    source = sw.read(rows)
    assert (source.names, source.kind("y"), source.find("Y"), source.find("z")) == (
        ["x", "y"],
        "number",
        "y",
        None,
    )


def test_scores_travel_with_the_fit(houses):
    fit = sw.fit_and_score("price ~ area", houses[:200], houses[200:], folds=4, seed=3, cov="hc1")
    plain = sw.fit("price ~ area", houses[:200], cov="hc1")
    assert fit.se == plain.se and not plain.scores
    assert fit.scores == {
        "test": plain.score(houses[200:]),
        "cv": sw.cross_validate("price ~ area", houses[:200], 4, 3),
    }
    assert "On the test rows" in str(fit) and fit.to_dict()["cv"] == fit.scores["cv"].to_dict()
    assert pickle.loads(pickle.dumps(fit)).scores == fit.scores


def test_predictions_stream_as_augment_gives_them(houses, houses_csv, tmp_path):
    fit, new = sw.fit("price ~ area + town", houses_csv), {"area": [50, 90], "town": ["west", "wst"]}
    with pytest.warns(sw.SlopewiseWarning, match="Did you mean 'west'"):
        notes = fit.write_predictions(new, tmp_path / "p.parquet")
    assert [note.code for note in notes] == ["not_predicted"]
    assert pl.read_parquet(tmp_path / "p.parquet").equals(fit.augment(new))
    stream = io.BytesIO()
    assert fit.write_predictions(houses, stream) == []
    close(pl.read_csv(stream.getvalue())["prediction"], fit.predict(houses))
    for target, words in ((houses_csv, "it is an input"), (io.StringIO(), "binary stream")):
        with pytest.raises(sw.SlopewiseError, match=words):
            fit.write_predictions(new, target)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_minimum_norm_is_the_pseudo_inverses(intercept):
    X = np.random.default_rng(0).normal(size=(30, 3))
    X[:, 2], y = X[:, 0] - 2 * X[:, 1], X[:, 0] ** 3
    slopes = np.linalg.pinv(X - intercept * X.mean(axis=0), 1e-10) @ y
    want = [y.mean() - X.mean(axis=0) @ slopes] * intercept + [*slopes]
    close(list(sw.fit_xy(X, y, intercept).minimum_norm().values()), want, 10)


def test_a_fit_says_what_it_was_made_from(houses):
    fit = sw.fit("log(price) ~ Area", houses, weights="W", absorb="town")
    assert (fit.response, set(fit.predictors)) == ("log(price)", {"area", "town"})
    assert set(fit.columns) == {"price", "area", "town", "w"}
    assert (fit.options["weights"], fit.options["level"], fit.ill_conditioned) == ("w", 0.95, False)
    assert "against" in fit.to_text(plot=True) and "\x1b" not in fit.to_text(plot=True)
    assert "above the average" in str(fit.explain({"area": 190, "town": "west"}))
