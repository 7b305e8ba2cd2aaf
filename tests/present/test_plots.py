import warnings

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from oracles import close, refuses
from PIL import Image

import slopewise as sw
from slopewise.present.plots.fonts import fonts_for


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


def test_coefficients_are_drawn_for_a_usual_step_and_a_spline_as_a_curve(houses):
    fit = sw.fit("price ~ area + spline(age, 4) + heat", houses.with_columns(area=houses["area"] * 1e4))
    slopes, curve = fit.plot("coefficients").axes
    assert [each.get_text() for each in slopes.get_yticklabels()] == ["area, per 500000", "heat[oil]"]
    close(slopes.lines[-1].get_xdata(), [5e5 * fit.coef["area"], fit.coef["heat[oil]"]])
    x, y = curve.lines[0].get_data()
    close(y, fit.means("age", at={"age": x})["estimate"], 10)


def test_a_logged_quantile_is_drawn_in_the_original_units(houses):
    fit = sw.fit("log(price) ~ area", houses, loss="quantile", quantile=0.9)
    (axes,) = fit.plot().axes
    x, y = axes.lines[0].get_data()
    close(y, np.exp(fit.predict({"area": x})), 10)
    assert (axes.get_ylabel(), axes.lines[0].get_label()) == ("price", "90th percentile")


def test_another_script_is_drawn_in_a_font_that_has_it(houses):
    if fonts_for("面積")[1]:
        pytest.skip("no installed font has Japanese")
    picture = sw.fit("price ~ 面積", houses.rename({"area": "面積"})).plot()
    picture.find_fonts()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        Figure.draw(picture, FigureCanvasAgg(picture).get_renderer())  # which warns of any box


def test_a_script_without_a_font_gets_one_note(cli, houses, tmp_path):
    name = "\U0010fffd\U0010fffc"  # for private use, so in no font
    houses.rename({"area": name}).write_csv(tmp_path / "a.csv")
    status, _, errors = cli("fit", "a.csv", f"price ~ `{name}`", "--plot", "a.png", "--report", "a.html")
    assert status == 0 and errors.count("Note:") == errors.count("No installed font") == 1


def test_the_command_line_plots_a_forecast(cli, houses, tmp_path):
    houses.with_columns(day=np.arange(240).astype("M8[D]")).write_csv(tmp_path / "a.csv")
    flags = "--plot", "a.svg", "--plot-kind", "forecast"
    assert cli("fit", "a.csv", "price ~ day", *flags)[0] == 0
    assert "Forecast of price" in (tmp_path / "a.svg").read_text()
    assert "slopewise forecast with --data" in cli("fit", "a.csv", "price ~ day + area", *flags)[2]
