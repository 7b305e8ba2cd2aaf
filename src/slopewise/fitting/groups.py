"""A separate fit for every group of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from slopewise.design.design import Design
from slopewise.design.evaluation import levels_in
from slopewise.design.observations import Observations
from slopewise.fitting.pipeline import read_through, reader_for, solved
from slopewise.fitting.request import Request, request_for
from slopewise.formula.tree import Category, label
from slopewise.linalg.extended import as_extended
from slopewise.linalg.grouped import fit_groups
from slopewise.linalg.moments import SMALL_CELLS
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import ChangedRows, RowSource
from slopewise.model.distributions import two_sided
from slopewise.model.estimates import estimates
from slopewise.model.model import Model
from slopewise.options import Options
from slopewise.questions.combinations import is_estimable
from slopewise.solvers import least_squares
from slopewise.support import threads
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, making_way, named
from slopewise.support.progress import progress
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch, concatenate
from slopewise.table.sources.batches import BatchTable

RESULTS = {
    "term": pl.String,
    "coef": pl.Float64,
    "se": pl.Float64,
    "t": pl.Float64,
    "p": pl.Float64,
    "n": pl.Int64,
    "r2": pl.Float64,
    "status": pl.String,
}
MOST_BATCHED_TERMS, MOST_NOTES = 20, 12
MOST_CELLS_GATHERED = 2**25
Result = tuple[object, ...]  # a row of RESULTS


@rereading
def fit_by(
    formula: str, table: Table, options: Options, by: tuple[str, ...]
) -> tuple[pl.DataFrame, list[Note]]:
    if not (by := tuple(dict.fromkeys(map(table.resolve, by)))):
        raise SlopewiseError(Advice("by"), " must name at least one column.")
    request = request_for(formula, table, options, by)
    if "level" in request.options.given:
        raise SlopewiseError(
            Advice("level"), " does not apply to a fit by groups, which gives no intervals. Leave it out."
        )
    found = read_through(request, reader_for(request, table, by=by), table)
    observations, design = found.observations, found.design
    sizes = [len(observations.reader.vocabularies[name]) for name in by]
    if np.prod(sizes, dtype=float) >= 2**62:
        raise SlopewiseError(
            "The by columns have too many combinations of levels. Combine them into one column."
        )
    source = observations.cached()
    keys = np.arange(sizes[0])
    if len(by) > 1:
        keys = source.fold(lambda rows: np.unique(_keys(rows, sizes)), np.union1d)
        source = ChangedRows(
            source, lambda rows: replace(rows, groups=(keys.searchsorted(_keys(rows, sizes)),))
        ).cached()

    frames, pending = [], np.arange(len(keys))
    is_plain = request.solver is least_squares.SOLVER and not request.options.given.keys() - {
        "weights",
        "exclude",
    }
    is_plain = is_plain and design.formula.intercept and not design.categories and not design.learned
    if is_plain and design.width <= MOST_BATCHED_TERMS and observations.count * design.width > SMALL_CELLS:
        batched, pending = _all_at_once(source, len(keys), design.names)
        frames.append(batched)
    levels = [observations.reader.vocabularies[name].levels for name in by]
    remarks: dict[Note, list[int]] = {}
    rows: list[tuple[object, ...]] = []
    for group, fitted, serious in (
        _one_by_one(request, observations, sizes, keys, pending) if len(pending) else ()
    ):
        rows += [(group, *result) for result in fitted]
        for note in serious:
            remarks.setdefault(note, []).append(group)
    frames.append(pl.DataFrame(rows, {"group": pl.Int64, **RESULTS}, orient="row"))

    codes = np.unravel_index(keys, sizes)
    labels = [[each[code] for code in own.tolist()] for each, own in zip(levels, codes, strict=True)]
    emptied = sorted(found.thinned.difference(zip(*labels, strict=True))) if found.thinned else []
    terms = design.terms(bool(request.options.absorb))
    rows = [
        (len(keys) + at, *result) for at in range(len(emptied)) for result in _unfitted(terms, 0, "no_rows")
    ]
    frames.append(pl.DataFrame(rows, frames[-1].schema, orient="row"))
    for own, more in zip(labels, zip(*emptied, strict=True), strict=False):
        own.extend(more)
    groups = pl.DataFrame(
        [
            _levels(shown, own, design.kinds[name])
            for name, shown, own in zip(by, making_way(by, RESULTS), labels, strict=True)
        ]
    )
    results = pl.concat(frames)
    results = groups[results["group"]].hstack(results)
    if len(pending) or emptied:
        results = results.sort([*groups.columns] if emptied else "group", maintain_order=True)
    notes = [*found.notes, *_notes_on(remarks, labels, found.notes)]
    if troubled := results.filter(pl.col("status") != "ok")["group"].n_unique():
        message = f"{counted(troubled, 'group')} could not be fitted in full. See the status column."
        notes.append(Note("groups_in_trouble", message, serious=bool(emptied)))
    return results.drop("group"), notes


def _notes_on(
    remarks: dict[Note, list[int]], labels: Sequence[Sequence[Level]], said: Sequence[Note]
) -> list[Note]:
    """Each group's serious notes, said once for all the groups that share one."""
    notes = []
    for note, groups in remarks.items():
        if note not in said:
            names = named([", ".join(level_label(each[group]) for each in labels) for group in groups], 5)
            notes.append(
                Note(note.code, Message(f"In group{'s' * (len(groups) > 1)} {names}: ", note.message), True)
            )
    if more := notes[MOST_NOTES:]:
        notes[MOST_NOTES:] = [
            Note("more_notes", f"Other groups have {counted(len(more), 'more note')}.", True)
        ]
    return notes


