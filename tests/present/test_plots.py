import numpy as np
import pytest
from oracles import close, refuses
from PIL import Image

import slopewise as sw


def test_the_fit_plot_draws_the_data_and_each_levels_line(houses):
    fit = sw.fit("price ~ town * area", houses)
    (axes,) = fit.plot().axes
    assert [line.get_label() for line in axes.lines] == ["town east", "town north", "town west"]
    x, y = axes.lines[2].get_data()
    close(y, fit.predict({"area": x, "town": "west"}))
    close(axes.collections[0].get_offsets(), houses.filter(town="east").select("area", "price"))


def test_many_predictors_give_actual_against_predicted(houses):
    fit = sw.fit("price ~ area + age", houses)
    (axes,) = fit.plot("distances").axes
    close(axes.collections[0].get_offsets(), np.column_stack([fit.predict(houses), houses["price"]]))
    close([top[1] - foot[1] for top, foot in axes.collections[1].get_segments()], fit.residuals(houses), 8)


@pytest.mark.parametrize(
    "kind, formula, options, suffix, start",
    [
        ("fit", "price ~ town + heat", {}, "svg", b"<?xml"),
        ("diagnostics", "price ~ area", {"absorb": "street"}, "pdf", b"%PDF"),
        ("coefficients", "price ~ area + town", {}, "png", b"\x89PNG"),
        ("loss", "price ~ area", {"method": "sgd"}, "png", b"\x89PNG"),
        ("path", "price ~ area + age", {"method": "gd"}, "png", b"\x89PNG"),
        ("penalty", "price ~ area + age", {"penalty": "ridge"}, "png", b"\x89PNG"),
        ("roc", "sold ~ area", {"family": "logistic"}, "png", b"\x89PNG"),
    ],
)
def test_every_kind_saves_also_from_a_loaded_model(houses, tmp_path, kind, formula, options, suffix, start):
    sw.fit(formula, houses, **options).save(tmp_path / "m.json")
    sw.load(tmp_path / "m.json").plot(kind, data=houses, path=tmp_path / f"a.{suffix}")
    assert (tmp_path / f"a.{suffix}").read_bytes().startswith(start)


def test_a_plot_says_what_it_lacks(houses, tmp_path):
    fit = sw.fit("price ~ area", houses)
    fit.save(tmp_path / "m.json")
    for words, call in {
        "data=": sw.load(tmp_path / "m.json").plot,
        "'gd'": lambda: fit.plot("loss"),
        "Did you mean 'diagnostics'": lambda: fit.plot("diagnostic"),
    }.items():
        with refuses(words):
            call()


def test_the_animation_moves(houses, tmp_path):
    sw.fit("price ~ area", houses, method="gd", learning_rate=1e-5, epochs=6).animate(tmp_path / "a.gif")
    assert Image.open(tmp_path / "a.gif").n_frames == 7


def test_many_rows_are_sampled_and_names_stay_text():
    x, y = np.random.default_rng(0).normal(size=(2, 500_000))
    fit = sw.fit("y ~ `$\\frac{$ <b>`", {"$\\frac{$ <b>": x, "y": y})
    assert len(fit.plot().axes[0].collections[0].get_offsets()) == 5_000
    page = fit._repr_html_()
    assert "<table>" in page and "image/png" in page and "<b>" not in page
