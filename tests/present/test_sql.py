"""Exported SQL against `predict`, in SQLite, DuckDB, and PostgreSQL and MariaDB servers."""

import datetime
from contextlib import ExitStack
from functools import cache
from typing import get_args

import numpy as np
import polars as pl
import pytest
import sqlglot
from databases import CONNECTIONS, ERRORS, Database
from kinds_of_fit import KINDS

import slopewise as sw
from slopewise.options import SqlDialect

NAME = 'a "b" `c` [d] {0}; --'
LABELS = [
    "it's",
    'say "hi"',
    "back\\slash",
    "ends\\",
    "\\'); DROP TABLE t; --",
    "{0}%s",
    "Zürich",
    "東京",
    "a\nb",
]
TERMS = [
    (f"y ~ {sw.quote_name(NAME)} * label * heat + I(age / street)", {}),
    (
        "y ~ log(w) + log2(x) + log10(street) + log1p(age) + exp(w) "
        "+ sqrt(x) + abs(age - 9) + sin(w) + cos(w)",
        {},
    ),
    ("y ~ scale(x) + center(age)^2 + w^-1 + x^0.5 + I(-w^3) + C(year) + C(I(abs(w - w)))", {}),
    ("y ~ spline(x, 3) * heat + spline(log(w), knots=[0.5]) + cycle(age, 7.3, 2)", {}),
    (
        'y ~ I(heat == "gas" & x > 99) + I(!big | label != "ends\\") + I(age > 9):w + I(day >= "2000-02-01")',
        {},
    ),
    ("y ~ day + moment + big + offset(age / street)", {}),
    ("y ~ month(moment) + weekday(day) + hour(moment) + year(moment) + quarter(day) + C(big)", {}),
    ("y ~ C(day) + x", {}),
    ("y ~ spline(moment, 2) + cycle(day, 7)", {}),
    ("y ~ x + twice + label:heat", {}),
    ("y ~ x + age + label + w", {"penalty": "lasso", "alpha": 10}),
    ("big ~ age + label", {"family": "logistic"}),
    ("age ~ x + heat + offset(log(w))", {"family": "poisson"}),
    ("y ~ x + twice | label + year", {}),
    ("y ~ x | label:big + day", {}),
    ("y ~ poly(year, 4) + poly(clock, 3) * heat", {}),
    ("y ~ clock + cycle(clock, 7.3)", {}),
    ('y ~ x + label + C(year) + big + day + weekday(day) + I(heat == "gas")', {"missing": "fill"}),
    (
        "y ~ spline(x, 3):spline(w, 2) + spline(x, 3):heat + spline(twice, 3) + spline(x, 3)",
        {},
    ),
    ("y ~ spline(x, 3) + I(!(age - 9) | !(street > 3 & sqrt(x) > 11))", {"missing": "fill"}),
]
ODD_CELLS = [("label", "new"), ("x", -1.0), ("w", 0.0), ("street", 0), ("twice", 1.0), ("heat", " GAS ")]
ODD_CELLS += [(name, None) for name in ("label", "x", "day", "big", "year")] + [
    ("heat", ""),
    ("heat", "coal"),
]


@pytest.fixture(scope="module")
def opened():
    with ExitStack() as stack:
        yield cache(lambda name: Database(name, stack.enter_context(CONNECTIONS[name]())))


@pytest.fixture(params=CONNECTIONS)
def database(request, opened):
    return opened(request.param)


def dialects_of(database):
    return [database.dialect] if database.dialect == "mysql" else [database.dialect, None]


def agree(database, fit, rows, expected=None):
    expected = fit.predict(rows) if expected is None else expected
    for dialect in dialects_of(database):
        np.testing.assert_allclose(
            database.select(fit.to_sql(dialect)), expected, 1e-10, 1e-300, err_msg=dialect or ""
        )


def generated(count=150):
    random = np.random.default_rng(0)
    x, age, street = random.uniform(40, 200, count).round(1), *random.integers(1, 30, (2, count))
    rows = pl.DataFrame({"y": 100 + 2 * x + random.normal(0, 12, count), "x": x, NAME: x, "twice": 2 * x})
    return rows.with_columns(
        age=age,
        street=street,
        big=x > 99,
        w=random.uniform(0.5, 3, count).round(2),
        label=random.choice(LABELS, count),
        heat=random.choice(["gas", "oil"], count),
        year=random.integers(2010, 2018, count),
        clock=random.integers(0, 60_000, count) + 1_800_000_000_000,
        day=np.datetime64("1999-12-01") + 3 * street,
        moment=np.datetime64("1968-02-28", "us") + random.integers(0, 10**14, count),
    )


