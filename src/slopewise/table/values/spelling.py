"""Decide from the evidence how a column of text is spelled, and read it that way."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from slopewise.support.advice import Advice, Message, between
from slopewise.support.arrays import Array
from slopewise.support.phrases import named, quoted
from slopewise.table.batch import ColumnType
from slopewise.table.values import dates, numbers

_ONLY_A_DECIMAL = r"\.([0-9]{1,2}|[0-9]{4,})$"
_WAYS_OF_NUMERALS = {
    "whole": r"^[-+0-9]*$",
    "long": r"^[-+]?(0[0-9]|[0-9]{19,}$)",
    ",": r"^[-+]?([0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})$",
    "three digits ending in 0": r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{2}0$",
}


@dataclass(frozen=True, slots=True)
class Conventions:
    """What the user has said of how values are written."""

    decimal: str | None = None
    thousands: str | None = None
    date_format: str | None = None
    blanks: tuple[str, ...] = ()
    exact_levels: bool = False
    in_file: bool = False  # values in memory were put there by a program, and are taken at their word

    @property
    def merges_words(self) -> bool:
        return self.in_file and not self.exact_levels

    @property
    def mark(self) -> str | None:
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")


@dataclass(frozen=True, slots=True)
class Spelling:
    kind: ColumnType
    form: Literal["whole", "plain", "number", "flag", "day", "month", "iso", "format"] = "plain"
    decimal: str = "."
    unit: str = ""
    doubt: str = ""  # a message: why the column cannot be read as numbers without the user's word
    example: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Evidence:
    """How many values can be read in each way, and one example of some ways."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(self.counts + other.counts, other.examples | self.examples)


def tidied(values: pl.Series, conventions: Conventions) -> pl.Series:
    """Stripped, and null wherever a column of numbers would have a blank."""
    values = values.str.strip_chars()
    blank = numbers.blank_words(values) | values.is_in(conventions.blanks)
    return values.set(blank.fill_null(False), None)


def _evidence_of_numerals(values: pl.Series, lengths: Array) -> list[Evidence]:
    """Of several columns of plain numbers, laid end to end. An early decimal spares a closer look."""
    starts, each = lengths.cumsum() - lengths, np.arange(len(lengths))
    found = [Evidence(Counter({"values": size, "plain": size, ".": size})) for size in lengths.tolist()]

    def fitting(pattern: str, sizes: Array) -> tuple[Array, Array]:
        """The column and the place of each value that fits, among so many at the start of each column."""
        owners = each.repeat(sizes)
        places = np.arange(len(owners)) + (starts - sizes.cumsum() + sizes)[owners]
        fits = (values if len(places) == len(values) else values[places]).str.contains(pattern).to_numpy()
        return owners[fits], places[fits]

    def mark(owners: Array, places: Array) -> Array:
        owners, first = np.unique(owners, return_index=True)
        for at, example in zip(owners.tolist(), values[places[first]].to_list(), strict=True):
            found[at].counts["marked"], found[at].examples["marked"] = 1, example
        return owners

    unsure = lengths.copy()
    unsure[mark(*fitting(_ONLY_A_DECIMAL, np.minimum(lengths, 50)))] = 0
    if unsure.any():
        mark(*fitting(r"\.", unsure))
        for way, pattern in _WAYS_OF_NUMERALS.items():
            counts = np.bincount(fitting(pattern, unsure)[0]).tolist()
            for evidence, count in zip(found, counts, strict=False):
                if count:
                    evidence.counts[way] = count
    return found


