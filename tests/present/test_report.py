"""The report, in a real browser."""

import datetime
import html
import os
import shlex
import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import slopewise as sw

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a fit's report on a phone's screen, and fails on any script error or request."""
    page, faults = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request))

    def show(fit):
        fit.report(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        return page

    yield show
    page.close()
    assert not faults


@pytest.mark.parametrize(
    "formula, options, interval",
    [
        ("log(price) ~ town * heat * scale(area) + I(sqrt(age) / 2) + day + C(year)", {"cov": "hc3"}, ""),
        ("price ~ poly(year, 3) + area", {"weights": "w"}, "mean_"),
        ("sold ~ log(area) + town", {"family": "logistic"}, "mean_"),
        ("price ~ area", {"absorb": ["town", "year"]}, ""),
        ("price ~ area + age", {"penalty": "lasso"}, ""),
        ("price ~ area", {"loss": "quantile"}, "mean_"),
        ("price ~ area + I(2 * area)", {"method": "gd"}, ""),
        ('price ~ spline(area, 3) + weekday(day) + month(day) + I(quarter(day) == "Q1"):age', {}, ""),
    ],
)
def test_the_form_predicts_as_augment_does(opened, houses, formula, options, interval):
    houses = houses.with_columns(day=pl.date(2020, 1, 1) + pl.duration(days=pl.col("street")))
    row = {
        "town": "west",
        "heat": "oil",
        "area": 77.5,
        "age": 12,
        "day": datetime.date(2020, 1, 20),
        "year": 2013,
    }
    fit = sw.fit(formula, houses, **options)
    page = opened(fit)
    for label in page.locator("#what-if label").all():
        value = str(row[label.locator("span").inner_text()])
        label.locator("select").select_option(value) if label.locator("select").count() else label.locator(
            "input"
        ).fill(value)
    shown = [
        float(page.locator("#result").get_attribute(f"data-{name}"))
        for name in ("prediction", "lower", "upper")
    ]
    want = fit.augment(row).select("prediction", f"{interval}lower", f"{interval}upper").to_numpy()[0]
    np.testing.assert_allclose(shown, want, rtol=1e-6)
    assert page.locator("img").count() >= 2


def test_names_and_levels_stay_text(opened, houses):
    trap = "</script><img src=x onerror=document.title=1>{{7*7}}"
    page = opened(
        sw.fit(f"price ~ `{trap}` + town", houses.rename({"area": trap}).with_columns(pl.col("town") + trap))
    )
    assert page.title() == "What goes with price" and page.locator("img[src=x]").count() == 0
    assert page.locator("#what-if label span").first.inner_text() == trap
    assert page.locator("#prediction").inner_text() != "–"


def test_the_report_is_small_for_many_rows_and_levels(tmp_path):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 400_000))
    sw.fit("y ~ x + C(g)", {"x": x, "y": y, "g": random.integers(0, 400, 400_000)}).report(
        tmp_path / "a.html"
    )
    assert (tmp_path / "a.html").stat().st_size < 2_000_000


def test_the_reports_command_reproduces_it(cli, houses_csv, tmp_path):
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
