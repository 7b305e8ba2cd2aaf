"""A separate fit for every group of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from slopewise.design.observations import Observations
from slopewise.fitting.assembly import Request
from slopewise.fitting.pipeline import fit_model, reader_for, request_for, surveyed
from slopewise.linalg.grouped import fit_groups
from slopewise.linalg.moments import SMALL_CELLS
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import ChangedRows, RowSource
from slopewise.model.estimates import estimates, two_sided
from slopewise.model.model import Model
from slopewise.options import Options
from slopewise.solvers import least_squares
from slopewise.support import threads
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, making_way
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
MOST_BATCHED_TERMS = 20
MOST_CELLS_GATHERED = 2**25
Result = tuple[str, float | None, float | None, float | None, float | None, int, float | None, str]


@rereading
def fit_by(
    formula: str, table: Table, options: Options, by: tuple[str, ...]
) -> tuple[pl.DataFrame, list[Note]]:
    if not (by := tuple(dict.fromkeys(map(table.resolve, by)))):
        raise SlopewiseError("by must name at least one column.")
    request = request_for(formula, table, options, by)
    if "level" in request.options.given:
        raise SlopewiseError(
            "level does not apply to a fit by groups, which gives no intervals. Leave it out."
        )
    found = surveyed(request, reader_for(request, table, by=by), table, None)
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
    is_plain = is_plain and design.formula.intercept and not design.categories and not design.standards
    if is_plain and design.width <= MOST_BATCHED_TERMS and observations.count * design.width > SMALL_CELLS:
        batched, pending = _all_at_once(source, len(keys), design.names)
        frames.append(batched)
    one_by_one = _one_by_one(request, observations, sizes, keys, pending) if len(pending) else ()
    frames.append(pl.DataFrame(list(one_by_one), {"group": pl.Int64, **RESULTS}, orient="row"))
    results = pl.concat(frames).sort("group", maintain_order=True) if len(pending) else frames[0]

    codes = np.unravel_index(keys[results["group"].to_numpy()], sizes)
    columns = [
        _levels(shown, observations.reader.vocabularies[name].levels, design.kinds[name]).gather(each)
        for name, shown, each in zip(by, making_way(by, RESULTS), codes, strict=True)
    ]
    notes = list(found.notes)
    if troubled := results.filter(pl.col("status") != "ok")["group"].n_unique():
        notes.append(
            Note(
                "groups_in_trouble",
                f"{counted(troubled, 'group')} could not be fitted in full. See the status column.",
            )
        )
    return pl.DataFrame([*columns, *results.drop("group")]), notes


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
) -> Iterator[tuple[object, ...]]:
    """Gather the rows of some groups at a time, and give each group the whole pipeline."""
    reader, table = observations.reader, observations.table
    request = replace(request, options=replace(request.options, exclude=()))
    orders = {name: table.level_order(name) for name in reader.roles}
    rounds = (
        -(-observations.count * len(pending) // len(keys) * len(reader.roles) // MOST_CELLS_GATHERED) or 1
    )
    terms, done = reader.design.terms(bool(request.options.absorb)), 0
    with progress("Fitting groups", len(pending)) as advance:
        for groups in np.array_split(pending, min(rounds, len(pending))):
            batch, of_row = _gathered(observations, sizes, keys[groups])
            order = np.argsort(of_row, kind="stable")
            for group, rows in zip(
                groups.tolist(), np.split(order, of_row[order].searchsorted(keys[groups][1:])), strict=True
            ):
                own = BatchTable(batch.take(rows), reader.design.kinds, orders)
                yield from ((group, *result) for result in _results(request, own, terms))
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


def _status(model: Model) -> str:
    if model.statistics.get("df_resid") == 0:
        return "too_few_rows"
    if model.aliased:
        return "singular"
    return "ok" if model.converged else "not_converged"


def _results(request: Request, table: BatchTable, terms: Sequence[str]) -> list[Result]:
    try:
        model = fit_model(request, table)
    except SlopewiseError as error:
        return [(term, None, None, None, None, table.size, None, f"failed: {error}") for term in terms]
    status, found = _status(model), estimates(model)
    values = [
        [None if np.isnan(value) else value for value in each.tolist()]
        for each in (found.coef, found.se, found.t, found.p)
    ]
    return [
        (
            term,
            values[0][at],
            values[1][at],
            values[2][at],
            values[3][at],
            table.size,
            model.statistics.get("r2"),
            status,
        )
        for term, at in model.terms.items()
    ]
