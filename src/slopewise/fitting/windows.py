"""A separate fit for every window of rows. The columns used are held in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import add

import numpy as np
import polars as pl

from slopewise.design.observations import Reader
from slopewise.design.screening import meets
from slopewise.fitting.groups import MOST_NOTES, series_of_groups
from slopewise.fitting.groups_at_once import suits
from slopewise.fitting.groups_in_turn import results_of, unfitted
from slopewise.fitting.keys import numbered, order_column, role_of_labels
from slopewise.fitting.pipeline import read_through, reader_for
from slopewise.fitting.request import Request, request_for
from slopewise.fitting.windows_at_once import RESULTS, Windows, fit_together
from slopewise.options import Options
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, making_way, named
from slopewise.support.progress import progress
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch, Labels, concatenate
from slopewise.table.sources.batches import BatchTable
from slopewise.table.sources.kept import only


@dataclass(frozen=True, slots=True, eq=False)
class _Series:
    """The rows in the order that windows take them, with the gaps that unusable rows leave."""

    usable: Batch
    places: Array  # in the input
    sources: Array  # in `usable`, or -1 for a gap
    groups: pl.DataFrame  # one row for each
    sizes: Array  # of each group
    unplaced: int  # rows with a blank in the columns that place them


@rereading
def fit_rolling(
    formula: str, table: Table, options: Options, window: int | None, order: str | None, by: tuple[str, ...]
) -> tuple[pl.DataFrame, list[Note]]:
    by, order = tuple(dict.fromkeys(map(table.resolve, by))), order and order_column(order, table)
    request = request_for(formula, table, options, [*by, *filter(None, [order])])
    if "level" in request.options.given:
        raise SlopewiseError(
            Advice("level"), " does not apply to rolling fits, which give no intervals. Leave it out."
        )
    reader = replace(reader_for(request, table), is_wide=False)
    found = read_through(request, reader, table)
    reader = found.observations.reader
    reader = replace(reader, design=replace(reader.design, centring=None))
    series = _series(reader, table, order, by)
    least = window or 1 + len(reader.design.formula.terms) + reader.design.formula.intercept
    if least > (most := int(series.sizes.max())):
        asked = Message(Advice("window", window), " is too long") if window else f"A fit needs {least:,} rows"
        raise SlopewiseError(
            asked, f": {'the largest group has' if by else 'there are'} {counted(most, 'row')}."
        )
    windows = Windows(series.places, series.sources, series.sizes, window, least)
    together, unsure = (
        fit_together(reader, series.usable, windows, request.options.cov)
        if suits(request, reader)
        else ([], windows.ends())
    )
    remarks: dict[Note, int] = {}
    alone = list(_in_turn(request, reader, table, series.usable, windows, unsure, remarks))
    results = pl.concat([*together, pl.DataFrame(alone, {"end": pl.Int64, **RESULTS}, orient="row")])
    if not results["end"].is_sorted():
        results = results.sort("end", maintain_order=True)
    notes = [
        *found.notes,
        *_notes(series, least, results, remarks, [*by, *filter(None, [order])], found.notes),
    ]
    if not by:
        return results.drop("end"), notes
    group = np.arange(len(series.sizes)).repeat(series.sizes)[results["end"].to_numpy()]
    return series.groups[group].hstack(results.drop("end")), notes


def _series(reader: Reader, table: Table, order: str | None, by: Sequence[str]) -> _Series:
    own, where = reader.roles, reader.design.formula.where
    roles = {name: role_of_labels(name, table) for name in by} | own

    def work(batch: Batch) -> list[tuple[Batch, Array, list[Labels]]]:
        is_asked = np.ones(batch.count, bool)
        for omission in reader.omissions:
            is_asked &= ~omission.of(batch.numbering)
        if where is not None:
            is_asked &= meets(where, batch, reader.design)
        return [(reader.usable(only(batch, own)), is_asked, [batch.labels(name) for name in by])]

    batches, masks, labels = zip(*table.fold(roles, work, add), strict=True)
    usable, is_asked = concatenate(batches), np.concatenate(masks)
    columns = [numbered(each) for each in zip(*labels, strict=True)]
    keys, is_placed = [codes for _, codes in columns], is_asked.copy()
    for codes in keys:
        is_placed &= codes >= 0
    if order:
        keys.append(np.concatenate(table.fold({order: "number"}, lambda batch: [batch.numbers(order)], add)))
        is_placed &= ~np.isnan(keys[-1])
    if not len(places := np.flatnonzero(is_placed)):
        raise SlopewiseError(
            f"No rows are left: each has a blank in {named([*by, order][: len(keys)], last='or')}."
        )
    if keys:
        places = places[np.lexsort([each[places] for each in keys[::-1]])]
    changes = np.zeros(len(places) - 1, bool)
    for _, codes in columns:
        changes |= np.diff(codes[places]) != 0
    starts = np.append(0, np.flatnonzero(changes) + 1)
    groups = [
        series_of_groups(shown, known.levels, table.kind(name)).gather(codes[places[starts]])
        for name, shown, (known, codes) in zip(by, making_way(by, RESULTS), columns, strict=True)
    ]
    sources = np.full(len(is_asked), -1)
    sources[usable.numbering] = np.arange(usable.count)
    sizes, unplaced = np.diff(starts, append=len(places)), int(is_asked.sum()) - len(places)
    return _Series(usable, places, sources[places], pl.DataFrame(groups), sizes, unplaced)


def _in_turn(
    request: Request,
    reader: Reader,
    table: Table,
    usable: Batch,
    windows: Windows,
    ends: Array,
    remarks: dict[Note, int],
) -> Iterator[tuple[object, ...]]:
    """Each of these windows through the whole pipeline. `remarks` counts the windows that have each note."""
    if not len(ends):
        return
    design, orders = reader.design, {name: table.level_order(name) for name in reader.roles}
    request = replace(request, options=replace(request.options, exclude=()))
    with progress("Fitting windows", len(ends)) as advance:
        for done, (start, end) in enumerate(
            zip(windows.starts_of(ends).tolist(), ends.tolist(), strict=True)
        ):
            sources = windows.sources[start : end + 1]
            rows = design.filling.emptied(usable.take(sources[sources >= 0]))
            own = BatchTable(rows, design.kinds, orders)
            own.title = "this window"
            fitted, notes = (
                results_of(request, own, design)
                if rows.count
                else (unfitted(design.terms(bool(request.options.absorb)), 0, "no_rows"), [])
            )
            for note in notes:
                remarks[note] = remarks.get(note, 0) + 1
            yield from ((end, int(windows.places[end]), *each[:3], *each[5:]) for each in fitted)
            advance(done + 1)


def _notes(
    series: _Series,
    least: int,
    results: pl.DataFrame,
    remarks: dict[Note, int],
    placing: Sequence[str],
    said: Sequence[Note],
) -> Iterator[Note]:
    if series.unplaced:
        blank = named(placing, last="or")
        yield Note("dropped_no_key", f"Left out {counted(series.unplaced, 'row')} with a blank in {blank}.")
    if short := int(np.count_nonzero(series.sizes < least)):
        yield Note("short_groups", f"Left out {counted(short, 'group')} with under {least:,} rows.", True)
    for note in [each for each in remarks if each not in said][:MOST_NOTES]:
        yield Note(note.code, Message(f"In {counted(remarks[note], 'window')}: ", note.message), True)
    if troubled := results["end"].filter(results["status"] != "ok").n_unique():
        message = f"{counted(troubled, 'window')} could not be fitted in full. See the status column."
        yield Note("windows_in_trouble", message)
