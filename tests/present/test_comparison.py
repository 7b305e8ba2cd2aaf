import openpyxl
import polars as pl
import pytest

import slopewise as sw
from slopewise.present.text.latex import escaped


def rows_of(comparison):
    lines = [line[2:-2].split(" | ") for line in comparison.to_markdown().splitlines() if line[:1] == "|"]
    return [[cell.replace("\\", "") for cell in line] for line in lines[:1] + lines[2:]]


def stated(comparison):
    return {title: cells for title, *cells in rows_of(comparison)}


@pytest.fixture
def pair(houses):
    return sw.fit("price ~ area + town + w", houses), sw.fit(
        "price ~ area + age | town", houses, cluster="street"
    )


def test_names_keep_digits_and_stars(pair):
    comparison = sw.compare(*pair, names=["Plain", "Within"], keep=["town", "area"], digits=2, stars=True)
    head, *rows = rows_of(comparison)
    assert head == ["", "Plain", "Within"]
    assert [row[0] for row in rows[:6:2]] == ["town[north]", "town[west]", "area"]
    assert pair[0].p["town[north]"] > 0.05 and rows[0][1:] == [f"{pair[0].coef['town[north]']:.2f}", ""]
    assert rows[4][1:] == [f"{each.coef['area']:.2f}***" for each in pair]
    assert rows[5][1:] == [f"({each.se['area']:.2f})" for each in pair]
    for said in ("*** p < 0.001", "Not shown: 3 other terms", "no test of Within against Plain"):
        assert said in comparison.to_text()


def test_digits_never_show_an_effect_as_zero():
    fit = sw.fit("y ~ x", {"x": [0, 1e6, 2e6], "y": [0, 12, 24]})
    assert stated(sw.compare(fit, fit, digits=2))["x"] == ["1.2e-05"] * 2


def test_every_format_states_errors_effects_and_n(pair, tmp_path):
    comparison = sw.compare(*pair, keep="area")
    comparison.write(tmp_path / "t.csv"), sw.write(comparison, tmp_path / "t.xlsx")
    cells = list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)
    texts = [getattr(comparison, f"to_{form}")() for form in ("text", "markdown", "html", "latex")]
    for text in (*texts, (tmp_path / "t.csv").read_text(), str(cells)):
        assert all(each in text for each in ("classical", "clustered by street", "town absorbed", "240"))
    assert cells[1][1:] == pytest.approx([each.coef["area"] for each in pair], rel=1e-15)
    assert ("rows (n)", 240, 240) in cells
    assert comparison.table().select("errors", "absorbed").row(1) == ("clustered by street", "town")


def test_unlike_models(houses):
    with pytest.warns(sw.SlopewiseWarning, match="different responses"):
        table = stated(
            sw.compare(
                sw.fit("price ~ age | area ~ w", houses, cov="hc1"),
                sw.fit("price ~ age + area", houses[40:], penalty="lasso", alpha=2),
                sw.fit("sold ~ area", houses, family="logistic", cov="hac", lags=3),
                sw.fit("price ~ area + I(2 * area)", houses, loss="quantile", quantile=0.9),
                stars=True,
            )
        )
    assert table["standard errors"] == ["robust (HC1)", "none", "HAC, 3 lags", "Powell's sandwich"]
    assert table["method"][:3] == ["two-stage least squares", "lasso", "logistic regression"]
    assert table["rows (n)"] == ["240", "200", "240", "240"] and table["absorbed effects"] == ["none"] * 4
    assert "odds" in table["response"][2] and table["response"][3] == "90th percentile of price"
    assert table["instruments"] == ["w", "", "", ""] and table["first-stage F of area"][0]
    assert table["2 * area"][3] == "aliased" and "*" not in table["area"][1]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"names": "ab"}, "each of the 2 models"),
        ({"names": ["a", "a"]}, "different name"),
        ({"names": [1, 2]}, "list of names"),
        ({"keep": ["aera"]}, "Did you mean 'area'"),
        ({"digits": -1}, "digits"),
        ({"digits": 99}, "at most 15"),
        ({"stars": "no"}, "True or False"),
    ],
)
def test_bad_options(pair, options, message):
    with pytest.raises(sw.SlopewiseError, match=message):
        sw.compare(*pair, **options)


def test_latex_needs_no_package():
    assert escaped("χ² × -1.5e-05") == r"$\chi$$^2$ $\times$ $-$1.5e-05"
    assert escaped("*a--b_%") == r"{*}a-{}-b\_\%"


def test_on_the_command_line(cli, houses_csv):
    formulas = ["price ~ area", "price ~ area + spline(age, 2)"]
    wanted = {"names": ["A", "B"], "keep": ["spline(age, 2)", "area"], "digits": 1, "stars": True}
    flags = [
        "--digits",
        1,
        "--stars",
        "--output",
        "t.parquet",
        "--keep",
        "spline(age, 2),area",
        "--names",
        "A",
        "B",
    ]
    status, out, _ = cli("compare", houses_csv, *flags, *formulas)
    assert (status, out) == (0, f"{sw.compare(*sw.fit_many(formulas, houses_csv), **wanted)}\n")
    assert pl.read_parquet("t.parquet").columns == ["term", "A", "B"]
    assert "it is an input" in cli("compare", houses_csv, *formulas, "--output", houses_csv)[2]


def test_names_are_neither_patterns_nor_markup(houses, tmp_path):
    fits = [sw.fit(f"price ~ {terms}", houses) for terms in ("area", "area + age")]
    sw.compare(*fits, names=["^a$", "*"]).write(tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text("utf-8").startswith("term,^a$,*\nIntercept,")
    for name, opening in (("# of sales", r"\# of sales"), ("1. plain", r"1\. plain")):
        assert sw.compare(*fits, names=[name, "b"]).to_markdown().splitlines()[-1].startswith(opening)


@pytest.mark.parametrize("suffix, form", [("tex", "latex"), ("md", "markdown"), ("html", "html")])
def test_it_is_saved_as_marked_up_text(cli, houses_csv, tmp_path, suffix, form):
    words = ("compare", houses_csv, "price ~ area", "price ~ area + town", "--to", form)
    status, out, _ = cli(*words, "--output", f"models.{suffix}")
    assert status == 0 and (tmp_path / f"models.{suffix}").read_text("utf-8").endswith(out)


def test_it_states_the_rows_excluded(houses):
    fits = [sw.fit("price ~ area", houses, exclude=rows) for rows in (None, [3, 17])]
    assert "| rows excluded |  | 2 |" in sw.compare(*fits).to_markdown()
    assert "excluded" not in sw.compare(fits[0], fits[0]).to_text()
