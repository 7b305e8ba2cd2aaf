"""Text files of separated or aligned values, streamed in chunks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

import polars as pl

from slopewise.support import threads
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, named, quoted
from slopewise.support.progress import progress
from slopewise.table.batch import Batch, Wanted
from slopewise.table.sources.overrides import Overrides
from slopewise.table.sources.stored import StoredFile
from slopewise.table.sources.typed import HEAD_ROWS, TypedTable
from slopewise.table.text import footer
from slopewise.table.text.chunk import Dialect, Malformed, Numbers
from slopewise.table.text.header import header_of
from slopewise.table.text.layout import LINES_LOOKED_AT, Layout, find_layout
from slopewise.table.text.lines import NO_SEPARATOR, fields_of, is_value
from slopewise.table.text.records import as_utf8, whole_records
from slopewise.table.values import numbers
from slopewise.table.values.spelling import read_numbers

BLOCK_BYTES, HEAD_BYTES, TAIL_BYTES = 2**23, 2**18, 2**16
FAST_TYPES = {"plain": pl.Float64(), "whole": pl.Int64()}


@dataclass(frozen=True, slots=True)
class _Chunk:
    index: int
    content: bytes


class DelimitedTable(TypedTable):
    def __init__(self, file: StoredFile, overrides: Overrides, notes: Sequence[Note] = ()) -> None:
        super().__init__()
        self._file, self._overrides = file, overrides
        self.title = file.title
        self.paths = file.inputs
        self.conventions = overrides.conventions
        self._notes: dict[str, list[Note]] = {}
        lines = self._first_lines()
        self._layout = layout = find_layout(lines, overrides.separator, overrides.header_row)
        quotes_text = _quotes_all_text(lines, layout)
        self._header = header = header_of(layout)
        if not header.fields:
            raise SlopewiseError(
                f"{self.title} is empty{' from that header_row on' if overrides.header_row else ''}."
            )
        self.names = list(header.fields)
        self._dialect = Dialect(
            layout.separator, header.width, quotes_text, _aligned_names(lines, layout, header.width)
        )
        self._notes["layout"] = [*notes, *header.notes]
        self._rows_by_chunk: dict[int, int] = {}
        self._sums_checked = overrides.skip_footer is not None

    def _records(self, size: int) -> Iterator[bytes]:
        with progress(f"Reading {self.title}", self._file.size) as advance:
            yield from whole_records(
                as_utf8(
                    self._file.blocks(size, advance),
                    self._overrides.encoding,
                    self.title,
                    self._note_encoding,
                ),
                self.title,
            )

    def _note_encoding(self, encoding: str) -> None:
        message = f"The text was read as {encoding}. If accents look wrong, give encoding."
        self._notes["encoding"] = [] if encoding.startswith("utf") else [Note("encoding", message)]

    def _first_lines(self) -> list[str]:
        head = b""
        for chunk in self._records(HEAD_BYTES):
            head += chunk
            if head.count(b"\n") > (self._overrides.header_row or 0) + 20:
                break
        if head.count(b"\0") > len(head) // 8:
            raise SlopewiseError(
                f"{self.title} is not text, nor any other format that slopewise reads. Save it as CSV."
            )
        return head.decode().split("\n")[:-1][: LINES_LOOKED_AT + (self._overrides.header_row or 0)]

    def _chunks(self, size: int) -> Iterator[_Chunk]:
        """The data: what lies between the header and any footer."""
        skip, held, index = self._layout.lines_before_data, b"", 0
        for content in self._records(size):
            if skip:
                *skipped, content = content.split(b"\n", skip)
                skip -= len(skipped)
            if held and len(content) > TAIL_BYTES:
                yield _Chunk(index, held)
                held, index = b"", index + 1
            held = held + content if held else content
        yield _Chunk(index, self._without_footer(held))

    def _without_footer(self, content: bytes) -> bytes:
        asked = self._overrides.skip_footer
        lines = content.rsplit(b"\n", 2 * (asked or 0) + 60)[:-1]
        earlier = [lines.pop(0)] if len(lines) == 2 * (asked or 0) + 60 else []
        if b"".join(lines).count(b'"') % 2 and earlier:  # these lines begin inside a quoted value
            lines, earlier = content.split(b"\n")[:-1], []
        tail = [row for row in self._dialect.rows(b"\n".join([*lines, b""])) if row.filled]
        count = asked
        if count is None:
            count, self._notes["footer"] = footer.footer_in(tail, self._layout.body, self._header.width)
        elif count:
            self._notes["footer"] = [
                Note("skipped_footer", f"Skipped the last {counted(count, 'row')}, as asked.")
            ]
        end = tail[-count - 1].end if count < len(tail) else 0
        return content if end == len(lines) else b"\n".join([*earlier, *lines[:end], b""])

    def _frames(self, names: Sequence[str], typed: Numbers, size: int = 0) -> Iterator[pl.DataFrame]:
        fields = {name: self._header.fields[name] for name in names or self.names[:1]}

        def parse(chunk: _Chunk) -> tuple[int, pl.DataFrame, int]:
            try:
                return chunk.index, *self._dialect.parse(chunk.content, fields, typed)
            except Malformed as error:
                line = self._chunk_at(chunk.index, size or BLOCK_BYTES)[1] + error.line
                raise SlopewiseError(f"Line {line} of {self.title} {error.problem}.") from None

        empty_rows = 0
        chunks = self._chunks(size or BLOCK_BYTES)
        for index, frame, empty in map(parse, chunks) if size else threads.in_order(parse, chunks):
            if not size:
                self._rows_by_chunk[index] = frame.height
            empty_rows += empty
            yield frame
        if empty_rows:
            self._notes["empty"] = [Note("skipped_empty", f"Skipped {counted(empty_rows, 'empty row')}.")]

    def _chunk_at(self, index: int, size: int) -> tuple[bytes, int]:
        """A chunk, and how many lines come before it."""
        before, chunks = self._layout.lines_before_data, self._chunks(size)
        before += sum(chunk.content.count(b"\n") for chunk in islice(chunks, index))
        return next(chunks).content, before

    def locate(self, place: int) -> str:
        index, within = 0, place
        while within >= self._rows_by_chunk.get(index, within + 1):
            index, within = index + 1, within - self._rows_by_chunk[index]
        try:
            content, before = self._chunk_at(index, BLOCK_BYTES)
            row = next(islice(self._dialect.rows(content), within, None))
        except (SlopewiseError, StopIteration):  # the file has changed since
            return super().locate(place)
        return f"line {before + row.line} of {self.title}"

    def dtype(self, name: str) -> pl.DataType:
        return pl.String()

    @cached_property
    def _head(self) -> tuple[pl.DataFrame, bool]:
        frames = list(islice(self._frames(self.names, {}, HEAD_BYTES), 2))
        return (frames[0], True) if len(frames) == 1 else (frames[0].head(HEAD_ROWS), False)

    def head(self, name: str) -> tuple[pl.Series, bool]:
        return self._head[0][name], self._head[1]

    def texts(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self._frames(names, {})

    @property
    def points_may_group(self) -> bool:
        return self._layout.separator in ";\t"

    def _blank_word(self, name: str) -> str | None:
        """The column's usual way to write a blank, for Polars to know it by."""
        values = self.head(name)[0]
        words = values.filter(values.cast(pl.Float64, strict=False).is_null()).drop_nulls().to_list()
        usual = Counter(word for word in words if numbers.is_blank_word(word)).most_common(1)
        return str(usual[0][0]) if usual else None

    def _read(
        self, wanted: Wanted, names: Sequence[str], typed: Numbers
    ) -> Iterator[tuple[pl.DataFrame, Batch]]:
        convert, start = self.converter(wanted), 0
        sums = {name: 0.0 for name, role in wanted.items() if role == "number" and not self._sums_checked}
        last: dict[str, float] = {}
        for frame in self._frames(names, typed):
            batch = convert(frame.to_dict(), range(start, start := start + frame.height))
            for name in sums if batch.count else ():
                values = (
                    frame[name]
                    if frame[name].dtype == pl.Float64
                    else pl.Series(batch.numbers(name)).fill_nan(None)
                )
                sums[name], last[name] = sums[name] + float(values.sum()), values[-1]
            yield frame, batch
        if sums and (row := footer.subtotal_in(self._layout.body[:start])):
            raise SlopewiseError(
                f"Line {row.line} of {self.title} is a subtotal, which would count its rows twice. "
                "Remove such rows, or keep them with skip_footer=0."
            )
        if any(footer.is_sum(last[name], sums[name], start) for name in last):
            self._refuse_unlabelled_total()
        self._sums_checked |= bool(sums)

    def _refuse_unlabelled_total(self) -> None:
        spellings = {name: self.spelling(name) for name in self.names if self.kind(name) == "number"}
        sums, last, rows = dict.fromkeys(spellings, 0.0), {}, 0
        for frame in self.texts(list(spellings)):
            rows += frame.height
            for name, spelling in spellings.items() if frame.height else ():
                values = read_numbers(frame[name], spelling, self.conventions)[0]
                sums[name], last[name] = sums[name] + float(values.sum()), values[-1]
        if len(summed := [name for name in last if footer.is_sum(last[name], sums[name], rows)]) > 1:
            raise SlopewiseError(
                f"The last row, {self.locate(rows - 1)}, equals the sums of {named(summed)}, so it looks "
                "like a total. "
                "Leave it out with skip_footer=1, or keep it with skip_footer=0."
            )

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        clean = [name for name, role in wanted.items() if role == "number" and not self.conventions.blanks]
        spellings = {name: self.spelling(name) for name in clean}
        typed = {
            name: (FAST_TYPES[each.form], self._blank_word(name))
            for name, each in spellings.items()
            if each.form in FAST_TYPES and not each.doubt
        }
        return (batch for _, batch in self._read(wanted, list(wanted), typed))

    def with_rows(self, wanted: Wanted, verbatim: bool) -> Iterator[tuple[pl.DataFrame, Batch]]:
        if not verbatim:
            self.settle(self.names)
        for frame, batch in self._read(wanted, self.names, {}):
            yield frame if verbatim else self.typed(frame), batch

    def notes(self, names: Sequence[str]) -> list[Note]:
        return [*(note for notes in self._notes.values() for note in notes), *super().notes(names)]

    @property
    def variables(self) -> Sequence[str]:
        return [name for name in self.names if name not in self._header.unnamed]

    def advice_on(self, missing: str) -> str:
        if copies := self._header.repeated.get(missing):
            return f" Several columns have that name, so they are called {named(copies)}. Choose one."
        layout = self._layout
        if layout.separator == NO_SEPARATOR and re.search(r"\W", self.names[0]):
            return f" It reads as one column, {quoted(self.names[0])}. If it has more, give separator."
        # A header may also have been taken from details above the table, leaving more of them as data.
        starts = {is_value(row.cells[0]) for row in layout.body[:1] + layout.body[-1:]}
        is_doubtful = layout.above or layout.units or layout.header is None or len(starts) > 1
        return super().advice_on(missing) + " If the header is on another line, give header_row." * bool(
            is_doubtful
        )