def plain_columns(frame: pl.DataFrame, conventions: Conventions) -> dict[str, tuple[Evidence, str | None]]:
    """One look at all columns. For those of plain numbers: the evidence, and the usual word for a blank."""
    if conventions.blanks or conventions.date_format or frame.is_empty():
        return {}
    values, shape = pl.concat(frame.get_columns(), rechunk=True), frame.shape[::-1]
    is_number = ~np.isnan(values.cast(pl.Float64, strict=False).to_numpy()).reshape(shape)
    is_word = values.is_not_null().to_numpy().reshape(shape) & ~is_number
    is_plain, blanks = is_number.any(axis=1), defaultdict[int, Counter[str]](Counter)
    is_word &= is_plain[:, None]
    if is_word.any():
        words = values.filter(is_word.ravel()).to_list()
        for (at, word), times in Counter(zip(is_word.nonzero()[0].tolist(), words, strict=True)).items():
            is_plain[at] &= not word or numbers.is_blank_word(word)
            if word and word.lower() != "nan":  # Polars knows these two
                blanks[at][word] = times
    is_number &= is_plain[:, None]
    found = _evidence_of_numerals(values.filter(is_number.ravel()), is_number.sum(axis=1)[is_plain])
    names = frame.columns
    return {
        names[at]: (evidence, blanks[at].most_common(1)[0][0] if at in blanks else None)
        for at, evidence in zip(is_plain.nonzero()[0].tolist(), found, strict=True)
    }


def evidence_in(values: pl.Series, conventions: Conventions) -> Evidence:
    evidence = Evidence()

    def tally(way: str, fits: pl.Series) -> int:
        if count := int(fits.sum()):
            evidence.counts[way], evidence.examples[way] = count, values[fits.arg_max() or 0]
        return count

    values = values.drop_nulls()
    plain = values.cast(pl.Float64, strict=False)
    if plain.has_nulls() or plain.is_nan().any() or conventions.blanks:
        values = tidied(values, conventions).drop_nulls()
        plain = values.cast(pl.Float64, strict=False)
    evidence.counts["values"] = len(values)
    if conventions.date_format:
        tally("format", dates.with_format(values, conventions.date_format).is_not_null())
    if tally("plain", plain.is_not_null()) == len(values):
        (own,) = _evidence_of_numerals(values, np.array([len(values)]))
        return Evidence(evidence.counts | own.counts, evidence.examples | own.examples)
    tally("flag", values.str.to_lowercase().is_in(list(numbers.FLAGS)))
    if not values.str.contains(r"\d").any():
        return evidence
    distinct = values.unique()
    if 10 * len(distinct) < len(values) and evidence_in(distinct, conventions).counts.keys() == {"values"}:
        return evidence
    bare = numbers.bare(values)
    point, comma = (numbers.parsed(bare, mark, conventions.thousands).is_not_null() for mark in ".,")
    tally(".", point)
    tally(",", comma)
    tally("either", point | comma)
    tally("marked", (point | comma) & bare.str.contains("[.,]"))
    tally("dressed", (point | comma) & plain.is_null())
    tally("zero", plain == 0)
    units = values.filter(point | comma).str.extract(numbers.UNIT, 0).drop_nulls()
    evidence.counts.update({f"unit {unit}": count for unit, count in units.value_counts().iter_rows()})
    if dates.any_look_like_dates(values):
        for way, fits in _ways_of_dates(values):
            tally(way, fits)
    return evidence


