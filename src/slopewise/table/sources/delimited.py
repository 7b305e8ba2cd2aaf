"""Text files of separated or aligned values, streamed in chunks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from threading import Lock

import polars as pl

from slopewise.support import threads
from slopewise.support.advice import Advice, Message
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, named, quoted
from slopewise.support.progress import progress
from slopewise.table.base import Reread
from slopewise.table.batch import Batch, Wanted
from slopewise.table.sources.overrides import Overrides
from slopewise.table.sources.stored import StoredFile
from slopewise.table.sources.typed import HEAD_ROWS, TypedTable, with_places
from slopewise.table.text.chunk import Chunk, Malformed, Numbers, located, struck_out
from slopewise.table.text.comments import MARK
from slopewise.table.text.footer import without_footer
from slopewise.table.text.header import header_of
from slopewise.table.text.layout import dialect_of, find_layout
from slopewise.table.text.lines import NO_SEPARATOR, is_value
from slopewise.table.text.records import as_utf8, whole_lines, whole_records
from slopewise.table.text.strays import Strays
from slopewise.table.text.summaries import question
from slopewise.table.text.sums import is_half, sum_among, sum_of
from slopewise.table.values import numbers
from slopewise.table.values.spelling import Evidence, mark_shown, plain_columns, read_numbers, tidied

BLOCK_BYTES, HEAD_BYTES, TAIL_BYTES = 2**23, 2**18, 2**16
_TEXT = pl.String()
FAST_TYPES = {"plain": pl.Float64(), "whole": pl.Int64()}
DITTO_MARKS = ('"', "''", "〃", "”", "„", "ditto", "Ditto", "do.", "Do.", "-do-", '-"-', "同上")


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
        self._header = header = header_of(layout)
        self.names = [name for name in header.fields if name not in header.unused]
        if not self.names:
            raise SlopewiseError(f"{self.title} is empty{' from that line' if overrides.header_row else ''}.")
        self._dialect = dialect_of(lines, layout, header.width)
        self._notes["layout"] = [*notes, *header.notes]
        self._rows_by_chunk: dict[int, int] = {}
        self._checked: set[str] = set()  # the columns that were searched for ditto marks and totals
        self._clean: set[tuple[int, int]] = set()  # the index and length of each chunk that has no strays
        self._struck: list[list[int]] | None = None  # the stray lines of each chunk, once they are surveyed
        self._surveying = Lock()
        self._only_frame: tuple[object, pl.DataFrame] | None = None  # of a file of one chunk, as last read

    def _lines(self, size: int, skip: int = 0) -> Iterator[bytes]:
        with progress(f"Reading {self.title}", self._file.size) as advance:
            blocks, encoding = self._file.blocks(size, advance), self._overrides.encoding
            yield from whole_lines(
                as_utf8(blocks, encoding, self.title, self._note_encoding), self.title, skip
            )

    def _note_encoding(self, encoding: str) -> None:
        message = Message(
            f"The text was read as {encoding}. If it looks wrong, give ", Advice("encoding"), "."
        )
        self._notes["encoding"] = [] if encoding.startswith("utf") else [Note("encoding", message)]

    def _first_lines(self) -> list[str]:
        head = b""
        for chunk in self._lines(HEAD_BYTES):
            head += chunk
            if head.count(b"\n") > (self._overrides.header_row or 0) + 20:
                break
        if head.count(b"\0") > len(head) // 8:
            raise SlopewiseError(f"{self.title} is not text, nor any other known format. Save it as CSV.")
        return head.decode().split("\n", (self._overrides.header_row or 0) + 2_000)[:-1]

    def _line(self, number: int) -> str:
        return f"Line {number} of {self.title}"

    def _chunks(self, size: int = 0) -> Iterator[Chunk]:
        """The data: what lies between the header and any remarks."""
        skip, dialect, asked = self._layout.lines_before_data, self._dialect, self._overrides.skip_footer
        lines, held, index = partial(self._lines, size or BLOCK_BYTES, skip), b"", 0
        records = whole_records(lines, dialect.separator, dialect.width, lambda line: self._line(skip + line))
        for content in lines() if dialect.is_aligned else records:
            if held and len(content) > TAIL_BYTES and (not asked or content.count(b"\n") > 2 * asked):
                yield Chunk(index, held)
                held, index = b"", index + 1
            held = held + content if held else content
        last, notes = without_footer(Chunk(index, held), self._layout, dialect, asked)
        if notes:
            self._notes["footer"] = notes
        yield last

    @property
    def _strays(self) -> Strays:
        asked = self._overrides.skip_footer
        return Strays(self._layout, self._dialect, self.conventions, asked, self._chunks, self._line)

    def _without_strays(self, chunk: Chunk) -> bytes:
        with self._surveying:
            if self._struck is None:
                self._struck, self._notes["strays"] = self._strays.survey()
        count = chunk.content.count(b"\n") if self._struck[chunk.index] else 0
        lines = [line for line in self._struck[chunk.index] if line <= count]  # the head is a shorter chunk
        return struck_out(chunk.content, lines) if lines else chunk.content

    def _frames(self, names: Sequence[str], typed: Numbers) -> Iterator[pl.DataFrame]:
        asked = list(names), typed, self._struck
        if self._only_frame is not None and self._only_frame[0] == asked:
            self._file.check_unchanged()
            yield self._only_frame[1]
            return
        empty_rows, parse = 0, partial(self._parsed, names, typed, self._strays)
        for index, (frame, empty) in enumerate(threads.in_order(parse, self._chunks())):
            self._rows_by_chunk[index], empty_rows = frame.height, empty_rows + empty
            yield frame
        self._only_frame = None if index else (asked, frame)
        if empty_rows:
            self._notes["empty"] = [Note("skipped_empty", f"Skipped {counted(empty_rows, 'empty row')}.")]

    def _parsed(
        self, names: Sequence[str], typed: Numbers, strays: Strays, chunk: Chunk
    ) -> tuple[pl.DataFrame, int]:
        fields = {name: self._header.fields[name] for name in names or self.names[:1]}
        key = chunk.index, len(chunk.content)
        if key in self._clean or self._struck is None:
            # An empty line or a row that does not fit may be the start of a second table.
            with suppress(Malformed, pl.exceptions.PolarsError):
                frame, empty = self._dialect.parse(chunk.content, fields, typed)
                if not empty and (key in self._clean or not strays.may_be_in(chunk, frame)):
                    self._clean.add(key)
                    return frame, 0
        with located(self._line, lambda: self._chunk_at(chunk.index)[1]):
            return self._dialect.parse(self._without_strays(chunk), fields, typed)

    def _chunk_at(self, index: int) -> tuple[bytes, int]:
        """A chunk, and how many lines come before it."""
        before, chunks = self._layout.lines_before_data, self._chunks()
        before += sum(chunk.content.count(b"\n") for chunk in islice(chunks, index))
        chunk = next(chunks)
        return chunk.content if self._struck is None else self._without_strays(chunk), before

    def locate(self, place: int) -> str:
        index, within = 0, place
        while within >= self._rows_by_chunk.get(index, within + 1):
            index, within = index + 1, within - self._rows_by_chunk[index]
        with suppress(SlopewiseError, StopIteration):  # the file has changed since
            content, before = self._chunk_at(index)
            row = next(islice(self._dialect.rows(content), within, None))
            return f"line {before + row.line} of {self.title}"
        return super().locate(place)

    def dtype(self, name: str) -> pl.DataType:
        return _TEXT

    @cached_property
    def _head(self) -> tuple[pl.DataFrame, bool]:
        chunk = next(self._chunks(HEAD_BYTES))
        frame = self._parsed(self.names, {}, self._strays, chunk)[0]
        return (frame, True) if chunk.last else (frame.head(HEAD_ROWS), False)

    def head(self, name: str) -> tuple[pl.Series, bool]:
        return self._head[0][name], self._head[1]

    @cached_property
    def _plain_columns(self) -> dict[str, tuple[Evidence, str | None]]:
        return plain_columns(self._head[0], self.conventions)

    def first_evidence(self, name: str) -> tuple[Evidence, bool]:
        plain = self._plain_columns.get(name)
        return (plain[0], self._head[1]) if plain else super().first_evidence(name)

    def settle(self, names: Sequence[str]) -> None:
        """Each column that begins blank needs a survey, and a wide file may have many, so they share one."""
        if unknown := [name for name in names if name not in self._surveyed]:
            head = self._head[0]
            blank = [each.name for each in head if each.null_count() == head.height]
            super().settle(list(dict.fromkeys(unknown + blank)) if set(unknown) & set(blank) else unknown)

    def texts(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self._frames(names, {})

    @property
    def points_may_group(self) -> bool:
        return self._layout.separator in ";\t"

    def _blank_word(self, name: str) -> str | None:
        """The column's usual way to write a blank, for Polars to know it by."""
        if name in self._plain_columns:
            return self._plain_columns[name][1]
        values = self.head(name)[0]
        words = values.filter(values.cast(pl.Float64, strict=False).is_null()).drop_nulls().to_list()
        usual = Counter(word for word in words if numbers.is_blank_word(word)).most_common(1)
        return str(usual[0][0]) if usual else None

    def _read(
        self, wanted: Wanted, names: Sequence[str], typed: Numbers, numerals: set[str]
    ) -> Iterator[tuple[pl.DataFrame, Batch]]:
        """`numerals` come as text, and a column is struck from them once it has more than bare numbers."""
        convert = self.converter(wanted)
        unchecked = [name for name in wanted if name not in self._checked]
        checks_sums = self._overrides.skip_footer is None
        sums = {name: 0.0 for name in unchecked if checks_sums and wanted[name] == "number"}
        last: dict[str, float] = {}
        total_at = None
        for frame, places in with_places(self._frames(names, typed)):
            series = frame.to_dict()
            texts = pl.DataFrame([series[name] for name in numerals])  # one call lets Polars share the work
            for parsed in texts.cast(pl.Float64, strict=False) if numerals else ():
                if parsed.null_count() == series[parsed.name].null_count():
                    series[parsed.name] = parsed
                else:
                    numerals.remove(parsed.name)
            try:
                batch = convert(series, places)
            except SlopewiseError:
                for name in unchecked:
                    self._refuse_ditto_marks(frame[name], places)
                self._without_strays(Chunk(0, b""))  # a word among numbers may head a second table
                raise
            for name in unchecked:
                if wanted[name] != "number" and not set(DITTO_MARKS).isdisjoint(batch.labels(name).listed):
                    self._refuse_ditto_marks(frame[name], places)
            if batch.count and sums:
                columns = [batch.numbers(name) for name in sums]
                total_at = sum_among(columns, places) if total_at is None else total_at
                for name, values in zip(sums, columns, strict=True):
                    sums[name], last[name] = sums[name] + sum_of(values), float(values[-1])
            yield frame, batch
        if any(is_half(last[name], sums[name]) for name in last):
            self._strays.survey(doubts_last=True)
        if total_at is not None:
            doubt = f"The row at {self.locate(total_at)} equals the sums of the rows next to it. "
            raise question(doubt, is_last=False)
        self._checked.update(unchecked)

    def _refuse_ditto_marks(self, values: pl.Series, places: range) -> None:
        marks = [mark for mark in DITTO_MARKS if mark not in self.conventions.blanks]
        if values.dtype == pl.String and len(found := values.is_in(marks).arg_true()):
            raise SlopewiseError(
                f"Column {quoted(values.name)} has a ditto mark at {self.locate(places[found[0]])}. "
                "Write out the value that it stands for."
            )

    def _fast_types(self, names: Iterable[str]) -> Numbers:
        spellings = {name: self.spelling(name) for name in names if not self.conventions.blanks}
        return {
            name: (FAST_TYPES[each.form], self._blank_word(name))
            for name, each in spellings.items()
            if each.form in FAST_TYPES and not each.doubt
        }

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        typed = self._fast_types(name for name, role in wanted.items() if role == "number")
        return (batch for _, batch in self._read(wanted, list(wanted), typed, set()))

    def with_rows(self, wanted: Wanted, verbatim: bool) -> Iterator[tuple[pl.DataFrame, Batch]]:
        numeric = [name for name, role in wanted.items() if role == "number"]
        self.settle(list(filter(self._needs_survey, numeric if verbatim else self.names)))
        names = self._filled_columns
        if verbatim:
            fast = self._fast_types(numeric)
            self.numerals = numerals = {name for name, (dtype, _) in fast.items() if dtype == pl.Float64}
            yield from self._read(wanted, names, {}, numerals)
            return
        dtypes = {name: self._own_type(name) for name in names}
        floats = [
            name for name in dtypes if dtypes[name] == pl.Float64 and wanted.get(name, "number") == "number"
        ]
        for frame, batch in self._read(wanted, names, self._fast_types(floats), set()):
            yield pl.DataFrame([self._as_type(each, dtypes[each.name]) for each in frame]), batch

    @cached_property
    def _filled_columns(self) -> list[str]:
        """With any that seemed unused but have a value further down, which rows written out must keep."""
        empty = set(self._header.unused)
        for frame in self.texts([self.names[0], *empty]) if empty else ():
            empty = {name for name in empty if not (frame[name].str.strip_chars() != "").any()}
        return [name for name in self._header.fields if name not in empty]

    def _needs_survey(self, name: str) -> bool:
        """A word at its head keeps a column text, and plain numbers are checked as they come."""
        evidence, whole = self.first_evidence(name)
        if name in self._plain_columns:  # only later rows can show what 1.234 is
            is_unclear = evidence.counts["marked"] and not mark_shown(evidence)
            return bool(is_unclear) and self.points_may_group and not whole
        return self._decide(evidence).kind not in ("text", "date") or bool(self.conventions.date_format)

    def _own_type(self, name: str) -> pl.DataType:
        """Numbers or flags where that loses nothing, by the rows seen so far."""
        if name not in self._surveyed and name not in self._plain_columns:
            return _TEXT
        spelling = self.spelling(name)
        counts = (self._surveyed.get(name) or self._plain_columns[name][0]).counts
        if spelling.kind not in ("number", "flag") or spelling.doubt or counts["long"]:
            return _TEXT
        if (
            spelling.form in FAST_TYPES
            and counts["whole"] == counts["values"]
            and not self.conventions.blanks
        ):
            return pl.Int64()
        return pl.Boolean() if spelling.kind == "flag" else pl.Float64()

    def _as_type(self, values: pl.Series, dtype: pl.DataType) -> pl.Series:
        name, is_sure = values.name, True
        if dtype == _TEXT:
            return values
        if values.dtype != _TEXT:
            return values.fill_nan(None)
        if dtype == pl.Int64:
            parsed = values.cast(dtype, strict=False)
            if not parsed.cast(_TEXT).equals(values):
                values = tidied(values, self.conventions)
                parsed = values.cast(dtype, strict=False)
                is_sure = parsed.cast(_TEXT).equals(values)
            is_sure = is_sure and parsed.is_between(1 - 10**18, 10**18 - 1).all()
        else:
            parsed, stray = read_numbers(values, self._spellings[name], self.conventions)
            parsed, is_sure = parsed.fill_nan(None).cast(dtype), stray is None
        if not is_sure and name not in self._surveyed:
            self.settle(list(self._plain_columns))
            raise Reread
        return parsed.alias(name)

    def notes(self, names: Sequence[str]) -> list[Note]:
        return [*(note for notes in self._notes.values() for note in notes), *super().notes(names)]

    @property
    def variables(self) -> Sequence[str]:
        return [name for name in self.names if name not in self._header.unnamed]

    def find(self, typed: str) -> str | None:
        """Names taken from a comment may be no names at all, so the columns keep their numbers too."""
        fields = self._header.fields if MARK.match(self._layout.header_text) else {}
        others = (name for name, at in fields.items() if typed in (f"column_{at + 1}", MARK.sub("", name)))
        return super().find(typed) or next(filter(self.names.__contains__, others), None)

    def advice_on(self, missing: str) -> str:
        if copies := self._header.repeated.get(missing):
            return f" Several columns have that name, so they are called {named(copies)}. Choose one."
        layout = self._layout
        if layout.separator == NO_SEPARATOR and re.search(r"\W", self.names[0]):
            found = f" It reads as one column, {quoted(self.names[0])}."
            return Message(found, " If it has more, give ", Advice("separator"), ".")
        # A header may also have been taken from details above the table, leaving more of them as data.
        starts = {is_value(row.cells[0]) for row in layout.body[:1] + layout.body[-1:]}
        is_doubtful = layout.above or layout.units or layout.header is None or len(starts) > 1
        advice = Message(" If the header is on another line, give ", Advice("header_row"), ".")
        return super().advice_on(missing) + (advice if is_doubtful else "")