@cache
def fit_of_terms(at):
    (formula, options), rows = TERMS[at], generated()
    odd = rows.clone()
    for row, (name, value) in enumerate(ODD_CELLS):
        odd[row, name] = value
    return sw.fit(formula, odd[6:11].vstack(rows) if "missing" in options else rows, **options), odd[:40]


@cache
def fits_of_every_kind():
    """Less those that differ only in their errors, or in how the coefficients were found."""
    kinds = [each for each in KINDS if each.options.keys().isdisjoint({"cov", "cluster", "method"})]
    kinds = [each for each in kinds if not each.follows_row_order]
    kinds += [each for each in KINDS if "instruments" in each.options][-1:]
    return [(kind.fit(rows), rows[:20]) for kind in kinds for rows in [kind.rows()]]


@pytest.mark.parametrize("at", range(len(TERMS)), ids=[formula[:30] for formula, _ in TERMS])
def test_every_kind_of_term(database, at):
    fit, rows = fit_of_terms(at)
    assert np.isfinite(fit.predict(rows)).sum() > 25
    agree(database.load(rows), fit, rows)


def test_every_kind_of_fit(database):
    for fit, rows in fits_of_every_kind():
        agree(database.load(rows), fit, rows)


@pytest.mark.parametrize("dialect", sorted(set(get_args(SqlDialect)) - set(CONNECTIONS)))
def test_the_other_dialects_parse_with_their_names_and_labels(dialect):
    for at in (0, 1, 5, 11):
        fit = fit_of_terms(at)[0]
        tree = sqlglot.parse_one(f"SELECT {fit.to_sql(dialect)} FROM t", dialect)
        assert {each.name for each in tree.find_all(sqlglot.exp.Column)} == set(fit.predictors)
        texts = {each.name.lower() for each in tree.find_all(sqlglot.exp.Literal, sqlglot.exp.National)}
        assert at or texts >= set(map(str.lower, LABELS))


@pytest.mark.parametrize("database", ["mysql"], indirect=True)
@pytest.mark.parametrize(
    "terms", ["x", "heat", "big", "day", "hour(day)", "C(year)", 'I(heat == "gas")', "C(clock)"]
)
def test_mysql_refuses_the_default(database, terms):
    rows = generated(20)
    with pytest.raises(ERRORS, match="syntax"):
        database.load(rows).select(sw.fit(f"y ~ {terms}", rows).to_sql())


@pytest.mark.parametrize("database", ["sqlite", "mysql"], indirect=True)
def test_a_word_among_numbers_is_no_zero(database):
    fitted = {"x": [0, 1, 2, None] * 3, "y": [1, 3, 5, 9] * 3}
    rows = pl.DataFrame({"x": ["2", " 1.0 ", "0e0", "", "NA", "-", None, "2 m", "1,5", "1-2"]})
    database.load(rows)
    for formula in ("y ~ x", "y ~ C(x)"):
        agree(database, sw.fit(formula, fitted), rows, [5, 3, 1] + [np.nan] * 7)
        agree(database, sw.fit(formula, fitted, missing="fill"), rows, [5, 3, 1] + [9] * 4 + [np.nan] * 3)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.parametrize("terms", ["x", "heat", "big", "day", 'I(heat == "gas")'])
def test_sqlite_gives_no_number_for_an_absent_column(database, terms):
    fit = sw.fit(f"y ~ {terms}", generated(20), missing="fill")
    assert np.isnan(database.load(pl.DataFrame({"other": [1]})).select(fit.to_sql())).all()
    with pytest.raises(ERRORS, match="no such column"):
        database.select(fit.to_sql("sqlite"))


