"""What the report says, for every kind of fit."""

import html
import re
import shlex

import numpy as np
import polars as pl
import pytest
from kinds_of_fit import KINDS
from oracles import close, refuses

import slopewise as sw
from slopewise.present.plots.canvas import Picture
from slopewise.present.plots.subject import Subject
from slopewise.present.report.drivers import drivers_of
from slopewise.table.sources.memory import MemoryTable


@pytest.fixture
def drawn(monkeypatch):
    """The pictures, which are kept and not rendered."""
    pictures = []
    monkeypatch.setattr(Picture, "png", lambda picture, dpi: pictures.append(picture) or b"")
    return pictures


@pytest.fixture
def page(tmp_path, drawn):
    def of(fit):
        fit.report(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text("utf-8")

    return of


def words(page):
    body = re.sub(r"<(script|style)>.*?</\1>|<[^>]*>", " ", page, flags=re.S)
    return " ".join(html.unescape(body).split())


def test_it_leads_with_the_verdict_and_what_matters_most(page, houses, drawn):
    """Area is in tiny units, so its coefficient is the smallest."""
    fit = sw.fit("price ~ age + area + town", houses.with_columns(pl.col("area") * 1e4))
    text = words(page(fit))
    parts = ["looks sound", "area matters most", "What matters most", "effect", "What if", "ANOVA"]
    assert sorted(parts, key=text.index) == parts
    assert f"area {100 * fit.importance()['share'][0]:.0f}% " in text
    assert f"town 2 {fit.anova()['sum_sq'][2]:.0f} " in text
    assert "A rise of 500000 in area is associated with" in text
    x, y = drawn[0].axes[0].lines[0].get_data()
    close(y, fit.means("area", at={"area": x})["estimate"], 10)
    assert len({picture.axes[0].get_ylim() for picture in drawn[:3]}) == 1


@pytest.mark.parametrize(
    "formula, options, level, said",
    [
        ("w ~ area + age", {}, "poor", "no more than chance would"),
        ("w ~ area + age", {"loss": "huber"}, "poor", "no more than chance would"),
        ("price ~ area", {"method": "gd", "learning_rate": 1e-6, "epochs": 3}, "poor", "stopped short"),
        ("price ~ area", {"penalty": "lasso", "alpha": 1e6}, "poor", "No predictor plays a part"),
        ("price ~ area + w", {"penalty": "lasso", "alpha": 5}, "careful", "The penalty dropped 'w'"),
        ("price ~ area", {"penalty": "ridge", "alpha": 0.1}, "careful", "No checks were run, since"),
        ("price ~ area + age + town", {"where": "age > 4"}, "sound", "careful of Left out"),
    ],
)
def test_the_verdict_and_its_cautions(page, houses, formula, options, level, said):
    shown = page(sw.fit(formula, houses, **options))
    assert f'class="answer {level}"' in shown and said in words(shown)


def test_a_failed_check_points_to_a_picture_that_marks_its_outlier(page, drawn):
    """The outlier is not among the rows that are sampled."""
    x, z, y = np.random.default_rng(0).normal(size=(3, 60_000))
    y += 5 * z + x**2
    y[41_234] += 90
    fit = sw.fit("y ~ z + x", {"x": x, "z": z, "y": y})
    assert 41_234 not in fit._model.training.sample.batch().numbering
    shown = page(fit)
    for name in ("outliers", "curvature"):
        assert f'href="#picture-{name}"' in shown and f'id="picture-{name}"' in shown
    bend = next(each.axes[0] for each in drawn if each.axes[0].get_ylabel() == "residual")
    assert bend.get_xlabel() == "x"
    for axes in (bend, *fit.plot("diagnostics").axes):
        assert "row 41234" in [each.get_text() for each in axes.texts]
    close(bend.collections[1].get_offsets()[0], [x[41_234], fit.influence()["residual"][41_234]], 8)


@pytest.mark.parametrize("kind", KINDS[::4], ids=str)
def test_every_kind_of_fit_ranks_its_variables_also_when_loaded(kind, tmp_path):
    fit = kind.fit(kind.rows().with_columns(pl.col("x") * 1000))
    fit.save(tmp_path / "m.json")
    drivers = drivers_of(Subject(fit._model, fit._model.training))
    curve = next(each for each in drivers.curves if each.variable.name == "x")
    close(curve.estimate, fit.means("x", at={"x": curve.values})["estimate"], 9)
    assert {each.name for each in drivers.bars[:2]} == {"x", "z"}
    if kind.is_linear or "absorb" not in kind.options:
        loaded = drivers_of(Subject(sw.load(tmp_path / "m.json")._model, None))
        assert {each.name for each in loaded.bars[:2]} == {"x", "z"}


def test_many_variables_and_rows_take_few_pictures_and_no_pass(page, drawn, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(15_000, 35))
    fit = sw.fit_xy(X, X[:, 20] + random.logistic(size=len(X)) > 0, family="logistic")
    monkeypatch.setattr(MemoryTable, "fold", None)
    text = words(page(fit))
    assert "x21 matters most" in text and "25 other variables" in text and "by Wald's test" in text
    assert len(drawn) == 9


@pytest.mark.parametrize("name", ["x.pdf", "x.DOCX", "x.png"])
def test_another_formats_name_is_refused(cli, houses_csv, tmp_path, name):
    with refuses("print it"):
        sw.fit("price ~ area", houses_csv).report(tmp_path / name)
    status, _, errors = cli("fit", houses_csv, "price ~ area", "--report", name, "--plot", "a.png")
    assert status == 2 and "print it" in errors and list(tmp_path.iterdir()) == [houses_csv]


def test_the_report_is_small_for_many_rows_and_levels(tmp_path):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 40_000))
    sw.fit("y ~ x + C(g)", {"x": x, "y": y, "g": random.integers(0, 400, 40_000)}).report(tmp_path / "a.html")
    assert (tmp_path / "a.html").stat().st_size < 2_000_000


