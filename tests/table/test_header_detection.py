"""Which line of a file is its header, if any."""

import pytest

from slopewise.table.text.header import header_of
from slopewise.table.text.layout import find_layout

PAIRS, TRIPLES = "1 2.5/2 3.5/3 5.5", "1980     1.25     3.5/1981     2.25     4.5/1982     3.25     6.5"
CSV = PAIRS.replace(" ", ",")


def found(text):
    layout = find_layout(text.replace("/", "\n").split("\n"))
    return list(header_of(layout).fields) if layout.header else None, len(layout.body)


@pytest.mark.parametrize(
    "text, names",
    [
        (f"x,y/{CSV}", "x y"),
        (f"Sales//x,y/cm,kg/{CSV}", "x y"),
        (f"# made, today/x,y/# a remark/{CSV}", "x y"),
        (f"# x,y/{CSV}", "x y"),
        (f"# x,y/# exported today/{CSV}", "x y"),
        (f"# A record/# x y/{PAIRS}", "x y"),
        (f"% x y/% ---/{PAIRS}", "x y"),
        (f"#x y/{PAIRS}", "#x y"),
        (f"#,y/{CSV}", "# y"),
        (f"#   y/{PAIRS}", "# y"),
        (f"# Year   mean     unc/{TRIPLES}", "Year mean unc"),
        ("# a long preamble/" * 400 + f"x,y/{CSV}", "x y"),
        ("id,y/#1,2/#2,3/#3,5", "id y"),
        ("male,y/male,2/female,3/male,5", "male y"),
        ("colour,size/red,big/blue,big/red,small", "colour size"),
    ],
)
def test_a_header_is_found(text, names):
    assert found(text) == (names.split(), 3)


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        f"# Unit: cm/{PAIRS}",
        f"# Monthly rainfall/{PAIRS}",
        f"# x y/# as measured at noon/{PAIRS}",
        f"# Station A, daily means/{CSV}",
        f"# Source: survey, 2020/{CSV}",
        f"% Made up/{CSV}",
        f"# 0,1.5/{CSV}",
        f"# Rain in spring/{TRIPLES}",
        f"#        date average of/{TRIPLES}",
        "#1,2/#2,3/#3,5",
        "red,big/blue,big/red,small",
        "yes/no/yes",
        "a,low,1/a,2,2/a,3,4",
    ],
)
def test_prose_and_rows_of_data_are_no_header(text):
    assert found(text) == (None, 3)