def test_no_collation_merges_levels(database):
    fitted = {"g": ["a", "A", "é", "e", "North"] * 2, "y": [1, 2, 3, 4, 5] * 2}
    rows = pl.DataFrame({"g": ["a", "A ", "é", "NORTH", "E", "É", "Nörth"]})
    collation = {"mysql": "utf8mb4_general_ci", "postgres": "loose", "duckdb": "NOCASE.NOACCENT"}
    if database.dialect == "postgres":
        database.cursor.execute(
            "CREATE COLLATION loose (provider=icu, locale='und-u-ks-level1', deterministic=false)"
        )
    database.load(rows, g=f"VARCHAR(9) COLLATE {collation.get(database.dialect, 'NOCASE')}")
    for fit in (sw.fit("y ~ g", fitted), sw.fit('y ~ I(g == "a")', fitted)):
        if database.dialect in ("postgres", "duckdb"):
            np.testing.assert_allclose(database.select(fit.to_sql(database.dialect)), fit.predict(rows))
            with pytest.raises(ERRORS, match="export with a dialect"):
                database.select(fit.to_sql())
        else:
            agree(database, fit, rows)


@pytest.mark.parametrize(
    "database, setting, undoing",
    [
        ("mysql", "sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'", "sql_mode = DEFAULT"),
        ("postgres", "standard_conforming_strings = off", "standard_conforming_strings = on"),
    ],
    indirect=["database"],
)
def test_labels_under_the_other_rule_for_backslashes(database, setting, undoing):
    fit, rows = fit_of_terms(11)
    database.load(rows).cursor.execute(f"SET {setting}")
    try:
        agree(database, fit, rows)
    finally:
        database.cursor.execute(f"SET {undoing}")


def test_extreme_values_stop_no_query(database):
    fitted, rows = generated(60), pl.DataFrame({"age": [-(2**62), -(10**6), -730, 0, 720, 10**6, 2**62]})
    database.load(rows)
    for fit in (
        sw.fit("I(age + street > 30) ~ age", fitted, family="logistic"),
        sw.fit("age ~ I(age + 1)", fitted, family="poisson"),
        sw.fit("y ~ exp(age) + I(age * age)", fitted),
        sw.fit("y ~ log(age) + sqrt(age) + I(1 / age)", fitted),
    ):
        with np.errstate(over="ignore"):
            agree(database, fit, rows, np.nan_to_num(fit.predict(rows), nan=np.nan, posinf=np.nan))


@pytest.mark.parametrize("database", ["postgres", "duckdb", "sqlite"], indirect=True)
def test_nan_and_infinity(database):
    rows = pl.DataFrame({"x": [1.0, np.nan, np.inf, -np.inf]})
    fitted = {"x": [0, 1, 2, None] * 3, "y": [1, 3, 5, 9] * 3}
    agree(database.load(rows), sw.fit("y ~ x", fitted), rows, [3, np.nan, np.nan, np.nan])
    agree(database, sw.fit("y ~ x", fitted, missing="fill"), rows, [3, 9, np.nan, np.nan])
    levels = sw.fit("y ~ C(x)", {"x": [1, np.inf, -np.inf] * 2, "y": [1, 2, 3] * 2})
    np.testing.assert_allclose(database.select(levels.to_sql(database.dialect)), [1, np.nan, 2, 3])


def test_codes_are_not_quantities(database):
    fit = sw.fit("y ~ C(code)", {"code": ["007", "010"] * 2, "y": [1, 2] * 2})
    for codes, expected in ((["010", "007", "7"], [2, 1, np.nan]), ([10, 7, 1], [2, 1, np.nan])):
        agree(database.load(rows := pl.DataFrame({"code": codes})), fit, rows, expected)


def test_long_identifiers_stay_apart(database):
    rows = pl.DataFrame({"id": [2**60, 2**60 + 1, 2**60 + 10**12] * 2, "y": [1, 2, 4] * 2})
    agree(database.load(rows), sw.fit("y ~ C(id)", rows), rows, rows["y"])
    agree(database, sw.fit("y ~ id", rows), rows)


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/St_Johns"])
def test_zoned_times(database, zone):
    start = datetime.datetime(2024, 3, 9, 12, tzinfo=datetime.UTC)
    times = pl.Series([start + datetime.timedelta(hours=4 * at, seconds=at / 4) for at in range(10)] * 2)
    rows = pl.DataFrame({"d": times.dt.convert_time_zone(zone), "y": np.arange(20.0) % 7 + 1})
    database.load(rows)
    for session, terms in (
        ("Asia/Tokyo", "C(d)"),
        ("America/St_Johns", "d + d^2"),
        (zone, "hour(d) + weekday(d)"),
    ):
        if database.dialect in ("postgres", "duckdb"):
            database.cursor.execute(f"SET TimeZone = '{session}'")
        agree(database, sw.fit(f"y ~ {terms}", rows), rows)


