"""Each of some groups through the whole pipeline, which is slow but always has its digits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from slopewise.design.design import Design
from slopewise.design.evaluation import levels_in
from slopewise.design.observations import Observations
from slopewise.fitting.grouping import Grouping
from slopewise.fitting.pipeline import read_through, reader_for, solved
from slopewise.fitting.request import Request
from slopewise.formula.tree import Category, label
from slopewise.linalg.extended import as_extended
from slopewise.model.estimates import estimates
from slopewise.model.model import Model
from slopewise.questions.combinations import is_estimable
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.notes import Note
from slopewise.support.phrases import named
from slopewise.support.progress import progress
from slopewise.table.batch import Batch, concatenate
from slopewise.table.sources.batches import BatchTable

MOST_CELLS_GATHERED = 2**25
SAID_OF_ALL_ROWS = ("blank_as_level", "similar_levels")
Result = tuple[object, ...]  # a term, its coef, se, t and p, and the group's n, r2 and status


def fit_in_turn(
    request: Request, observations: Observations, grouping: Grouping, pending: Array
) -> Iterator[tuple[int, list[Result], list[Note]]]:
    """Each group with its results and serious notes. The rows of only some are in memory at a time."""
    reader, table = observations.reader, observations.table
    request = replace(request, options=replace(request.options, exclude=()))
    orders = {name: table.level_order(name) for name in reader.roles}
    cells = observations.count * len(pending) // len(grouping) * len(reader.roles)
    done = 0
    with progress("Fitting groups", len(pending)) as advance:
        for groups in np.array_split(pending, min(1 + cells // MOST_CELLS_GATHERED, len(pending))):
            batch, of_row = _gathered(observations, grouping, groups)
            order = np.argsort(of_row, kind="stable")
            for group, rows in zip(
                groups.tolist(), np.split(order, of_row[order].searchsorted(groups[1:])), strict=True
            ):
                own = BatchTable(reader.design.filling.emptied(batch.take(rows)), reader.design.kinds, orders)
                yield group, *results_of(request, own, reader.design)
                advance(done := done + 1)


def _gathered(observations: Observations, grouping: Grouping, wanted: Array) -> tuple[Batch, Array]:
    reader = observations.reader

    def work(batch: Batch) -> list[tuple[Batch, Array]]:
        usable = reader.usable(batch)
        keys = grouping.of_rows(reader.encoded(usable, False))
        chosen = np.flatnonzero(np.isin(keys, wanted))
        return [(usable.take(chosen), keys[chosen])]

    parts = observations.table.fold(reader.roles, work, lambda a, b: a + b)
    return concatenate([batch for batch, _ in parts]), np.concatenate([keys for _, keys in parts])


def bases_of(design: Design) -> dict[Category, tuple[Level, ...]]:
    """The levels that terms start from. Every group keeps them, so that a term means the same in all."""
    return {
        category: design.levels[category][:1]
        for block in design.blocks
        for category, levels in zip(block.categories, block.levels, strict=True)
        if len(levels) < len(design.levels[category])
    }


def _status(model: Model, lacks_base: bool) -> str:
    if lacks_base:
        return "no_base_level"
    if model.statistics.get("df_resid") == 0:
        return "too_few_rows"
    if len(model.aliased) > len(model.bases):
        return "singular"
    return "ok" if model.converged else "not_converged"


def unfitted(terms: Sequence[str], rows: int, status: str) -> list[Result]:
    return [(term, None, None, None, None, rows, None, status) for term in terms]


def results_of(request: Request, table: BatchTable, whole: Design) -> tuple[list[Result], list[Note]]:
    bases = bases_of(whole)
    try:
        model = solved(request, read_through(request, reader_for(request, table), table, levels=bases))
    except SlopewiseError as error:
        return unfitted(whole.terms(bool(request.options.absorb)), table.size, f"failed: {error}"), []
    batch = next(table.batches(model.design.roles))
    lacking = [
        each for each, (base,) in bases.items() if base not in levels_in(each, batch, model.design).present()
    ]
    notes = [note for note in model.notes if note.serious and note.code not in SAID_OF_ALL_ROWS]
    found = estimates(model)
    values = np.array([found.coef, found.se, found.t, found.p])
    if lacking:
        values[:, ~is_estimable(model, as_extended(np.eye(values.shape[1])))] = np.nan
        base = named(f"{label(each)}[{level_label(bases[each][0])}]" for each in lacking)
        notes = [note for note in notes if note.code != "aliased"]
        notes.append(
            Note("no_base_level", f"No row is {base}, so terms that start from it have no estimate.", True)
        )
    status, r2 = _status(model, bool(lacking)), model.statistics.get("r2")
    cells = np.where(np.isnan(values), np.array(None), values).T.tolist()
    return [(term, *cells[at], table.size, r2, status) for term, at in model.terms.items()], notes