def _ways_of_dates(values: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    """Each way of reading dates, or sign of one, with the values that fit it."""
    by_day, by_month = dates.parsed(values, "day"), dates.parsed(values, "month")
    yield "day", by_day.is_not_null()
    yield "month", by_month.is_not_null()
    yield "date", by_day.is_not_null() | by_month.is_not_null()
    yield "swappable", (by_day != by_month).fill_null(False)
    yield "iso", values.str.contains(r"^\d{4}-\d\d-\d\d$")
    yield "short", values.str.contains(r"^\d\d-\d\d-\d\d\b")
    yield "dotted", values.str.contains(r"^\d+\.\d+\.\d+")
    if values.head(1).str.contains(r"^[A-Za-z]+[- ]\d\d$").any():  # Jan-24 may end in a year or a day
        months, ends = values.str.head(3), values.str.tail(2)
        yield "no such day", values.str.contains(r"(?:00|3[2-9]|[4-9]\d)$")
        yield "next day", (months == months.shift()) & (ends != ends.shift())
        yield "next month", months != months.shift()
    if values.head(1).str.contains(r"^\d{4}[-/]\d\d$").any():  # 2011-12 may be a month or a season
        start = values.str.head(4).cast(pl.Int32, strict=False)
        end = values.str.tail(2).cast(pl.Int32, strict=False)
        yield "season", ((start + 1) % 100 == end).fill_null(False)


def decide(evidence: Evidence, conventions: Conventions, usual_mark: Callable[[], str | None]) -> Spelling:
    """`usual_mark` gives the decimal mark that the rest of the table shows, if it shows one."""
    counts = evidence.counts
    total, numeric = counts["values"], max(counts["."], counts[","], counts["either"])
    if total == 0:
        return Spelling("blank")
    if 2 * counts["format"] > total:
        return Spelling("date" if counts["format"] == total else "mixed", "format")
    # Among seasons such as 2011-12 and 2012-13, the first is no month.
    are_seasons = counts["season"] == total > 1
    if 2 * counts["date"] > total and counts["date"] >= numeric and not are_seasons:
        spelling = _date_spelling(evidence)
        return spelling if counts["date"] == total else replace(spelling, kind="mixed")
    if counts["flag"] == total:
        return Spelling("flag", "flag")
    if 2 * numeric > total:
        spelling = _number_spelling(evidence, conventions, usual_mark)
        return spelling if numeric == total else replace(spelling, kind="mixed")
    return Spelling("text")


def mark_shown(evidence: Evidence) -> str | None:
    """The decimal mark, if this column's numbers can be read with one only."""
    point, comma = evidence.counts["."], evidence.counts[","]
    if point == comma or 2 * max(point, comma) <= evidence.counts["values"]:
        return None
    return "," if comma > point else "."


def _number_spelling(
    evidence: Evidence, conventions: Conventions, usual_mark: Callable[[], str | None]
) -> Spelling:
    counts, marked = evidence.counts, evidence.examples.get("marked", "")
    units = sorted(way.removeprefix("unit ") for way in counts if way.startswith("unit ") and counts[way])
    mark, doubt = conventions.mark or mark_shown(evidence), ""
    if mark is None and marked:
        mark = usual_mark() or ("." if units in (["$"], ["£"]) else None)
        looks_grouped = counts["dressed"] or (counts["whole"] and counts["three digits ending in 0"])
        if mark is None and looks_grouped:
            doubt = Message(
                f"in {quoted(marked)} the mark could be a decimal mark or a thousands separator. ",
                _say_which("decimal", ".", ","),
            )
    if len(units) > 1:
        doubt = f"it mixes {named(units)}. Convert its values to one unit"
    elif units == ["%"] and counts["unit %"] + counts["zero"] < max(counts["."], counts[","]):
        doubt = "some of its values have a % sign and some do not. Write them all one way"
    is_plain = not counts["dressed"] and not (mark == "," and marked)
    example = evidence.examples.get("dressed", marked)
    return Spelling("number", "plain" if is_plain else "number", mark or ".", "".join(units), doubt, example)


def _date_spelling(evidence: Evidence) -> Spelling:
    counts = evidence.counts
    example = evidence.examples.get("swappable", evidence.examples["date"])
    if counts["iso"] == counts["date"]:
        return Spelling("date", "iso")
    doubt = ""
    if max(counts["day"], counts["month"]) < counts["date"]:
        doubt = "some of its dates have the day first and some the month. Write them all one way"
    elif counts["next day"] > 2 * counts["next month"] > 0 and not counts["no such day"]:
        doubt = f"{quoted(example)} could end in a year or a day. Write the years in full"
    elif counts["short"] == counts["date"]:
        doubt = f"{quoted(example)} could have the year first or last. " + _say_which(
            "date_format", *dates.formats_like(evidence.examples["short"], "ymd", "dmy", "mdy")
        )
    elif counts["day"] == counts["month"] and counts["swappable"] and counts["dotted"] < counts["date"]:
        doubt = f"{quoted(example)} could have the day or the month first. " + _say_which(
            "date_format", *dates.formats_like(example, "dmy", "mdy")
        )
    # Dates with dots have the day first wherever they are used.
    form: Literal["day", "month"] = "day" if counts["day"] >= counts["month"] else "month"
    return Spelling("date", form, doubt=doubt, example=example if counts["swappable"] else "")


def _say_which(option: str, *values: str) -> Message:
    return "Say which with " + between(" or ", [Advice(option, value) for value in values])


def read_numbers(
    values: pl.Series, spelling: Spelling, conventions: Conventions
) -> tuple[pl.Series, int | None]:
    """The values as float64, and the position of the first that is neither a number nor a blank."""
    if spelling.form == "plain" and not conventions.blanks:
        result = values.cast(pl.Float64, strict=False)
        if result.null_count() == values.null_count():
            return result, None
    values = tidied(values, conventions)
    match spelling.form:
        case "whole":
            result = values.cast(pl.Int64, strict=False).cast(pl.Float64)
        case "plain":
            result = values.cast(pl.Float64, strict=False)
        case "flag":
            result = values.str.to_lowercase().replace_strict(
                numbers.FLAGS, default=None, return_dtype=pl.Float64
            )
        case "iso":
            result = dates.days(values.str.to_date("%Y-%m-%d", strict=False))
            result = result.set((values.str.len_bytes() != 10).fill_null(False), None)
        case "format":
            result = dates.with_format(values, str(conventions.date_format))
        case "day" | "month":
            result = dates.parsed(values, spelling.form)
        case "number":
            result = numbers.parsed(numbers.bare(values), spelling.decimal, conventions.thousands)
            units = values.str.extract(numbers.UNIT, 0)
            foreign = (units != spelling.unit).fill_null(spelling.unit == "%") & (result != 0)
            result = result.set(foreign.fill_null(False), None)
    strays = (result.is_null() & values.is_not_null()).arg_true()
    if spelling.kind == "number":
        result = without_named_blanks(result, conventions)
    return result, int(strays[0]) if len(strays) else None


def zone_in(values: pl.Series, spelling: Spelling | None, conventions: Conventions) -> Array | None:
    """How many days ahead of UTC each date's own clock is, if any has a zone or an offset."""
    if spelling is None or values.dtype != pl.String:
        return dates.ahead_in_zone(values)
    is_offset = spelling.form in ("day", "month") or (
        spelling.form == "format" and "z" in str(conventions.date_format)
    )
    return dates.ahead_as_written(values) if is_offset else None


def without_named_blanks(values: pl.Series, conventions: Conventions) -> pl.Series:
    """A number that is named as a blank is one however it is written: -200 as -200.0 too."""
    if not (conventions.blanks and values.dtype.is_numeric()):
        return values
    codes = pl.Series(conventions.blanks).cast(pl.Float64, strict=False).drop_nulls()
    dtype = values.dtype if values.dtype.is_float() else pl.Float64
    return values.set(values.cast(dtype).is_in(codes.cast(dtype).implode()).fill_null(False), None)


def remark_on(spelling: Spelling) -> str:
    """What reading a column this way reinterprets, if anything."""
    if spelling.form == "flag":
        return "true was read as 1 and false as 0"
    if spelling.form in ("day", "month") and spelling.example:
        return f"dates were read with the {spelling.form} first"
    if spelling.form != "number":
        return ""
    if spelling.unit == "%":
        return "percent signs were dropped, so 5% is 5"
    if spelling.decimal == ",":
        return "numbers were read with a decimal comma"
    value = read_numbers(pl.Series([spelling.example]), spelling, Conventions())[0][0]
    return (
        "separators were dropped" if value is None else f"{quoted(spelling.example)} was read as {value:.15g}"
    )
