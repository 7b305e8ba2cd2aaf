"""Whether a row that is labelled as a total, an average or the like is one, judged by its values."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np
import polars as pl

from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, quoted
from slopewise.table.text.lines import Row, without_numbers
from slopewise.table.text.sums import is_half

# These are looked for on every line, and may stand beside a group's name.
WORDS = {
    "sum": ("total", "totaal", "sum", "summe", "gesamt"),
    "mean": ("average", "avg", "mean", "mittelwert", "moyenne"),
    "median": ("median",),
}
# These are also names of people and places, so they count only at the foot or next to one of the others.
MINOR = {
    "min": "min(imum)?",
    "max": "max(imum)?",
    "count": "count",
    "sd": r"s\.?d|std?|st(d|andard)?\.? ?dev\w*",
    "other": r"var(iance)?|range|n|sem?|(25|50|75)%",
}
_LABEL = re.compile(
    "|".join(
        rf"(?P<{name}>(.*\W)?(sub|grand|zwischen|gesamt)?({'|'.join(words)})[es]?(\W.*)?)"
        for name, words in WORDS.items()
    )
    + "".join(rf"|(?P<{name}>({words})\.? ?:?)" for name, words in MINOR.items()),
    re.IGNORECASE,
)
_HINT = re.compile("|".join([*chain(*WORDS.values()), *(f"^({words})" for words in MINOR.values())]), re.I)
FIGURES = ("count", "sum", "var", "min", "max", "median")
COUNT, SUM, VARIANCE, MIN, MAX, MEDIAN = range(len(FIGURES))
BY_CHANCE, MOST_GROUPS, MOST_FAILURES = 0.05, 60, 20


@dataclass(frozen=True, slots=True)
class Labelled:
    row: Row
    label: str
    statistic: str
    run: int  # how many other rows stand above it, so the rows of one block share a number
    piece: int = 0  # its place among the pieces of the table
    steps: Array | float = 1.0  # the last digit to which each of its numbers is written
    displaces: bool = False  # its label stands where a number should

    @property
    def kind(self) -> tuple[str, bool]:
        """Its statistic, and whether the label says more than that."""
        return self.statistic, not re.fullmatch(r"(?i)((sub|grand)\W)?\w*\W*", self.label)


def label_in(row: Row) -> tuple[str, str] | None:
    """The first cell that could label a summary, and the statistic that it names."""
    found = (
        _LABEL.fullmatch(cell) for cell in without_numbers(row.cells) if len(cell) < 60 and _HINT.search(cell)
    )
    return next(((label[0], str(label.lastgroup)) for label in found if label), None)


def figures(values: pl.DataFrame, piece: Array) -> Array:
    """The `FIGURES` of each column in each piece of a table. They can be merged, so no rows are kept."""
    each = [getattr(pl.col(values.columns), name)().cast(pl.Float64).name.suffix(name) for name in FIGURES]
    table = values.with_columns(piece=piece).group_by("piece").agg(each).sort("piece").drop("piece")
    return table.to_numpy().reshape(-1, len(FIGURES), values.width)


def among(
    rows: Sequence[Labelled], pieces: Array, foot: int, locate: Callable[[int], str], refuses: bool
) -> tuple[list[Row], list[Note]]:
    """The rows that are summaries. `foot` is the run of those that end the table."""
    matches, lead = _matched(rows, pieces, foot)
    # A label that mostly fails is a level, and among many rows of a level one may match by luck.
    times, uses = Counter(each.kind for each in rows), Counter(each.label for each in rows)
    kinds = {each.kind for each in rows if matches[each.piece][0] < BY_CHANCE and lead[each.kind] > 0}
    data = np.delete(pieces, [each.piece for each in rows], 0)
    largest = np.fmax.reduce(abs(data[:, [MIN, MAX]]), (0, 1), initial=0)
    are_pairs = max(count for _, count in matches.values()) < 3  # such as men, women and both
    found: list[Labelled] = []
    notes: list[Note] = []
    for run, group in groupby(rows, lambda each: each.run):
        block, is_summary = [(each, *matches[each.piece]) for each in group], False
        is_sure = any(
            (n and each.kind in kinds) or odds * times[each.kind] < BY_CHANCE**2 for each, odds, n in block
        )
        for each, _, count in block:
            own, doubt = pieces[each.piece], ""
            is_summary = run == foot and (is_summary or (each.displaces and each.statistic in WORDS))
            is_summary |= bool(is_sure and count) and not (
                are_pairs and run == foot and each.kind[1] and not found
            )
            is_level = each.kind[1] and (uses[each.label] > 2 or len(rows) > foot)  # such as Total fat
            is_far = not is_level and 2 * (abs(own[SUM]) > 1.5 * largest).sum() > own[COUNT].sum()
            if not each.label:
                is_summary, sums = False, sum(map(is_half, own[SUM], own[SUM] + data[:, SUM].sum(0)))
                doubt = "equals the sums of the rows above it" if sums > 1 and run > 3 else ""
            elif is_summary and are_pairs and run < foot and each.statistic == "sum":
                doubt = "could be a subtotal or a level of its own"
            elif not (is_summary or (is_sure and count)) and each.statistic == "sum":
                is_likely = is_far or each.kind in kinds or re.match("(?i)sub.?tot|grand", each.label)
                doubt = "looks like a subtotal or total, but is not the sum of its rows" if is_likely else ""
            where = f"{locate(each.row.line)}, {quoted(each.row.text, 40)},"
            if doubt and refuses:
                where = where if each.label else f"The last row, l{where[1:]}"
                raise question(f"{where} {doubt}. ", is_last=each is rows[-1] and run == foot)
            if is_summary:
                found.append(each)
            elif each.statistic in WORDS and times[each.kind] == 1:
                notes.append(Note("kept_summary", f"{where} summarises no rows, so it was read as data."))
    totals = [each.row for each in found if each.statistic == "sum"]
    others = [each.row for each in found if each.statistic != "sum"]
    notes += skipped("skipped_total", "as a total or subtotal", totals)
    return totals + others, notes + skipped("skipped_footer", "as an average or other summary", others)


def question(doubt: str, is_last: bool) -> SlopewiseError:
    fix = Message("Leave it out with ", Advice("skip_footer", 1)) if is_last else "Remove such rows"
    return SlopewiseError(doubt, fix, ", or keep it with ", Advice("skip_footer", 0), ".")


def skipped(code: str, why: str, rows: Sequence[Row]) -> list[Note]:
    if not rows:
        return []
    start = f"from line {rows[0].line}: {quoted(rows[0].text, 40)}"
    return [Note(code, f"Skipped {counted(len(rows), 'row')} {why}, {start}.")]


def _matched(
    rows: Sequence[Labelled], pieces: Array, foot: int
) -> tuple[dict[int, tuple[float, int]], Counter[tuple[str, bool]]]:
    """Each row's match with a group above it, one below or the whole table; and each kind's score."""
    is_data = np.ones(len(pieces), bool)
    is_data[[row.piece for row in rows]] = False
    edges = deque[int](maxlen=MOST_GROUPS)  # the pieces of the latest summaries, where a group may begin
    matches: dict[int, tuple[float, int]] = {}
    lead = Counter[tuple[str, bool]]()  # matches less failures
    for at, row in enumerate(rows):
        spans = chain(
            (slice(edge, row.piece) for edge in (*edges, 0)),
            (slice(row.piece, below.piece) for below in rows[at + 1 : at + MOST_GROUPS]),
            (slice(row.piece, None), slice(None)),
        )
        parts = filter(len, (pieces[span][is_data[span]] for span in spans))
        is_tried = lead[row.kind] > -MOST_FAILURES or row.run == foot
        match = next(_matches(row, pieces[row.piece], parts), None) if is_tried else None
        matches[row.piece], is_data[row.piece] = match or (1.0, 0), not match
        lead[row.kind] += 1 if match else -1
        edges.extendleft([row.piece] if match else [])
    return matches, lead


def _matches(row: Labelled, own: Array, parts: Iterator[Array]) -> Iterator[tuple[float, int]]:
    """For each part that the row may summarise: the odds of so good a match by chance, and its rows."""
    values = np.where(own[COUNT] > 0, own[SUM], np.nan)
    for tried, part in enumerate(parts, 1):
        # Tables of means often call their last row a total.
        for statistic in ("sum", "mean") if row.statistic == "sum" else (row.statistic,):
            with np.errstate(all="ignore"):
                error, allowed, spread = _compared(values, part, statistic, row.steps)
                width = np.maximum(row.steps, 2 * error)
                chances = width / (spread + width)
            agrees, is_given = error <= allowed + 1e-5 * abs(values), ~np.isnan(values)
            telling, misses = agrees & (chances < 0.4) & (values != 0), int((is_given & ~agrees).sum())
            # A row of totals often has a rate or an average among them.
            prior, miss = (0.2, 3.0) if statistic == "sum" else (1.0, 30.0)
            odds = np.exp(
                min(0, np.log(chances[telling]).sum() + np.log(prior * tried) + misses * np.log(miss))
            )
            if (odds < BY_CHANCE and telling.any() and (statistic == "sum" or agrees.sum() > misses)) or (
                agrees.any() and not misses
            ):
                yield float(odds), int(part[:, COUNT].sum(0).max())


def _compared(
    values: Array, part: Array, statistic: str, steps: Array | float
) -> tuple[Array, Array | float, Array]:
    """How far values are from a statistic, how far rounding could take them, and how far chance could."""
    counts, least, most = part[:, COUNT], np.fmin.reduce(part[:, MIN]), np.fmax.reduce(part[:, MAX])
    count, total = counts.sum(0), part[:, SUM].sum(0)
    if statistic == "sum":  # the rows may have been rounded after they were added up
        is_a_row = (values == least) | (values == most)
        spread = np.where(is_a_row, 0, abs(values) + most - least)
        return abs(values - total), steps * np.sqrt(count) / 2, spread
    mean, medians = total / count, part[:, MEDIAN]
    squares = np.nansum((counts - 1) * part[:, VARIANCE], 0)
    squares += np.nansum(counts * (part[:, SUM] / counts - mean) ** 2, 0)
    targets = {
        "mean": [mean],
        "median": [np.clip(values, np.fmin.reduce(medians), np.fmax.reduce(medians))],
        "min": [least],
        "max": [most],
        "count": [count],
        "sd": [np.sqrt(squares / (count - 1)), np.sqrt(squares / count)],
    }.get(statistic, [np.nan * mean])
    return abs(values - np.array(targets)).min(0), steps * 0.501, most - least
