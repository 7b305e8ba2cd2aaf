"""Parse one chunk of whole records. The reading is Polars'; this only clears its way."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.table.text.lines import ALIGNED, FIELD, QUOTED, SPACES, Row, is_value, rows_of

OVERFLOW, STRUCK = "\0overflow", "\x01\x02"
_TEXT = pl.String()
_TWO_WORDS = re.compile(r"[^\s\d] \S|\d [^\s\d.-]")
Numbers = Mapping[str, tuple[pl.DataType, str | None]]  # the type to try for a field, and its blank word


class Malformed(Exception):
    """A record that cannot be read: its line in the chunk, then the parts of a message."""


@contextmanager
def located(locate: Callable[[int], str], lines_before: Callable[[], int]) -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        raise SlopewiseError(f"{locate(lines_before() + error.args[0])} ", *error.args[1:]) from None


@dataclass(frozen=True, slots=True)
class Chunk:
    index: int
    content: bytes
    last: Row | None = None  # the table's last row, in its last chunk
    cut: int = 0  # how many rows below that were left out


@dataclass(frozen=True, slots=True)
class Dialect:
    separator: str
    width: int
    quotes_text: bool  # then a bare NA is a blank even among words
    starts: tuple[tuple[int, int], ...] = ()  # where each column lies, in aligned text

    @property
    def is_aligned(self) -> bool:
        return self.separator in ALIGNED

    def rows(self, chunk: bytes) -> Iterator[Row]:
        """The records that count as rows: in a single column, an empty line is a blank value."""
        rows = rows_of(chunk.decode(errors="replace").split("\n")[:-1], self.separator, self.width)
        return (row for row in rows if (row.filled or self.width == 1) and row.cells != [STRUCK])

    def parse(self, chunk: bytes, fields: Mapping[str, int], numbers: Numbers) -> tuple[pl.DataFrame, int]:
        """The fields as text, or as numbers if they are in `numbers` and clean.

        Also gives how many empty rows were left out.
        """
        readable, separator = (self._tabbed(chunk), "\t") if self.is_aligned else (chunk, self.separator)
        if self.quotes_text and b"NA" in readable:
            between = re.escape(separator.encode())
            readable = re.sub(rb'("[^"]*")|(?<![^%b\n])NA(?![^%b\n])' % (between, between), rb"\1", readable)
        try:
            frame = self._read(readable, separator, fields, numbers)
        except pl.exceptions.PolarsError:
            frame = self._read(readable, separator, fields, {})
        overflow = frame.drop_in_place(OVERFLOW)
        if overflow.null_count() < len(overflow) and (overflow.str.strip_chars() != "").any():
            long = next((row for row in self.rows(chunk) if any(row.cells[self.width :])), Row(1, 1, []))
            raise Malformed(
                long.line,
                f"has {len(long.cells)} values where the header has {self.width}. "
                "Put quotes around a value that holds the separator, or give ",
                Advice("separator"),
                " or ",
                Advice("header_row"),
                ".",
            )
        columns = map(frame.to_series, range(frame.width))
        is_full = any(column.dtype != pl.String and not column.has_nulls() for column in columns)
        if self.width == 1 or is_full or not _empty_rows(frame).any():
            return frame, 0
        empty = _empty_rows(self._read(readable, separator, {str(at): at for at in range(self.width)}, {}))
        return frame.filter(~empty), int(empty.sum())

    def _read(
        self, chunk: bytes, separator: str, fields: Mapping[str, int], numbers: Numbers
    ) -> pl.DataFrame:
        if chunk.startswith((b"x^", b"x\x01", b"x\xda")):  # Polars would take it for zlib's signature
            chunk = struck_out(b"\n" + chunk, [1])
        # A field past the last catches long rows, which Polars overlooks when it reads only some columns.
        typed = {fields[name]: dtype for name, (dtype, _) in numbers.items()}
        schema = {str(field): typed.get(field, _TEXT) for field in range(self.width + 1)}
        blanks = {str(fields[name]): word for name, (_, word) in numbers.items() if word}
        frame = pl.scan_csv(
            chunk,
            has_header=False,
            separator=separator,
            quote_char='"' if b'"' in chunk else None,  # looking for quotes costs a tenth of the time
            comment_prefix=STRUCK if chunk.endswith(STRUCK.encode() + b"\n") else None,
            schema=schema,
            null_values=blanks or None,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
        places = [*fields.values(), self.width]
        read = (frame if places == list(range(self.width + 1)) else frame.select(pl.nth(places))).collect()
        read.columns = [*fields, OVERFLOW]
        return read

    def records(self, chunk: bytes) -> pl.DataFrame:
        """The `text` of each record that is not empty, and its first `line`."""
        text, lines = pl.col("text"), pl.Series("text", chunk.decode().split("\n")[:-1], pl.String)
        records = lines.to_frame().with_row_index("line", 1)
        if b'"' in chunk and not self.is_aligned:
            begins = text.str.count_matches('"', literal=True).cum_sum().shift(fill_value=0) % 2 == 0
            first = pl.when(begins).then("line").forward_fill()
            records = records.group_by(first, maintain_order=True).agg(text.str.join("\n"))
        return records.filter(~text.str.contains(rf'^([\s{pl.escape_regex(self.separator)}]|"\s*")*$'))

    def _tabbed(self, chunk: bytes) -> bytes:
        is_simple, lines = self.separator == SPACES and b'"' not in chunk, []
        may_join = bool(self.starts) and chunk.lower() != chunk.upper()
        for number, line in enumerate(chunk.split(b"\n")[:-1], 1):
            cells = line.split() if is_simple else []
            if len(cells) != self.width or (may_join and b"   " in line and _TWO_WORDS.search(line.decode())):
                cells = [_strict(cell).encode() for cell in self._placed(line.decode(), number)]
            lines.append(b"\t".join(cells))
        return b"\n".join([*lines, b""])

    def fitted(self, row: Row) -> list[str]:
        """One cell for each column. In aligned text, a label of more or fewer words is at the left."""
        gap = [""] * self.width
        return (gap + row.cells)[-self.width :] if self.is_aligned else (row.cells + gap)[: self.width]

    def _placed(self, line: str, number: int) -> list[str]:
        """In aligned text a blank is only a gap, so each word goes to the column that it stands in."""
        fields = [line] if line == STRUCK else FIELD[self.separator].findall(line)
        is_full = len(fields) == self.width
        if not self.starts or line == STRUCK or (is_full and (self.separator != SPACES or "  " not in line)):
            return fields
        cells, last = [""] * self.width, -2
        for field in FIELD[self.separator if fields[self.width :] else SPACES].finditer(line):
            column = column_of(field, self.starts)
            are_values = is_value(cells[column]) and is_value(field[0])
            if cells[column] and (field.start() > last + 1 or are_values):
                if len(fields) >= self.width:
                    return fields
                raise Malformed(
                    number, "is short, and it is not clear which value is missing. Write NA for a blank."
                )
            cells[column], last = f"{cells[column]} {field[0]}".lstrip(), field.end()
        return cells


def columns_in(lines: Sequence[str], separator: str, width: int) -> tuple[tuple[int, int], ...]:
    """Where each column of aligned text lies across the line, if the full rows keep to their columns."""
    full = [line for line in lines if len(FIELD[separator].findall(line)) == width]
    sure = full[:1] + [line for line in full[1:] if not _TWO_WORDS.search(line)]
    for rows in (sure if 2 * len(sure) > len(full) else full, full):
        spans = zip(
            *([field.span() for field in FIELD[separator].finditer(line)] for line in rows), strict=True
        )
        columns = tuple((min(each)[0], max(end for _, end in each)) for each in spans)
        if all(left[1] < right[0] for left, right in pairwise(columns)):
            return columns
    return ()


def column_of(word: re.Match[str], columns: Sequence[tuple[int, int]]) -> int:
    overlaps = [min(end, word.end()) - max(start, word.start()) for start, end in columns]
    return overlaps.index(max(overlaps))


def struck_out(chunk: bytes, numbers: Iterable[int]) -> bytes:
    """With some lines made comments, so that the others keep their numbers. A last one marks the chunk."""
    lines = chunk.split(b"\n")
    for number in (*numbers, len(lines)):
        lines[number - 1] = STRUCK.encode()
    return b"\n".join([*lines, b""])


def _strict(cell: str) -> str:
    return cell if '"' not in cell or re.fullmatch(QUOTED, cell) else '"' + cell.replace('"', '""') + '"'


def _empty_rows(frame: pl.DataFrame) -> Array:
    empty = np.ones(frame.height, bool)
    for column in map(frame.to_series, range(frame.width)):
        is_text = column.dtype == pl.String
        empty &= (column.str.strip_chars() == "" if is_text else column.is_null()).fill_null(True).to_numpy()
        if not empty.any():
            break
    return empty
