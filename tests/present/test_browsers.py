"""The report in Chromium and in Firefox: typing, going back, a phone's screen and paper."""

import base64
import datetime
import io
import os
import shutil

import numpy as np
import polars as pl
import pytest
from pdfminer.high_level import extract_pages
from pdfminer.layout import LTChar, LTContainer
from selenium import webdriver
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.wait import WebDriverWait

import slopewise as sw
from slopewise.present.report import pictures

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PROGRAMS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}
LONG = "floor_area_of_the_dwelling_in_square_metres_as_measured_by_the_surveyor"
SET = """
for (const label of document.querySelectorAll("#what-if label")) {
  const field = label.querySelector("input, select");
  field.value = arguments[0][label.querySelector("span").textContent] ?? field.value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}
return ["prediction", "lower", "upper"].map((name) => result.dataset[name]);
"""


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    names, driver = PROGRAMS[request.param]
    program, driver = next(filter(None, map(shutil.which, names)), None), shutil.which(driver)
    if not (program and driver):
        assert not os.environ.get("SLOPEWISE_REQUIRE_BROWSERS"), f"{request.param} or its driver is missing"
        pytest.skip(f"{request.param} or its driver is not on PATH")
    if request.param == "firefox":
        options, start, service = webdriver.FirefoxOptions(), webdriver.Firefox, webdriver.FirefoxService
        options.set_preference("browser.sessionhistory.max_total_viewers", 0)
        flags = ["-headless"]
    else:
        options, start, service = webdriver.ChromeOptions(), webdriver.Chrome, webdriver.ChromeService
        flags = ["--headless", "--disable-gpu", "--disable-features=BackForwardCache", *QUIET]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    options.binary_location = program
    for flag in flags:
        options.add_argument(flag)
    with start(options=options, service=service(driver)) as started:
        yield started


@pytest.fixture
def opened(browser, tmp_path, monkeypatch):
    def show(fit, with_pictures=False):
        if not with_pictures:
            monkeypatch.setattr(pictures, "image_of", lambda *_: pictures.Image("", "", frozenset()))
        fit.report(tmp_path / "report.html")
        browser.get((tmp_path / "report.html").as_uri())
        return browser

    return show


def typing(page, text):
    field = page.execute_script(
        "const field = document.querySelector('input'); field.value = ''; return field"
    )
    field.send_keys(text)
    value, said = page.execute_script("return [result.dataset.prediction, result.textContent]")
    return float(value), said


def prediction(page):
    return float(page.find_element("id", "result").get_attribute("data-prediction"))


@pytest.mark.parametrize(
    "formula, options, interval",
    [
        ("log(price) ~ town * heat * scale(area) + I(sqrt(age) / 2) + day + C(year)", {"cov": "hc3"}, ""),
        ("price ~ poly(year, 4) + area + old", {"weights": "w"}, "mean_"),
        ("price ~ poly(stamp, 3) + poly(time, 2)", {}, ""),
        ("sold ~ log(area) + town", {"family": "logistic"}, "mean_"),
        ("price ~ area + year:age | town:year + old:heat", {}, ""),
        ("price ~ area + age", {"penalty": "lasso"}, ""),
        ('price ~ spline(area, 3) + weekday(day) + month(day) + I(quarter(day) == "Q1"):age', {}, ""),
    ],
)
def test_the_form_predicts_as_augment_does(opened, houses, formula, options, interval):
    houses = houses.with_columns(
        day=pl.date(2020, 1, 1) + pl.duration(days=pl.col("street")),
        time=pl.datetime(2020, 1, 1, 9) + pl.duration(minutes=pl.col("street")),
        stamp=1_700_000_000_000 + 1000 * pl.col("age"),
        old=pl.col("age") > 40,
    )
    row = {"town": "west", "heat": "oil", "area": 77.5, "age": 12, "year": 2013, "stamp": 1_700_000_031_500}
    typed = row | {"day": "2020-01-20", "time": "2020-01-01T09:20:30", "old": "true"}
    row |= {"day": datetime.date(2020, 1, 20), "time": datetime.datetime(2020, 1, 1, 9, 20, 30), "old": True}
    fit = sw.fit(formula, houses, **options)
    want = fit.augment(row).select("prediction", f"{interval}lower", f"{interval}upper").to_numpy()[0]
    assert np.isfinite(want[0])
    np.testing.assert_allclose(np.array(opened(fit).execute_script(SET, typed), float), want, rtol=1e-9)


