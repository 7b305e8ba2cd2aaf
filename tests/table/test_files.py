"""Files as people save them give the same fit as the clean file, or a message that names the cause."""

import contextlib
import datetime
import gzip
import random
import re
import unicodedata
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlwt
from oracles import close, codes, refuses, same_fit

import slopewise as sw

FORMULA = "price ~ größe + town + day + ok"
_random = np.random.default_rng(0)
CLEAN = pl.DataFrame(
    {
        "price": _random.uniform(-3_000, 90_000, 60).round(2),
        "größe": _random.uniform(1, 9, 60).round(1),
        "town": _random.choice(["Köln", "New York", "Oslo"], 60),
        "day": [
            datetime.date(2023, 1, 1) + datetime.timedelta(int(day)) for day in _random.integers(0, 700, 60)
        ],
        "ok": _random.integers(0, 2, 60),
    }
)
TEXT = CLEAN.write_csv()
HEADER, BODY = TEXT.split("\n", 1)


def respelled(separator=",", quote_style="necessary", **spellings):
    columns = {name: [spellings.get(name, str)(value) for value in CLEAN[name]] for name in CLEAN.columns}
    return pl.DataFrame(columns).write_csv(separator=separator, quote_style=quote_style)


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


TEXTS = {
    "semicolons": respelled(";"),
    "tabs": respelled("\t"),
    "bars": respelled("|"),
    "spaces after commas": TEXT.replace(",", ", "),
    "spaces around quotes": respelled(quote_style="always").replace(",", ", "),
    "aligned": "".join(
        f"{a:>10}  {b:>6}  {c:<10}  {d!s:12}  {e}\n" for a, b, c, d, e in [CLEAN.columns, *CLEAN.rows()]
    ),
    "R's write.table": "".join(f'"{name}" ' for name in CLEAN.columns)
    + "".join(f'\n"{i}" {a} {b} "{c}" {d} {e}' for i, (a, b, c, d, e) in enumerate(CLEAN.rows())),
    "sep line": "sep=;\n" + respelled(";"),
    "all quoted": respelled(quote_style="always"),
    "title": "Sales, by town\n\n" + TEXT,
    "padded title": "Sales,,,,\nYear,2023,,,\n,,,,\n" + TEXT,
    "comments": "# exported 2024-01-01\n# rows: 60\n" + TEXT,
    "group names": "money,size,where,when,state\n" + TEXT,
    "units": f"{HEADER}\nEUR,m2,,date,-\n{BODY}",
    "empty rows": "\n\n" + TEXT.replace("\n", "\n\n,,,,\n  \n", 9) + ",,,,\n\n",
    "empty columns": "".join(f",{line.replace(',', ',,', 1)},\n" for line in TEXT.splitlines()),
    "trailing separator": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "short rows": f"{HEADER},remark\n" + BODY.replace("\n", ",late\n", 3),
    "quoted line breaks": f"{HEADER},remark\n" + BODY.replace("\n", ',"a\n\n""b"",\nc"\n'),
    "inch marks": f"{HEADER},remark\n" + BODY.replace("\n", ',5" nail\n', 4),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "no last line end": TEXT.rstrip(),
    "unused repeated names": f"{HEADER},n,n\n" + BODY.replace("\n", ",1,2\n"),
    "labelled total": TEXT + f"{CLEAN['price'].sum()},{CLEAN['größe'].sum()},Total,,\n",
    "total and source": TEXT + "Total:,300,,,\n\nSource: generated\n",
    "names in capitals": f" {HEADER.upper().replace('SS', 'ß').replace(',', ' , ')}\n{BODY}",
    "decomposed accents": unicodedata.normalize("NFD", TEXT),
    "decimal commas": respelled(";", price=german, größe=german),
    "quoted decimal commas": respelled(price=german, größe=german),
    "thousands": respelled(price="{:,}".format),
    "thin spaces": respelled(";", price=lambda value: german(value).replace(".", "\u202f"), größe=german),
    "apostrophes": respelled(price=lambda value: f"{value:,}".replace(",", "'")),
    "dollars in brackets": respelled(price=lambda value: f"${value:,}" if value > 0 else f"(${-value:,})"),
    "euros": respelled(";", price=lambda value: german(value) + " €", größe=german),
    "unicode minus": respelled(price=lambda value: str(value).replace("-", "−")),
    "percent": respelled(größe="{}%".format),
    "true and false": respelled(ok=lambda value: ["FALSE", "True"][value]),
    **{
        form: respelled(day=lambda day, form=form: day.strftime(form))
        for form in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d %b %Y",
            "%B %d, %Y",
            "%d-%b-%y",
            "%Y-%m-%dT00:00:00Z",
            "%m/%d/%Y 12:00 AM",
            "%Y-%m-%d 02:00+02:00",
        )
    },
}
BYTES = {name: text.encode() for name, text in TEXTS.items()}
BYTES |= {encoding: TEXT.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")}
BYTES["JSON Lines with cr"] = CLEAN.write_ndjson().replace("\n", "\r").encode()
BYTES["gzip"] = gzip.compress(TEXT.encode())


@cache
def clean_fit():
    return sw.fit(FORMULA, CLEAN)


def reads_as_clean(path):
    same_fit(sw.fit(FORMULA, path), want := clean_fit())
    close(want.predict(path), want.predict(CLEAN), 12)
    close(want.augment(path)["upper"], want.augment(CLEAN)["upper"], 12)
    close(want.score(path).mae, want.score(CLEAN).mae, 12)
    assert sw.describe(path).n == 60


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("name", BYTES)
def test_text_files(tmp_path, small_batches, name, chunked):
    (path := tmp_path / "a [1].csv").write_bytes(BYTES[name])
    if chunked:
        small_batches(block=1_400)
        same_fit(sw.fit(FORMULA, path), clean_fit())
    else:
        reads_as_clean(path)


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row, cells in enumerate([CLEAN.columns, *CLEAN.rows()]):
        for column, cell in enumerate(cells):
            sheet.write(
                row + 2,
                column + 1,
                cell,
                xlwt.easyxf(num_format_str="yyyy-mm-dd" if column == 3 else "general"),
            )
    book.save(path)


WRITERS = {
    "a.parquet": CLEAN.write_parquet,
    "a.arrow": CLEAN.write_ipc,
    "a.arrows": CLEAN.write_ipc_stream,
    "a.json": CLEAN.write_json,
    "a.jsonl": CLEAN.write_ndjson,
    "columns.json": lambda path: CLEAN.to_pandas().to_json(path, date_format="iso"),
    "a.xlsx": lambda path: CLEAN.write_excel(path, position="C4"),
    "a.ods": lambda path: CLEAN.to_pandas().to_excel(path, index=False, startrow=2, startcol=1),
    "a.xls": write_xls,
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats(tmp_path, name):
    WRITERS[name](tmp_path / name)
    reads_as_clean(tmp_path / name)


def test_several_files_whose_columns_differ_in_order(tmp_path):
    CLEAN[:20].write_csv(tmp_path / "part1.csv")
    CLEAN[20:45, ::-1].rename({"town": "TOWN"}).write_csv(tmp_path / "part2.csv", separator=";")
    CLEAN[45:].write_parquet(tmp_path / "part3.parquet")
    reads_as_clean(str(tmp_path / "part*"))
    reads_as_clean(sorted(tmp_path.iterdir()))


def test_a_workbook_keeps_every_digit_and_its_sheets(tmp_path):
    x = [1.5e-12, 2.25e-12, 4.125e-12]
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"x": [1, 2, 3], "y": [1, 2, 3]}).to_excel(book, sheet_name="First", index=False)
        pd.DataFrame({"x": [*x, "#N/A"], "y": [1, 2, 4, 5]}).to_excel(book, sheet_name="Tiny", index=False)
    assert "sheet_chosen" in codes(sw.fit("y ~ x", tmp_path / "a.xlsx"))
    for sheet in ("tiny", 2):
        same_fit(
            sw.fit("y ~ x", sw.read(tmp_path / "a.xlsx", sheet=sheet)),
            sw.fit("y ~ x", {"x": x, "y": [1, 2, 4]}),
        )
    with refuses("Did you mean 'Tiny'"):
        sw.read(tmp_path / "a.xlsx", sheet="Tony")


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return tmp_path / "a.csv"

    return save