def test_the_reports_command_reproduces_it(cli, houses_csv, tmp_path, drawn):
    first = cli(
        "fit",
        "houses.csv",
        "price ~ area + town",
        "--weights",
        "w",
        "--exclude",
        "1,2",
        "--blanks",
        "-9",
        "--test",
        0.2,
        "--seed",
        5,
        "--report",
        "r.html",
    )
    page = (tmp_path / "r.html").read_text()
    assert cli(*shlex.split(html.unescape(page.split("<pre>")[1].split("</pre>")[0]))[1:]) == first
    assert "On the test rows" in page and "One more unit of area is associated with" in page


def test_a_flag_with_blanks_is_a_choice_and_a_condition_has_a_picture(page, houses):
    data = houses.with_columns(old=pl.when(pl.col("age") > 9).then(pl.col("age") > 40))
    shown = page(sw.fit('price ~ old + I(town == "west")', data, missing="fill"))
    assert "old false true (blank) town west (any other)" in words(shown) and 'id="picture-fit"' in shown


def test_a_fit_through_the_origin_is_judged_against_the_mean(page):
    x, y = np.random.default_rng(0).normal([[50], [100]], 1, (2, 80))
    fit = sw.fit("y ~ 0 + x", {"x": x, "y": y})
    text = words(page(fit))
    assert fit.r2 > 0.999 and "Do not rely on this fit. It has no intercept" in text
    assert "predicts y worse than its mean does" in text and "share of the variation in y about zero" in text
    assert "about zero" in " ".join(str(fit.ask("importance")).split())
    fit = sw.fit("y ~ 0 + x", rows := {"x": x, "y": y + 2 * x - 100})
    assert f"explains {fit.score(rows).r2:.0%} of the variation in y (80 rows)" in str(fit)
    assert "from zero" not in str(sw.fit("y ~ 0 + C(I(x > 50))", rows))


@pytest.mark.parametrize("terms", ["area + offset(log(area))", "spline(area, 1)"])
def test_no_sentence_reads_a_coefficient_that_is_not_the_effect(page, houses, terms):
    text = words(page(sw.fit(f"price ~ age + {terms}", houses)))
    assert text.count("is associated with") == 1 and "age is associated with" in text


def test_a_level_curve_is_said_to_be_level(page):
    assert "The prediction is 3 throughout." in words(page(sw.fit("y ~ x", {"x": range(9), "y": [3] * 9})))