def _keys(rows: Rows, sizes: Sequence[int]) -> Array:
    return np.asarray(np.ravel_multi_index(rows.groups[-len(sizes) :], sizes))


def _levels(name: str, levels: list[Level], kind: str) -> pl.Series:
    is_whole = all(type(level) is int for level in levels)
    values = pl.Series(
        name,
        levels,
        pl.Float64 if kind == "number" and not is_whole else None,
    )
    if kind == "date":
        return values.str.to_date() if (values.str.len_bytes() == 10).all() else values
    return values.cast(pl.Boolean) if kind == "flag" else values


def _all_at_once(source: RowSource, groups: int, names: Sequence[str]) -> tuple[pl.DataFrame, Array]:
    """The results of the groups that float64 can be trusted with, and which groups are left."""
    fits = fit_groups(source, groups)
    safe, terms = np.flatnonzero(fits.safe), len(names)
    coef = fits.coefficients.T[safe].ravel()
    se = fits.errors.T[safe].ravel()
    n = fits.counts[safe].repeat(terms)
    t = coef / se
    p = np.concatenate(
        list(
            threads.in_order(lambda at: two_sided(t[at], n[at] - terms), np.array_split(np.arange(len(t)), 4))
        )
    )
    term = pl.Series(names).gather(np.tile(np.arange(terms), len(safe)))
    columns = (
        safe.repeat(terms),
        term,
        coef,
        se,
        t,
        p,
        n,
        fits.r2[safe].repeat(terms),
        pl.repeat("ok", len(t), eager=True),
    )
    return pl.DataFrame(dict(zip(["group", *RESULTS], columns, strict=True))), np.flatnonzero(~fits.safe)


def _one_by_one(
    request: Request, observations: Observations, sizes: Sequence[int], keys: Array, pending: Array
) -> Iterator[tuple[int, list[Result], list[Note]]]:
    """Gather the rows of some groups at a time, and give each group the whole pipeline."""
    reader, table = observations.reader, observations.table
    request = replace(request, options=replace(request.options, exclude=()))
    orders = {name: table.level_order(name) for name in reader.roles}
    rounds = (
        -(-observations.count * len(pending) // len(keys) * len(reader.roles) // MOST_CELLS_GATHERED) or 1
    )
    done = 0
    with progress("Fitting groups", len(pending)) as advance:
        for groups in np.array_split(pending, min(rounds, len(pending))):
            batch, of_row = _gathered(observations, sizes, keys[groups])
            order = np.argsort(of_row, kind="stable")
            for group, rows in zip(
                groups.tolist(), np.split(order, of_row[order].searchsorted(keys[groups][1:])), strict=True
            ):
                own = BatchTable(batch.take(rows), reader.design.kinds, orders)
                yield group, *_results(request, own, reader.design)
                advance(done := done + 1)


def _gathered(observations: Observations, sizes: Sequence[int], wanted: Array) -> tuple[Batch, Array]:
    reader = observations.reader

    def work(batch: Batch) -> list[tuple[Batch, Array]]:
        usable = reader.usable(batch)
        keys = _keys(reader.encoded(usable, False), sizes)
        chosen = np.flatnonzero(np.isin(keys, wanted))
        return [(usable.take(chosen), keys[chosen])]

    parts = observations.table.fold(reader.roles, work, lambda a, b: a + b)
    return concatenate([batch for batch, _ in parts]), np.concatenate([keys for _, keys in parts])


def _bases(design: Design) -> dict[Category, tuple[Level, ...]]:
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
    if model.aliased:
        return "singular"
    return "ok" if model.converged else "not_converged"


def _unfitted(terms: Sequence[str], rows: int, status: str) -> list[Result]:
    return [(term, None, None, None, None, rows, None, status) for term in terms]


def _results(request: Request, table: BatchTable, whole: Design) -> tuple[list[Result], list[Note]]:
    bases = _bases(whole)
    try:
        model = solved(request, read_through(request, reader_for(request, table), table, levels=bases))
    except SlopewiseError as error:
        return _unfitted(whole.terms(bool(request.options.absorb)), table.size, f"failed: {error}"), []
    batch = next(table.batches(model.design.roles))
    lacking = [
        each for each, (base,) in bases.items() if base not in levels_in(each, batch, model.design).present()
    ]
    found, notes = estimates(model), [note for note in model.notes if note.serious]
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
