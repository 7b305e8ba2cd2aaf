import datetime
import random

import formulaic
import numpy as np
import polars as pl
import pytest
from oracles import close, codes, refuses, same_fit

import slopewise as sw


@pytest.mark.parametrize(
    "formula, terms",
    [
        ("area*age + w", "Intercept area age w area:age"),
        ("(area + age + w)^2 - age:w", "Intercept area age w area:age area:w"),
        ("age:area + area", "Intercept area age:area"),
        ("area + area**2 + I(area^3) - 1", "area area^2 area^3"),
        ("0 + poly(area, 2):heat", "area:heat[gas] area:heat[oil] area^2:heat[gas] area^2:heat[oil]"),
        ("C(town, base='west') + AREA", "Intercept town[east] town[north] AREA"),
        (
            "C(year, base=2012) - 1 + heat",
            "year[2012] year[2010] year[2011] year[2013] year[2014] year[2015] heat[oil]",
        ),
        (". - town - sold - street - year - W", "Intercept area age heat[oil]"),
        ("area^-1 + area^0.5 + log10(area/2)", "Intercept area^-1 area^0.5 log10(area/2)"),
        ("1", "Intercept"),
    ],
)
def test_terms_are_named_and_ordered_as_in_r(houses, formula, terms):
    assert list(sw.fit(f"price ~ {formula}", houses).coef) == terms.split()


@pytest.mark.parametrize(
    "right",
    [
        "town*heat*area",
        "town:heat",
        "0 + town:heat",
        "town + town:heat",
        "area:age + area:town",
        "area:town + age:heat - 1",
        "(town + heat + age)**2",
        "C(year):area + heat",
    ],
)
def test_columns_span_what_formulaics_do(houses, right):
    y, X = (each.to_numpy() for each in formulaic.model_matrix(f"price ~ {right}", houses.to_pandas()))
    fit = sw.fit(f"price ~ {right}", houses)
    close(fit.predict(houses), (X @ np.linalg.lstsq(X, y)[0])[:, 0], 9)
    assert fit.df_resid == len(y) - np.linalg.matrix_rank(X)


def test_every_function_and_operator(houses):
    a, b, y = (houses[name].to_numpy() for name in ("area", "w", "price"))
    wanted = {
        "log(area)": np.log(a),
        "log2(w)": np.log2(b),
        "log1p(w)": np.log1p(b),
        "exp(w)": np.exp(b),
        "sqrt(area)": a**0.5,
        "abs(area - 99)": abs(a - 99),
        "sin(area)": np.sin(a),
        "cos(w)": np.cos(b),
        "I(-w^2 + 2^-w * 3 / area - (1 - w))": -(b**2) + 2**-b * 3 / a - (1 - b),
        "I(w^2^0.5)": b ** (2**0.5),
        "center(log(w))": np.log(b) - np.log(b).mean(),
        "scale(center(area)^2)": (z := (a - a.mean()) ** 2 - a.var()) / z.std(ddof=1),
    }
    for term, column in wanted.items():
        close(sw.fit(f"price ~ {term}", houses).coef, np.polyfit(column, y, 1)[::-1], 9)


def test_levels_follow_a_columns_own_order(houses):
    ordered = houses.cast({"town": pl.Enum(["west", "unused", "east", "north"])})
    for source in (ordered, ordered.to_pandas()):
        assert list(sw.fit("price ~ town", source).coef) == ["Intercept", "town[east]", "town[north]"]


def test_dates_and_times_count_days():
    days, y = np.array([0.0, 1.5, 4.25, 19_000]), [1, 2, 4, 3]
    moments = [datetime.datetime(1970, 1, 1) + datetime.timedelta(day) for day in days]
    for column in (
        moments,
        np.array(moments, "M8[ns]"),
        pl.Series(moments).dt.replace_time_zone("UTC"),
        list(map(str, moments)),
    ):
        same_fit(sw.fit("y ~ t", {"t": column, "y": y}), sw.fit("y ~ t", {"t": days, "y": y}))


def test_long_identifiers_stay_apart(tmp_path):
    (tmp_path / "a.csv").write_text("id,y\n" + "".join(f"{2**60 + i % 2},{i}\n" for i in range(6)))
    assert list(sw.fit("y ~ C(id)", tmp_path / "a.csv").coef) == ["Intercept", f"id[{2**60 + 1}]"]


@pytest.mark.parametrize(
    "formula, words",
    [
        ("price ~ area +", ["\n  price ~ area +\n                ^"]),
        ("price area", ["~"]),
        ("price ~ floor area", ["backticks"]),
        ("price ~ lg(area)", ["'log'"]),
        ("price ~ arae", ["'arae'", "Did you mean 'area'"]),
        ("price ~ area / age", ["I(a / b)"]),
        ("price ~ `area", ["never closed"]),
        ("price ~ log(town)", ["'town'", "text"]),
        ("price ~ log(age)", ["'age' is 0", "row ", "above zero"]),
        ("price ~ I(1 / age)", ["'age' is 0"]),
        ("price ~ C(town, base='wset')", ["Did you mean 'west'"]),
        ("price ~ price", ["both sides"]),
        ("price ~ 0", ["no terms"]),
        ("price ~ __import__('os')", ["no function"]),
        ("price ~ " + "(" * 500 + "area" + ")" * 500, ["nests"]),
        ("price ~ I(" + "+".join(["area"] * 5_000) + ")", ["nests"]),
        ("price ~ " + "area + " * 40_000 + "age", ["limit"]),
        ("price ~ poly(area, 99):poly(age, 99):poly(w, 99)", ["10,000 terms"]),
        ("price ~ C(area):C(w)", ["10,000 columns", "absorb"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_formulas_are_refused(houses, formula, words):
    with refuses(*words):
        sw.fit(formula, houses)


def test_any_formula_gives_a_fit_or_a_refusal(houses):
    pieces = [
        "area",
        "age",
        "town",
        "w",
        "0",
        "1",
        "2",
        "0.5",
        "+",
        "+",
        "+",
        "-",
        ":",
        "*",
        "^",
        "**",
        "/",
        "(",
        ")",
        ")",
        "log(",
        "exp(",
        "I(",
        "C(",
        "poly(",
        "center(",
        "scale(",
        "sqrt(",
        ",",
        ",2)",
        ".",
        "`",
        "'",
        "~",
        "base=",
        "é",
    ]
    chance, fits = random.Random(0), 0
    for _ in range(4_000):
        try:
            fit = sw.fit("price ~ " + " ".join(chance.choices(pieces, k=chance.randint(1, 7))), houses[:40])
        except sw.SlopewiseError:
            continue
        fits += bool(str(fit)) and len(fit.predict(houses[:3])) == 3
    assert fits > 100


def test_a_category_with_one_level_is_not_dropped_silently(houses):
    assert "one_level" in codes(sw.fit("price ~ area + town", houses.filter(town="east")))