def _quotes_all_text(lines: Sequence[str], layout: Layout) -> bool:
    """Whether text is quoted and numbers are not, as R writes them."""
    if layout.header is None or not lines[layout.header.line - 1].startswith('"'):
        return False
    unquoted = re.sub(r'"[^"]*"', "", "\n".join(lines[layout.header.line - 1 :][:30]))
    cells = re.split(f"[{re.escape(layout.separator[0])}\n]", unquoted.partition('"')[0])
    return all(not cell or is_value(cell) or numbers.is_blank_word(cell) for cell in map(str.strip, cells))


def _aligned_names(lines: Sequence[str], layout: Layout, width: int) -> tuple[tuple[int, int], ...]:
    """Where each column lies across the line, if the full rows keep to their columns."""
    if not Dialect(layout.separator, width, False).is_aligned:
        return ()
    rows = [row for row in (layout.header, *layout.body) if row is not None and len(row.cells) == width]
    spans = [[field.span() for field in fields_of(lines[row.line - 1], layout.separator)] for row in rows]
    columns = [
        (min(start for start, _ in column), max(end for _, end in column))
        for column in zip(*spans, strict=True)
    ]
    apart = all(left[1] <= right[0] for left, right in pairwise(columns))
    return tuple(columns) if apart else ()
