"""Numbers as people write them: with separators, signs of money, brackets and blanks."""

import re

import polars as pl

ERROR_CELLS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#NV")
# Blanks among numbers, but possibly real among words. Compared in lower case.
BLANK_WORDS = (
    "na",
    "n/a",
    "n.a.",
    "nan",
    "nat",
    "null",
    "none",
    "nil",
    "missing",
    "<na>",
    r"\n",
    *".?-–—",
    "--",
    "..",
)
FLAGS = {"true": 1.0, "false": 0.0}
CURRENCY = r"(?:US|R|[AC])?\$|[€£¥₹₩₽₺₪]|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|INR|kr)\b\.?|zł"
UNIT = f"{CURRENCY}|%"

_LOOKS_NUMERIC = re.compile(
    rf"[-+−(\s]*(?:{CURRENCY})?[-+−(\s]*[.,]?\d(?:[\d.,'’]| (?=\d{{3}}\b))*"
    rf"(?:[eE][-+−]?\d+)?[)\s]*(?:{UNIT})?[-)\s]*|[-+]?inf(?:inity)?",
    re.IGNORECASE,
)


def looks_numeric(cell: str) -> bool:
    return len(cell) < 400 and _LOOKS_NUMERIC.fullmatch(" ".join(cell.split())) is not None


def is_blank_word(cell: str) -> bool:
    return cell.lower() in BLANK_WORDS or cell in ERROR_CELLS


def blank_words(values: pl.Series) -> pl.Series:
    return values.str.to_lowercase().is_in(BLANK_WORDS) | values.is_in(ERROR_CELLS) | (values == "")


def bare(values: pl.Series) -> pl.Series:
    """Without units, and with every kind of negative spelled with a leading hyphen."""
    values = values.str.normalize("NFKC").str.replace(UNIT, "").str.replace_all("[−–]", "-").str.strip_chars()
    values = values.str.replace(r"^-$", "0").str.replace(r"[.,]-+$", "")  # as accountants write $0 and 3.00
    return values.str.replace(r"^\(\s*(.*?)\s*\)$|^(.*\d)-$", "-${1}${2}").str.replace(r"^([-+])\s+", "${1}")


def parsed(values: pl.Series, decimal: str, thousands: str | None = None) -> pl.Series:
    """`bare` values as float64, or null."""
    return numerals(values, decimal, thousands).cast(pl.Float64, strict=False)


def numerals(values: pl.Series, decimal: str, thousands: str | None) -> pl.Series:
    """`bare` values with a decimal point. A thousands mark is dropped only where the groups are right."""
    marks = f"[{re.escape(thousands or (',' if decimal == '.' else '.'))} '’]"
    grouped = rf"^[-+]?[1-9]\d{{0,2}}(?:{marks}\d{{2,3}})*{marks}\d{{3}}(?:{re.escape(decimal)}\d*)?$"
    text = values.str.replace_all(marks, "").zip_with(values.str.contains(grouped).fill_null(False), values)
    return text.str.replace_many([".", ","], ["?", "."]) if decimal == "," else text
