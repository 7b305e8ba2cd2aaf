"""Lines among the data that are not data: comments, the header again, summaries and a second table.

A search of each chunk's words shows whether there may be any. Only then is the file surveyed, once.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import polars as pl

from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import quoted
from slopewise.table.text import summaries
from slopewise.table.text.chunk import Chunk, Dialect, located, struck_out
from slopewise.table.text.comments import MARK, RULE
from slopewise.table.text.layout import Layout
from slopewise.table.text.lines import Row, is_value
from slopewise.table.text.summaries import MINOR, WORDS, Labelled, label_in, skipped
from slopewise.table.values import numbers
from slopewise.table.values.spelling import Conventions

_DECIMAL_COMMA = re.compile(r"\d,(\d\d?|\d{4,})\b(?!,)|\.\d{3},")


@dataclass(frozen=True)
class Strays:
    layout: Layout
    dialect: Dialect
    conventions: Conventions
    skip_footer: int | None
    chunks: Callable[[], Iterator[Chunk]]
    locate: Callable[[int], str]

    @cached_property
    def _pattern(self) -> str:
        """Spelled as literals, which Polars finds at nearly the speed of memory."""
        labels = [found[0].lower() if (found := label_in(row)) else "" for row in self.layout.body]
        runs = Counter(label for label, following in pairwise(labels) if label == following)
        levels = " ".join(label for label, times in runs.items() if times > 2)
        words = [word for word in chain(*WORDS.values()) if word not in levels and self.skip_footer != 0]
        starts = [r"#\W" if self.layout.comments.marks_are_data else "#(?:[^N]|N[^/])", "%", "//"]
        gap = "" if self.dialect.is_aligned else f'"*{pl.escape_regex(self.dialect.separator)} *"?'
        for field, name in [(at, cell) for at, cell in enumerate(self._names) if 0 < len(cell) < 200][:1]:
            starts += [rf"{gap * field}{pl.escape_regex(each)}[^\w.]" for each in (name, *_cases(name))]
        spelled = "|".join(chain(*map(_cases, words)))
        return rf'\n *"?(?:{"|".join(starts)})' + rf"|(?:{spelled})[esES]?(?-u:\b)" * bool(words)

    @property
    def _names(self) -> list[str]:
        return self.layout.header.cells if self.layout.header else []

    def may_be_in(self, chunk: Chunk, frame: pl.DataFrame) -> bool:
        """`frame` is what was parsed of the chunk."""
        if chunk.last and self.skip_footer != 0 and label_in(chunk.last):
            return True
        if self._is_cleared_by(frame):
            return False
        content = chunk.content
        has_letters = np.frombuffer(content, np.uint8).max(initial=0) >= ord("A")
        if not (has_letters or any(mark in content for mark in b"#%/") or "".join(self._names).isdigit()):
            return False
        texts = pl.Series([b"\n" + content[: content.find(b"\n") + 1], content])
        return bool(texts.cast(pl.String).str.contains(self._pattern).any())

    def _is_cleared_by(self, frame: pl.DataFrame) -> bool:
        """Where every field was parsed, and most as numbers, only the few words need be searched."""
        if frame.width < self.dialect.width or self._has_numbers_as_names:
            return False
        texts = [at for at, dtype in enumerate(frame.dtypes) if isinstance(dtype, pl.String)]
        if not texts or 3 * len(texts) > frame.width:
            return not texts
        words = pl.concat([frame.to_series(at).unique() for at in texts]).str.join("\n")
        return not ("\n" + words + "\n").str.contains(self._pattern).any()

    @cached_property
    def _has_numbers_as_names(self) -> bool:
        return any(is_value(name) or numbers.is_blank_word(name) for name in self._names)

    def survey(self, doubts_last: bool = False) -> tuple[list[list[int]], list[Note]]:
        """The lines to leave out of each chunk, and the notes that say so."""
        comments: list[Row] = []
        repeats: list[Row] = []
        labelled: list[Labelled] = []
        notes: list[Note] = []
        starts = [self.layout.lines_before_data]  # the lines before each chunk, as `_odd_rows` meets them
        top = {row.text.lower() for row in self.layout.top}
        plain = end = 0  # the rows of data so far, and the last line of the row before
        has_title = False
        rows = self._odd_rows(starts)
        for passed, row, is_last in rows:
            plain += passed
            has_title = has_title and not passed
            is_repeat, is_set_off = row.text.lower() in top, end + 1 < row.line and not passed
            label = label_in(row) if self.skip_footer != 0 else None
            if self.layout.comments.include(row) or (RULE.fullmatch(row.text) and "----" in row.text):
                comments.append(row)
            elif is_repeat and not (has_title and row.filled > 1):
                repeats.append(row)
            elif is_repeat or (not is_last and not label and self._is_header(row, has_title or is_set_off)):
                below = 1 + has_title + sum(passed + 1 for passed, *_ in rows)
                raise self._second_table(row, below)
            elif label or (doubts_last and is_last):
                labelled.append(Labelled(row, *(label or ("", "sum")), plain))
            else:
                plain += 1
                if MARK.match(row.cells[0]) and not self.layout.comments.marks_are_data and not notes:
                    notes = [self._note_on_marked(row)]
            has_title = row.filled == 1 < self.dialect.width and not (is_repeat or MARK.match(row.cells[0]))
            end = row.end
        notes += skipped("skipped_comment", "as comments", comments)
        notes += skipped("skipped_header", "as a repeated header", repeats)
        gone = comments + repeats
        runs = {plain, *(each.run for each in labelled if each.statistic in WORDS)}
        if labelled := [each for each in labelled if each.run in runs]:
            labelled, pieces = self._pieces(labelled, gone, starts)
            found, remarks = summaries.among(labelled, pieces, plain, self.locate, self.skip_footer is None)
            gone, notes = gone + found, notes + remarks
        return _by_chunk(gone, starts), notes

    def _second_table(self, header: Row, rows_below: int) -> SlopewiseError:
        return SlopewiseError(
            f"{self.locate(header.line)} looks like the header of a second table: {quoted(header.text)}. ",
            "Read the first table with ",
            Advice("skip_footer", rows_below + max(chunk.cut for chunk in self.chunks())),
            Message(", or the second with ", Advice("header_row", header.line), "."),
        )

    def _note_on_marked(self, row: Row) -> Note:
        text = f"{self.locate(row.line)}, {quoted(row.text, 40)}, fits the table and is data."
        is_level = sum(each.cells[0] == row.cells[0] for each in self.layout.body) > 2
        is_unclear = bool(re.match(r"#\D", row.cells[0])) and not is_level
        return Note("marked_row", f"{text} To make it a comment, begin it '# '.", is_unclear)

    def _is_header(self, row: Row, is_set_off: bool) -> bool:
        shape = self.layout.shape
        words = set(shape.cells(row)) - set(self.conventions.blanks)
        if shape.values(row) or not words or row.filled < 2:
            return is_set_off and row.cells[:1] == self._names[:1] and shape.is_numbered_header(row)
        return is_set_off or not words.isdisjoint(self._names) or len(words) == len(shape.cells(row)) > 1

    def _odd_rows(self, starts: list[int]) -> Iterator[tuple[int, Row, bool]]:
        """Each row that needs a look, after how many plain ones, and whether it is the last of all."""
        minor, text = "|".join(words for name, words in MINOR.items() if name != "other"), pl.col("text")
        is_odd = ("\n" + text + "\n").str.contains(rf"(?i){self._pattern}|(?-u:\b)({minor})(?-u:\b)")
        if self.layout.shape.numeric:
            is_odd |= ~text.str.contains(r"(^|[^\w])\d")
        is_odd |= is_odd.shift(-1) | (pl.col("at") + 12 >= pl.len())
        for chunk in self.chunks():
            records, last = self.dialect.records(chunk.content).with_row_index("at"), -1
            for at, line, record in records.filter(is_odd).rows():
                row, start = next(self.dialect.rows(f"{record}\n".encode())), starts[-1] + line
                is_last = chunk.last is not None and at + 1 == records.height
                yield at - last - 1, Row(start, start + row.end - 1, row.cells), is_last
                last = at
            starts.append(starts[-1] + chunk.content.count(b"\n"))

    def _pieces(
        self, rows: list[Labelled], gone: list[Row], starts: list[int]
    ) -> tuple[list[Labelled], Array]:
        """The figures of each labelled row, and of each stretch of rows between them."""
        shape, dialect = self.layout.shape, replace(self.dialect, quotes_text=False)
        fields = {str(at): at for at in shape.numeric or (0,)}
        pieces: list[Array] = []
        placed: list[Labelled] = []
        seen = " ".join(cell for row in self.layout.body for cell in shape.cells(row))
        mark = self.conventions.mark or ("," if _DECIMAL_COMMA.search(seen) else ".")
        struck = _by_chunk([*gone, *(each.row for each in rows)], starts)
        for chunk, lines, (start, end) in zip(self.chunks(), struck, pairwise(starts), strict=True):
            here = [each for each in rows if start < each.row.line <= end]
            kept = np.setdiff1d(dialect.records(chunk.content)["line"], lines)
            content = struck_out(
                chunk.content, np.setdiff1d(range(1, end - start + 1), kept) if dialect.width == 1 else lines
            )
            with located(self.locate, lambda: start):  # noqa: B023
                frame = dialect.parse(content, fields, {})[0]
            cells = [[dialect.fitted(each.row)[at] for at in fields.values()] for each in here]
            frame = pl.concat([pl.DataFrame(cells, frame.schema, orient="row"), frame])
            stretches = np.searchsorted([each.row.line - start for each in here], kept)
            piece = np.unique(np.r_[2 * np.arange(len(here)) + 1, 2 * stretches], return_inverse=True)[1]
            for each, own, at in zip(here, cells, piece + sum(map(len, pieces)), strict=False):
                digits = np.array([len("".join(re.findall(rf"\d[{mark}](\d+)", cell))) for cell in own])
                placed.append(
                    replace(each, piece=at, steps=0.1**digits, displaces=each.label in filter(None, own))
                )
            values = pl.DataFrame([_numbers(column, mark, self.conventions) for column in frame])
            pieces.append(summaries.figures(values, piece))
        return placed, np.concatenate(pieces)


def _numbers(texts: pl.Series, mark: str, conventions: Conventions) -> pl.Series:
    texts = texts.set(texts.is_in(conventions.blanks).fill_null(False), None)
    values = texts.cast(pl.Float64, strict=False)
    if mark == "," or values.null_count() > texts.null_count():
        values = numbers.parsed(numbers.bare(texts), mark, conventions.thousands)
    return values.fill_nan(None).alias(texts.name)


def _by_chunk(rows: list[Row], starts: list[int]) -> list[list[int]]:
    lines = np.sort([line for row in rows for line in range(row.line, row.end + 1)]).astype(int)
    return [(lines[(start < lines) & (lines <= end)] - start).tolist() for start, end in pairwise(starts)]


def _cases(word: str) -> list[str]:
    return [word.lower(), word.title(), word.upper()]
