"""Parse one chunk of whole records. The reading is Polars'; this only clears its way."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from slopewise.table.text.lines import ALIGNED, SPACES, Row, fields_of, rows_of

OVERFLOW = "\0overflow"
Numbers = Mapping[str, tuple[pl.DataType, str | None]]  # the type to try for a field, and its blank word


class Malformed(Exception):
    """A record that cannot be read, at a line of its chunk."""

    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


@dataclass(frozen=True, slots=True)
class Dialect:
    separator: str
    width: int
    quotes_text: bool  # then a bare NA is a blank even among words
    starts: tuple[tuple[int, int], ...] = ()  # where each column's name lies, in aligned text

    @property
    def is_aligned(self) -> bool:
        return self.separator in ALIGNED

    def rows(self, chunk: bytes) -> Iterator[Row]:
        """The records that count as rows: in a single column, an empty line is a blank value."""
        rows = rows_of(chunk.decode(errors="replace").split("\n")[:-1], self.separator)
        return (row for row in rows if row.filled or self.width == 1)

    def parse(self, chunk: bytes, fields: Mapping[str, int], numbers: Numbers) -> tuple[pl.DataFrame, int]:
        """The fields as text, or as numbers if they are in `numbers` and clean.

        Also gives how many empty rows were left out.
        """
        readable, separator = (self._tabbed(chunk), "\t") if self.is_aligned else (chunk, self.separator)
        if self.quotes_text and b"NA" in readable:
            between = re.escape(separator.encode())
            readable = re.sub(rb'("[^"]*")|(?<![^%b\n])NA(?![^%b\n])' % (between, between), rb"\1", readable)
        if b'"' in readable and re.search(
            rb'(?:^|%b) +"|" +(?:%b|\n)' % ((re.escape(separator.encode()),) * 2), readable[:4096]
        ):
            readable = self._rewritten(readable, separator)
        try:
            frame = self._typed_if_clean(readable, separator, fields, numbers)
        except pl.exceptions.PolarsError:
            readable = self._rewritten(readable, separator)
            frame = self._typed_if_clean(readable, separator, fields, numbers)
        if (frame[OVERFLOW].drop_nulls().str.strip_chars() != "").any():
            long = next((row for row in self.rows(chunk) if any(row.cells[self.width :])), Row(1, 1, []))
            raise Malformed(
                long.line,
                f"has {len(long.cells)} values where the header has {self.width}. "
                "Put quotes around a value that holds the separator, or give separator or header_row",
            )
        frame = frame.drop(OVERFLOW)
        if self.width == 1 or not _may_have_empty_rows(frame):
            return frame, 0
        empty = _empty_rows(
            self._read(readable, separator, {str(field): field for field in range(self.width)}, {})
        )
        return frame.filter(~empty), int(empty.sum())

    def _typed_if_clean(
        self, chunk: bytes, separator: str, fields: Mapping[str, int], numbers: Numbers
    ) -> pl.DataFrame:
        if numbers:
            try:
                return self._read(chunk, separator, fields, numbers)
            except pl.exceptions.PolarsError:
                pass
        return self._read(chunk, separator, fields, {})

    def _read(
        self, chunk: bytes, separator: str, fields: Mapping[str, int], numbers: Numbers
    ) -> pl.DataFrame:
        # A field past the last catches long rows, which Polars overlooks when it reads only some columns.
        typed = {fields[name]: dtype for name, (dtype, _) in numbers.items()}
        schema = {str(field): typed.get(field, pl.String()) for field in range(self.width + 1)}
        blanks = {str(fields[name]): word for name, (_, word) in numbers.items() if word}
        frame = pl.scan_csv(
            chunk,
            has_header=False,
            separator=separator,
            quote_char='"' if b'"' in chunk else None,  # looking for quotes costs a tenth of the time
            schema=schema,
            null_values=blanks or None,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
        read = frame.select([str(field) for field in (*fields.values(), self.width)]).collect()
        read.columns = [*fields, OVERFLOW]
        return read

    def _rewritten(self, chunk: bytes, separator: str) -> bytes:
        """With loose quoting (5" nails, spaces around quotes) made strict."""
        text, out = chunk.decode(errors="replace"), io.StringIO()
        reader = csv.reader(io.StringIO(text + "end\n"), delimiter=separator, skipinitialspace=True)
        rows, line = [], 1
        try:
            for cells in reader:
                rows.append((line, cells))
                line = reader.line_num + 1
        except csv.Error:
            rows.append((line, []))
        if rows[-1][1] != ["end"]:
            raise Malformed(rows[-1][0], "opens a quote that is never closed. Close it, or remove it")
        csv.writer(out, delimiter=separator, lineterminator="\n").writerows(cells for _, cells in rows[:-1])
        return out.getvalue().encode()

    def _tabbed(self, chunk: bytes) -> bytes:
        is_simple = self.separator == SPACES and b'"' not in chunk
        lines = []
        for number, line in enumerate(chunk.split(b"\n")[:-1], 1):
            cells = line.split() if is_simple else []
            lines.append(
                b"\t".join(cells)
                if len(cells) == self.width
                else self._placed(line.decode(), number).encode()
            )
        return b"\n".join([*lines, b""])

    def _placed(self, line: str, number: int) -> str:
        """In aligned text a blank is only a gap, so a short row's values go under the names above them."""
        fields = fields_of(line, self.separator)
        if len(fields) >= self.width or not self.starts:
            return "\t".join(field[0] for field in fields)
        cells = [""] * self.width
        for field in fields:
            overlaps = [min(end, field.end()) - max(start, field.start()) for start, end in self.starts]
            column = overlaps.index(max(overlaps))
            if cells[column]:
                raise Malformed(
                    number, "is short, and it is not clear which value is missing. Write NA for a blank"
                )
            cells[column] = field[0]
        return "\t".join(cells)


def _may_have_empty_rows(frame: pl.DataFrame) -> bool:
    numbers = [column for column in frame if column.dtype != pl.String]
    return all(column.has_nulls() for column in numbers) and bool(_empty_rows(frame).any())


def _empty_rows(frame: pl.DataFrame) -> pl.Series:
    empty = pl.repeat(True, frame.height, eager=True)
    for column in frame:
        empty &= (
            (column.str.strip_chars() == "").fill_null(True)
            if column.dtype == pl.String
            else column.is_null()
        )
        if not empty.any():
            break
    return empty