@pytest.mark.parametrize(
    "text, words, overrides, x",
    [
        ("x;y\n1,200;1\n3,400;2\n5,100;4\n", ["'1,200'", "decimal="], {"decimal": ","}, [1.2, 3.4, 5.1]),
        ("x;y\n1.200;1\n340;2\n5.100;4\n", ["decimal="], {"thousands": "."}, [1200, 340, 5100]),
        (
            "x,y\n01/02/1970,1\n01/03/1970,2\n02/03/1970,4\n",
            ["day or the month", "date_format"],
            {"date_format": "%m/%d/%Y"},
            [1, 2, 33],
        ),
        (
            "x,y\n1,1\n2,2\nabsent,9\n3,4\n",
            ["'absent'", "line 4", "blanks"],
            {"blanks": ["absent"]},
            [1, 2, 3],
        ),
        ("x,y\n1,1\n2,2\n3,4\n4,3\n10,10\n", ["line 6", "skip_footer"], {"skip_footer": 1}, [1, 2, 3, 4]),
        ("x,y\n1,1\n2,2\n3,4\n4,3\n10,10\n", ["skip_footer=0"], {"skip_footer": 0}, [1, 2, 3, 4, 10]),
        ("x:y\n1:1\n2:2\n3:4\n", ["separator"], {"separator": ":"}, [1, 2, 3]),
        ("x,y\nfoo,bar\n1,1\n2,2\n3,4\n", ["header_row"], {"header_row": 1}, [1, 2, 3]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(saved, text, words, overrides, x):
    with refuses(*words):
        sw.fit("y ~ x", saved(text))
    same_fit(
        sw.fit("y ~ x", sw.read(saved(text), **overrides)),
        sw.fit("y ~ x", {"x": x, "y": [1, 2, 4, 3, 10][: len(x)]}),
    )


@pytest.mark.parametrize(
    "text, words",
    [
        ("y,x,z\n1,2,3\n2,1,234,5\n3,4,5\n4,4,4\n", ["Line 3", "4 values"]),
        ("y,x\n1,$2\n2,€3\n3,$4\n", ["mixes"]),
        ("y,x\n1,2%\n2,0.3\n3,4%\n", ["% sign"]),
        ("y,x\n1,13/01/2020\n2,01/14/2020\n3,02/02/2020\n", ["day first"]),
        ("y,x,x\n1,2,3\n2,3,5\n3,4,4\n", ["'x_1' and 'x_2'"]),
        ('y,x,z\n1,2,a\n2,3,"b\n3,4,c\n', ["Line 3", "never closed"]),
        ('title\n\ny,x,z\n1,2,"a\nb"\n\n2,3,c\n3,inf,d\n', ["line 8"]),
        ("g,x,y\na,1,3\nb,2,5\nSubtotal,3,8\nc,4,4\nd,5,5\n", ["Line 4", "subtotal"]),
        ("y,x\n1,24-01-15\n2,24-01-16\n", ["year first"]),
        ("y\tx\n1\t900\n2\t1.100\n", ["decimal="]),
        ("g,x,y\nm,<0.1,<0.5\nf,1,2\nm,2,3\nf,4,4\n", ["'<0.1'", "line 2"]),
        ("y,x\n", ["No rows"]),
        ("", ["empty"]),
        ("y,x\n1," + "9" * 2**25, ["16 MB"]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_faulty_file_is_refused_at_its_place(saved, text, words):
    with refuses(*words):
        sw.fit("y ~ x", saved(text))


@pytest.mark.parametrize(
    "late, value", [("2.5", 2.5), ("2,5", 2.5), ("1 000", 1000), ("n/a", None), ("#DIV/0!", None), ("−4", -4)]
)
def test_a_type_holds_however_late_it_shows(saved, small_batches, late, value):
    small_batches()
    x, y = [i % 7 for i in range(600)], [i % 11 for i in range(601)]
    text = "x;y\n" + "".join(f"{a};{b}\n" for a, b in zip([*x[:500], late, *x[500:]], y, strict=True))
    same_fit(sw.fit("y ~ x", saved(text)), sw.fit("y ~ x", {"x": [*x[:500], value, *x[500:]], "y": y}))
    with refuses("'oops'", "line 502"):
        sw.fit("y ~ x", saved(text.replace(late, "oops")))


def test_late_words_levels_and_accents(saved, small_batches):
    small_batches()
    g = ["1", "2"] * 200 + ["été", "b"] * 400
    text = "g,y\n" + "".join(f"{level},{i % 5}\n" for i, level in enumerate(g))
    assert list(sw.fit("y ~ g", saved(text, "cp1252")).coef) == ["Intercept", "g[2]", "g[b]", "g[été]"]
    with refuses("'low'", "line 2"):
        sw.fit("y ~ g", saved("g,y\n" + "low,1\n" * 300 + "".join(f"{i},2\n" for i in range(900))))


def test_blanks_in_aligned_text_stay_in_their_columns(saved):
    rows = sw.fit("y ~ a", {"a": [1, 2], "y": [1, 2]}).augment(
        saved("a    b    y\n1    2    3\n4         6\n     8    9\n5    1\n2    2    2\n")
    )
    assert rows.select("a", "b", "y").rows()[1:4] == [(4, None, 6), (None, 8, 9), (5, 1, None)]


def test_na_is_a_level_unless_the_file_quotes_its_text(saved):
    rows = [("EU", 1), ("NA", 2), ("EU", 3), ("NA", 5), ("eu", 4), ("eu", 4)]
    fit = sw.fit("y ~ g", saved("g,y\n" + "".join(f"{g},{y}\n" for g, y in rows)))
    assert fit.n == 6 and codes(fit) == ["blank_as_level", "similar_levels"]
    fit = sw.fit("y ~ g", saved('"g","y"\nNA,7\n' + "".join(f'"{g}",{y}\n' for g, y in rows)))
    assert fit.n == 6 and "g[NA]" in fit.coef


@pytest.mark.parametrize(
    "text",
    [
        "name,x,y/a,1,3/b,2,5/c,3,8/Total,6,16/Prepared by the office",
        "name,x,y/a,1,3/b,2,5/c,3,8/Total,6,16/Average,2,5.3/N = 3",
        "name,x,y/a,1,3/b,2,5/c,3,8//Mean,2,5.3/SD,1,2.5",
        "name,x,y/a,1,3/b,2,5/c,3,8/Source: generated, 2024, table 3, page 4",
        "id,x,y,remark/#1,1,3,/#2,2,5,/#3,3,8,",
        "x,y,remark/1,3,fine/2,5,late/3,8,total failure",
        "name,x,y/Al,1,3/Bo,2,5/Sum-Yee,3,8",
        "Instrument,ABC/Rate,100//x,y/1,3/2,5/3,8",
        "Instrument,ABC/Rate,100/x,y,z/1,3,0/2,5,0/3,8,0",
        "Report/2024-01-31/x,y/1,3/2,5/3,8",
        "x,y/inches,pounds/1,3/2,5/3,8",
        "| x | y |/|---|---|/| 1 | 3 |/| 2 | 5 |/| 3 | 8 |",
        "x    y/---  ---/1    3/2    5/3    8",
        'q,x,y/"1,2",1.000,3/"2,3",2.000,5/"1,3",3.000,8',
        "x;y/1,-;3/2,-;5/3,-;8",
    ],
)
def test_rows_are_neither_lost_nor_gained(saved, text):
    same_fit(
        sw.fit("y ~ x", saved(text.replace("/", "\n"))), sw.fit("y ~ x", {"x": [1, 2, 3], "y": [3, 5, 8]})
    )


@pytest.mark.parametrize(
    "text, x",
    [
        ("x/1 200/2 300/3 400", [1200, 2300, 3400]),
        ("x/1,5/2,5", [1.5, 2.5]),
        ("x/12 €/13 €", [12, 13]),
        ("x/cm/1/2", [1, 2]),
        ("x/$1/ $ -  /$3", [1, 0, 3]),
        ("id,x/1,1/2,2/A3,", [1, 2, np.nan]),
        ("id,x/#1,1/#2,", [1, np.nan]),
        ("rating,x/Good,1/Poor,2/Average,3", [1, 2, 3]),
    ],
)
def test_short_files_of_new_rows(saved, text, x):
    close(sw.fit("y ~ x", {"x": [0, 1], "y": [0, 1]}).predict(saved(text.replace("/", "\n"))), x)


@pytest.mark.parametrize(
    "level, encoding", [("£2", "cp1252"), ("2 €", "cp1252"), ("Zürich", "cp1252"), ("Москва", "cp1251")]
)
def test_a_code_page_is_found_from_few_letters(saved, level, encoding):
    fit = sw.fit("y ~ 0 + g", saved("g,y\n" + f"{level},1\na,2\nb,2\n" * 3, encoding))
    assert f"g[{level}]" in fit.coef and codes(fit)[0] == "encoding"


def test_a_late_thousands_point_is_not_taken_for_a_decimal(saved, small_batches):
    small_batches()
    text = "x;y\n" + "5;1,5\n7;2,5\n" * 300 + "1.200;3,5\n"
    assert sw.describe(saved(text)).columns["max"][0] == 1200


def test_new_rows_whose_text_levels_look_like_numbers(saved, small_batches):
    small_batches()
    fit = sw.fit("y ~ g", {"g": ["1", "a", "b"] * 3, "y": [1, 2, 3] * 3})
    close(fit.augment(saved("g;z\n" + "a;0\n" * 200 + "1;0\n" * 900))["prediction"], [2] * 200 + [1] * 900)


def test_files_share_their_evidence(tmp_path):
    for name, text in {
        "a1": "x;y\n1.100,5;1\n",
        "a2": "x;y\n1.300;2\n",
        "b1": "x,y\n$1,1\n",
        "b2": "x,y\n€2,2\n",
    }.items():
        (tmp_path / name).write_text(text, "utf-8")
    assert sw.describe(tmp_path / "a?").columns.select("min", "max").row(0) == (1100.5, 1300)
    with refuses("mixes"):
        sw.fit("y ~ x", tmp_path / "b?")


def test_no_header_and_years_as_names(saved):
    fit = sw.fit("column_2 ~ column_1", saved("1,2\n2,4\n3,7\n"))
    assert fit.n == 3 and codes(fit) == ["no_header"]
    assert sw.fit("`2020` ~ `2019`", saved("land,2019,2020\na,1,2\nb,2,4\nc,3,7\n")).n == 3


def test_what_was_skipped_is_said_once(saved):
    fit = sw.fit(FORMULA, saved("Sales\n" + TEXTS["decimal commas"] + "Total;1;;;\n"), cov="hc1")
    assert codes(fit) == ["skipped_title", "skipped_total", "reinterpreted"]
    assert not sw.fit(FORMULA, saved(TEXT)).notes


def test_tutorial_files_resaved(reference, saved):
    text = (reference / "tutorial/pizza_3_vars.txt").read_text()
    want = sw.fit("Pizzas ~ .", reference / "tutorial/pizza_3_vars.txt")
    for separator, encoding in [(";", "utf-16"), ("\t", "utf-8-sig"), (" ", "ascii"), (" | ", "cp1252")]:
        same_fit(
            sw.fit("Pizzas ~ .", saved("Our pizzas\r\n\r\n" + re.sub(" +", separator, text), encoding)), want
        )


def test_any_file_gives_a_result_or_a_refusal(tmp_path):
    pieces = [
        b"x",
        b"y",
        b"x,y\n",
        b"1,2\n",
        b"3,5\n",
        b"1",
        b"2.5",
        b",",
        b";",
        b"\t",
        b" ",
        b"\n",
        b"\r",
        b'"',
        b"NA",
        b"Total",
        b"#",
        b"\xe9",
        b"\0",
        b"{",
        b"[",
        b"sep=;\n",
        b"01/02/03",
        b"%",
        b"PK\3\4",
        b"PAR1",
        b"\x1f\x8b",
        b"\xff\xfe",
    ]
    chance, read = random.Random(0), 0
    for _ in range(500):
        (tmp_path / "a").write_bytes(b"".join(chance.choices(pieces, k=chance.randint(0, 14))))
        for call in (sw.describe, lambda path: sw.fit("y ~ x", path)):
            with contextlib.suppress(sw.SlopewiseError):
                read += bool(str(call(tmp_path / "a")))
    assert read > 125
