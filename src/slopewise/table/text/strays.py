"""Lines among the data that are not data: comments, the header again, summaries and a second table.

A search of each chunk's bytes shows whether there may be any. Only then is the file surveyed, once.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import polars as pl

from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import quoted
from slopewise.table.text import summaries
from slopewise.table.text.chunk import Chunk, Dialect, located, struck_out
from slopewise.table.text.comments import MARK
from slopewise.table.text.layout import Layout
from slopewise.table.text.lines import Row
from slopewise.table.text.summaries import MINOR, WORDS, Labelled, label_in, skipped
from slopewise.table.values import numbers
from slopewise.table.values.spelling import Conventions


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
        levels = " ".join(
            a for a, times in Counter(a for a, b in pairwise(labels) if a == b).items() if times > 2
        )
        words = [word for word in chain(*WORDS.values()) if word not in levels and self.skip_footer != 0]
        starts = [r"#[^\w]" if self.layout.comments.marks_are_data else "#(?:[^N]|N[^/])", "%", "//"]
        for field, name in [(at, cell) for at, cell in enumerate(self._names) if cell][:1]:
            before = (
                "" if self.dialect.is_aligned else f'"*{pl.escape_regex(self.dialect.separator)} *"?' * field
            )
            starts += [rf"{before}{pl.escape_regex(each)}[^\w.]" for each in {name, *_cases(name)}]
        spelled = "|".join(chain(*map(_cases, words)))
        return rf'\n *"?(?:{"|".join(starts)})' + rf"|(?:{spelled})[esES]?(?-u:\b)" * bool(words)

    @property
    def _names(self) -> list[str]:
        return self.layout.header.cells if self.layout.header else []

    def may_be_in(self, chunk: Chunk) -> bool:
        if chunk.last and self.skip_footer != 0 and label_in(chunk.last):
            return True
        has_letters = np.frombuffer(chunk.content, np.uint8).max(initial=0) >= ord("A")
        if not (
            has_letters or any(mark in chunk.content for mark in b"#%/") or "".join(self._names).isdigit()
        ):
            return False
        texts = pl.Series([b"\n" + chunk.content[: chunk.content.find(b"\n") + 1], chunk.content]).cast(
            pl.String
        )
        return bool(texts.str.contains(self._pattern).any())

    def survey(self, doubts_last: bool = False) -> tuple[list[list[int]], list[Note]]:
        """The lines to leave out of each chunk, and the notes that say so."""
        comments, repeats, labelled, notes = list[Row](), list[Row](), list[Labelled](), list[Note]()
        starts = [self.layout.lines_before_data]
        rows, ordinary, previous, is_title = self._odd_rows(starts), 0, Row(0, 0, []), False
        for passed, row, is_last in rows:
            ordinary += passed
            is_repeat = any(row.text.lower() == each.text.lower() for each in self.layout.top)
            if self.layout.comments.include(row):
                comments.append(row)
            elif not is_last and self._begins_table(
                row, is_repeat, is_title, not passed and previous.end + 1 < row.line
            ):
                below = (
                    1
                    + is_title
                    + sum(passed + 1 for passed, *_ in rows)
                    + max(each.cut for each in self.chunks())
                )
                raise SlopewiseError(
                    f"{self.locate(row.line)} looks like the header of a second table: {quoted(row.text)}. ",
                    *("Read the first table with ", Advice("skip_footer", below)),
                    *(", or the second with ", Advice("header_row", row.line), "."),
                )
            elif is_repeat:
                repeats.append(row)
            elif label := (self.skip_footer != 0 and label_in(row)) or (
                doubts_last and is_last and ("", "sum")
            ):
                labelled.append(Labelled(row, *label, ordinary))
            else:
                ordinary += 1
                if MARK.match(row.cells[0]) and not self.layout.comments.marks_are_data and not notes:
                    where = f"{self.locate(row.line)}, {quoted(row.text, 40)},"
                    notes = [Note("marked_row", f"{where} fits the table, so it is data and not a comment.")]
            is_title = row.filled == 1 < self.dialect.width and not (is_repeat or MARK.match(row.cells[0]))
            previous = row
        notes += skipped("skipped_comment", "as comments", comments)
        notes += skipped("skipped_header", "as a repeated header", repeats)
        gone = comments + repeats
        runs = {ordinary, *(each.run for each in labelled if each.statistic in WORDS)}
        if labelled := [each for each in labelled if each.run in runs]:
            labelled, pieces = self._pieces(labelled, gone, starts)
            found, remarks = summaries.among(
                labelled, pieces, ordinary, self.locate, self.skip_footer is None
            )
            gone, notes = gone + found, notes + remarks
        return _by_chunk(gone, starts), notes

    def _begins_table(self, row: Row, is_repeat: bool, has_title: bool, is_set_off: bool) -> bool:
        shape, names = self.layout.shape, [name for name in self._names if name]
        if is_repeat or row.filled < 2:
            return has_title and row.filled > 1 and row.text.lower() == " ".join(names).lower()
        words = set(shape.cells(row)) - set(self.conventions.blanks)
        if shape.values(row) or not words:
            return [row.cells[0]] == names[:1] and (has_title or is_set_off) and shape.is_numbered_header(row)
        is_named = has_title or is_set_off or bool(words.intersection(names))
        return (is_named or len(words) == len(shape.cells(row)) > 1) and not label_in(row)

    def _records(self, chunk: Chunk) -> pl.DataFrame:
        """The records that are not empty, each with its first line."""
        text, lines = pl.col("text"), pl.Series("text", chunk.content.decode().split("\n")[:-1], pl.String)
        records = lines.to_frame().with_row_index("line", 1)
        if b'"' in chunk.content and not self.dialect.is_aligned:
            begins = text.str.count_matches('"', literal=True).cum_sum().shift(fill_value=0) % 2 == 0
            first = pl.when(begins).then("line").forward_fill()
            records = records.group_by(first, maintain_order=True).agg(text.str.join("\n"))
        return records.filter(
            ~text.str.contains(rf'^(?:[\s{pl.escape_regex(self.dialect.separator)}]|"\s*")*$')
        )

    def _odd_rows(self, starts: list[int]) -> Iterator[tuple[int, Row, bool]]:
        """Each row that needs a look, after how many plain ones, and whether it is the last of all."""
        minor, text = "|".join(words for name, words in MINOR.items() if name != "other"), pl.col("text")
        is_odd = ("\n" + text + "\n").str.contains(rf"(?i){self._pattern}|(?-u:\b)({minor})(?-u:\b)")
        if self.layout.shape.numeric:
            is_odd |= ~text.str.contains(r"(^|[^\w])\d")
        is_odd |= is_odd.shift(-1) | (pl.col("at") + 12 >= pl.len())
        for chunk in self.chunks():
            records, last = self._records(chunk).with_row_index("at"), -1
            for at, line, record in records.filter(is_odd).rows():
                row, start = next(self.dialect.rows(f"{record}\n".encode())), starts[-1] + line
                is_last = chunk.last is not None and at + 1 == records.height
                yield at - last - 1, Row(start, start + row.end - 1, row.cells), is_last
                last = at
            starts.append(starts[-1] + chunk.content.count(b"\n"))

    def _pieces(
        self, labelled: list[Labelled], gone: list[Row], starts: list[int]
    ) -> tuple[list[Labelled], Array]:
        """The figures of each labelled row, and of each stretch of rows between them."""
        numeric, width, pieces, placed = (
            self.layout.shape.numeric or (0,),
            self.dialect.width,
            list[Array](),
            [],
        )
        seen = " ".join(cell for row in self.layout.body for cell in self.layout.shape.cells(row))
        mark = self.conventions.mark or ".,"[bool(re.search(r"\d,(\d\d?|\d{4,})\b(?!,)|\.\d{3},", seen))]
        fields, dialect = {str(field): field for field in numeric}, replace(self.dialect, quotes_text=False)
        for chunk, (start, end) in zip(self.chunks(), pairwise(starts), strict=True):
            here = [each for each in labelled if start < each.row.line <= end]
            lines = _by_chunk([*gone, *(each.row for each in here)], [start, end])[0]
            kept = self._records(chunk)["line"].cast(pl.Int64)
            if width == 1:
                lines += sorted(set(range(1, end - start + 1)) - set(kept))
            with located(lambda line: self.locate(start + line)):  # noqa: B023
                frame = dialect.parse(struck_out(chunk.content, lines), fields, {})[0]
            cells = [dialect.fitted(each.row) for each in here]
            own = pl.DataFrame([[row[at] for at in numeric] for row in cells], frame.schema, orient="row")
            cuts = np.array([each.row.line - start for each in here], int)
            piece = 2 * np.searchsorted(cuts, kept.filter(~kept.is_in(lines)).to_numpy())
            piece = np.r_[piece, 2 * np.arange(len(here)) + 1]
            values = pl.DataFrame(
                [_numbers(column, mark, self.conventions) for column in pl.concat([frame, own])]
            )
            figures = summaries.figures(values, piece)
            for each, row, at in zip(
                here, own.rows(), np.searchsorted(np.unique(piece), piece[frame.height :]), strict=True
            ):
                digits = [len("".join(re.findall(rf"\d[{mark}](\d+)", cell))) for cell in row]
                is_among_numbers = any(each.label and each.label in cell for cell in row)
                placed.append(
                    replace(
                        each,
                        piece=sum(map(len, pieces)) + at,
                        steps=0.1 ** np.array(digits),
                        displaces=is_among_numbers,
                    )
                )
            pieces.append(figures)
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
