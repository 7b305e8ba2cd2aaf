"""Answers on the terminal and as plots."""

import json

import numpy as np
import polars as pl
import pytest
from oracles import close, refuses

import slopewise as sw


@pytest.fixture
def fit(houses, tmp_path):
    fit = sw.fit("price ~ area + town * age", houses)
    fit.save(tmp_path / "model.json")
    return fit


@pytest.mark.parametrize(
    "words, ask, said",
    [
        (["estimate", "-area / age"], lambda fit: fit.estimate("-area / age"), "The estimate of -area / age"),
        (["test", "town"], lambda fit: fit.test("town"), "reject the hypothesis that town has no effect"),
        (
            ["means", "town", "--at", "age=5,50"],
            lambda fit: fit.means("town", at={"age": [5, 50]}),
            "runs from",
        ),
        (["contrasts", "town"], lambda fit: fit.contrasts("town"), "2 of the 3 differences are more"),
        (["effects", "--by", "town"], lambda fit: fit.effects(by="town"), "for each unit more of area"),
        (["importance"], lambda fit: fit.importance(), "area accounts for the most"),
        (["anova", "--type", "3"], lambda fit: fit.anova(3), "area, town and age explain"),
        (
            ["invert", "price=300", "town=east", "age=9", "--replicates", "2"],
            lambda fit: fit.invert({"price": 300, "town": "east", "age": 9}, replicates=2),
            "area is about",
        ),
    ],
)
def test_the_command_gives_what_python_does(fit, cli, words, ask, said):
    status, out, err = cli("ask", "model.json", *words, "--output", "answer.parquet")
    assert status == 0 and said in " ".join(out.split()), out + err
    want = ask(fit).select(pl.col(pl.Float64)).fill_null(0)
    close(pl.read_parquet("answer.parquet").select(want.columns).fill_null(0), want)
    assert len(json.loads(cli("ask", "model.json", *words, "--json")[1])) == want.height


@pytest.mark.parametrize(
    "words, said",
    [
        (["mean"], "Did you mean 'means'"),
        (["means", "town", "--against", "east"], "--against does not apply to means"),
        (["means", "area"], "--at area="),
        (["effects", "--by", "heat"], "--data FILE"),
        (["effects", "--agianst", "east"], "Did you mean '--against'"),
        (["importance", "area"], "Cannot ask"),
        (["contrasts", "town", "age"], "--by"),
        (["invert"], "readings"),
        (["test", "town", "--plot", "test.png"], "nothing in them to plot"),
        (["effects", "--data", "houses.csv", "--output", "houses.csv"], "houses.csv"),
    ],
)
def test_the_command_refuses(fit, houses_csv, cli, words, said):
    status, out, err = cli("ask", "model.json", *words)
    assert (status, out) == (2, "") and said in err


@pytest.mark.parametrize("term", ["cents", "log(cents)", "spline(cents, 3)"])
def test_effects_are_drawn_for_steps_that_can_be_compared(term):
    random = np.random.default_rng(0)
    cents, age, old = random.normal(1e5, 2e4, 200), random.normal(0, 1, 200), random.integers(0, 2, 200)
    data = {"cents": cents, "age": age, "old": old, "y": cents / 2e3 + age + old + random.normal(size=200)}
    fit = sw.fit(f"y ~ {term} + age + old", data)
    for picture in (fit.plot("effects"), fit.ask("effects", data=data).plot()):
        (axes,) = picture.axes
        names = [each.get_text() for each in axes.get_yticklabels()]
        assert names == ["cents, per 20000", "age, per 1", "old: 1"]
        close(axes.lines[-1].get_xdata(), fit.effects()["estimate"].to_numpy() * [20_000, 1, 1])


def test_invert_takes_bare_readings_and_names_its_axis(houses, cli):
    fit = sw.fit("price ~ area", houses)
    fit.save("line.json")
    found = json.loads(cli("ask", "line.json", "invert", "300", "-2.5e1", "--json")[1])
    close([row["estimate"] for row in found], fit.invert({"price": [300, -25]})["estimate"])
    assert fit.ask("invert", 300).plot().axes[0].get_xlabel() == "area"


def test_plots_draw_the_answers(fit, houses, tmp_path):
    close(
        [bar.get_width() for bar in fit.plot("importance").axes[0].patches], 100 * fit.importance()["share"]
    )
    close(fit.plot("means").axes[1].lines[0].get_ydata(), fit.means("town")["estimate"])
    curves = fit.ask("means", "town", at={"age": range(0, 80, 10)}).plot(tmp_path / "means.svg")
    assert len(curves.axes[0].lines) == 3 and (tmp_path / "means.svg").exists()
    assert curves.axes[0].get_legend().get_window_extent().x0 >= curves.axes[0].get_window_extent().x1
    with refuses("no question 'forecats'"):
        fit.ask("forecats")


def test_users_text_stays_text(houses):
    rows = houses.with_columns(p=pl.col("town").replace("west", "\x1b[2J$x$"))
    answer = sw.fit("price ~ p", rows).ask("means", "p")
    assert "\x1b" not in answer.to_text() and answer.table().columns[0] == "p_input"


def test_a_fit_names_the_base_and_points_to_contrasts(fit, houses):
    assert "base level is east for town. To compare every pair, ask for contrasts." in " ".join(
        str(fit).split()
    )
    for formula in ("price ~ heat", "price ~ 0 + town"):
        assert "contrasts" not in str(sw.fit(formula, houses))


def test_anova_names_only_the_test_that_it_made(houses):
    for terms, is_named in (("area + town", True), ("area | town", False)):
        answer = sw.fit(f"age ~ {terms}", houses, family="poisson").ask("anova")
        assert ("likelihood" in str(answer)) == is_named


def test_a_reading_may_have_a_column_named_as_a_pattern():
    fit = sw.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.1, 7.9]})
    assert "x is about 2.5" in str(fit.ask("invert", {"*": [1], "y": [5.0]}))