def test_times_as_text(database):
    good = ["2024-03-09", "2024-03-09T10:30", "2024-03-09 10:30:15.5Z", "2024-03-09T10:30:15-0330"]
    bad = ["", "NA", "09/03/2024", "09-03-2024", "2024-03-09 10:30 PM", "0000-00-00", "1710000000"]
    fit, rows = sw.fit("y ~ moment", generated(20)), pl.DataFrame({"moment": good + bad})
    agree(database.load(rows), fit, rows, [*fit.predict({"moment": good}), *[np.nan] * len(bad)])


@pytest.mark.parametrize("database", ["sqlite", "mysql"], indirect=True)
def test_a_wide_model_stays_within_the_depth_allowed(database):
    X = np.random.default_rng(0).normal(size=(3, 1_100))
    fit = sw.fit_xy(X, X[:, 0], penalty="ridge", alpha=1)
    agree(database.load(pl.DataFrame(X, schema=list(fit.coef)[1:])), fit, X)


def test_dialects_on_the_command_line(cli):
    fit = fit_of_terms(0)[0]
    fit.save("m.json")
    assert cli("export", "m.json", "--dialect", "mysql")[:2] == (0, fit.to_sql("mysql") + "\n")
    assert cli("export", "m.json", "--dialect", "oracle")[0] == 2
    with pytest.raises(sw.SlopewiseError, match="Did you mean 'postgres'"):
        fit.to_sql("postgresql")


def test_the_text_grows_no_faster_than_the_formula():
    rows = generated()
    rows[0, "x"] = None

    def size(terms, **options):
        return len(sw.fit(f"y ~ {terms}", rows, **options).to_sql())

    assert size("spline(day, 4)") < 35_000
    assert size("spline(x, 4)", missing="fill") < 12_000
    assert size("spline(moment, 12)") < 3 * size("spline(moment, 4)")
    assert size(f"I({' | '.join(f'age == {each}' for each in range(14))})") < 3_000


def test_days_across_the_centuries(database):
    days = [
        f"{year}-{day}" for year in (1600, 1700, 1900, 2000, 2023, 2100, 2400) for day in ("02-28", "03-01")
    ]
    rows = pl.DataFrame({"day": pl.Series(days).str.to_date(), "y": range(len(days))})
    agree(database.load(rows), sw.fit("y ~ day + I(weekday(day))", rows), rows)


@pytest.mark.parametrize("database", ["postgres", "duckdb"], indirect=True)
@pytest.mark.parametrize(
    "zone, other, as_text",
    [
        ("America/New_York", "America/Bogota", False),
        ("UTC", "Asia/Tokyo", False),
        ("UTC", "Europe/London", True),
    ],
)
def test_calendar_terms_stop_a_session_in_another_zone(database, zone, other, as_text, tmp_path):
    times = pl.datetime_range(
        datetime.date(2024, 3, 1), datetime.date(2024, 4, 9), "30h", eager=True, time_zone="UTC"
    )
    rows = pl.DataFrame({"d": times.dt.convert_time_zone(zone), "y": np.arange(len(times)) % 5})
    fitted = rows.with_columns(pl.col("d").dt.strftime("%FT%TZ")) if as_text else rows
    fit = sw.fit("y ~ I(hour(d))", fitted)
    fit.save(tmp_path / "m.json")
    assert sw.load(tmp_path / "m.json").to_sql() == fit.to_sql()
    database.load(rows).cursor.execute(f"SET TimeZone = '{zone}'")
    agree(database, fit, rows)
    database.cursor.execute(f"SET TimeZone = '{other}'")
    for each, dialect in ((fit, None), (fit.update(fitted), database.dialect)):
        with pytest.raises(ERRORS, match="SET TimeZone to the zone of the fit, which is UTC"):
            database.select(each.to_sql(dialect))
    agree(database.load(local := rows.with_columns(pl.col("d").dt.replace_time_zone(None))), fit, local)