def test_typing_and_going_back(opened, houses, tmp_path):
    fit = sw.fit("log(price) ~ area + town", houses)
    page = opened(fit)
    for text in ("120,5", "1.200", "1 200", "1.200,5", "1,200.5", "(12)", "１２０", "1e2", "$120", "0,500"):
        assert typing(page, text)[0] == pytest.approx(
            fit.predict(sw.read({"area": [text], "town": ["east"]}))[0]
        )
    for text, why in {"120 m2": "not a number", "0x10": "not a number", "1,200": "1200 or 1.2"}.items():
        value, said = typing(page, text)
        assert np.isnan(value) and f"area: “{text}”" in said and why in said
    low, high = houses["area"].min(), houses["area"].max()
    assert f"area lies outside the data, which run from {low:g} to {high:g}." in typing(page, "500")[1]
    value, said = typing(page, "77")
    assert said.startswith(f"Predicted median of price: {np.exp(value):.4g}") and "outside" not in said
    page.find_element("css selector", "#what-if select").send_keys("w")
    (tmp_path / "elsewhere.html").write_text("elsewhere")
    page.get((tmp_path / "elsewhere.html").as_uri())
    page.back()
    area, town = (each.get_property("value") for each in page.find_elements("css selector", "input, select"))
    assert (area, town) == ("77", "west")
    want = pytest.approx(fit.predict({"area": 77, "town": "west"})[0])
    WebDriverWait(page, 3, 0.05).until(lambda page: prediction(page) == want)


def test_a_spline_is_judged_by_its_end_knots(opened):
    dose, random = np.repeat(2.0 ** np.arange(8), 2), np.random.default_rng(0)
    page = opened(sw.fit("y ~ spline(log(dose), 4)", {"dose": dose, "y": dose**0.5 + random.normal(size=16)}))
    outside = ["outside" in typing(page, text)[1] for text in ("0.9", "1", "3", "11", "40", "128", "129")]
    assert outside == [True, False, False, False, False, False, True]


def test_names_and_levels_stay_text(opened, houses):
    trap = "</script><img src=x onerror=document.title=1>{{7*7}}"
    data = houses.rename({"area": trap}).with_columns(pl.col("town") + trap)
    page = opened(sw.fit(f"price ~ `{trap}` + town", data))
    assert page.title == "What goes with price" and not page.find_elements("css selector", "img[src=x]")
    assert page.find_element("css selector", "#what-if span").text == trap and np.isfinite(prediction(page))


def letters(item):
    if isinstance(item, LTChar):
        yield item
    for each in item if isinstance(item, LTContainer) else ():
        yield from letters(each)


def test_long_names_fit_a4_and_a_phone(opened, houses, tmp_path):
    data = houses.rename({"area": LONG}).with_columns(pl.col("price") * 1e-7)
    fit = sw.fit(f"price ~ {LONG} * heat", data)
    page, paper = opened(fit, with_pictures=True), PrintOptions()
    paper.page_width, paper.page_height = 21.0, 29.7
    sheets = list(extract_pages(io.BytesIO(base64.b64decode(page.print_page(paper)))))
    printed = [each for sheet in sheets for each in letters(sheet) if each.get_text().strip()]
    assert min(each.size for each in printed) > 8 and max(each.x1 for each in printed) < sheets[0].width - 25
    assert f"{fit.upper[LONG]:.4g}" in "".join(each.get_text() for each in printed)

    # No desktop window is as narrow as a phone, but a frame is.
    (tmp_path / "phone.html").write_text('<iframe src="report.html" width="390" height="800"></iframe>')
    page.get((tmp_path / "phone.html").as_uri())
    page.switch_to.frame(0)
    spilling = """return [...document.querySelectorAll("main *")].filter((each) =>
        each.getBoundingClientRect().right > 390
        || each.matches("td, th") && each.scrollWidth > each.clientWidth + 1
    ).map((each) => each.outerHTML)"""
    assert page.execute_script(spilling) == []
    page.switch_to.default_content()
