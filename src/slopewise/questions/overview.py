"""What each column of a table holds, and how the columns of numbers go together."""

from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from slopewise.support import limits
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level
from slopewise.support.notes import Note
from slopewise.support.phrases import making_way, quoted
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch, Role
from slopewise.table.sample import Sample, merge_samples, sample_of

MOST_LEVELS_COUNTED = 100_000
SCHEMA = {
    "column": pl.String,
    "type": pl.String,
    "blanks": pl.Int64,
    "min": pl.Float64,
    "max": pl.Float64,
    "mean": pl.Float64,
    "sd": pl.Float64,
    "levels": pl.Int64,
}


@dataclass(frozen=True, slots=True, eq=False)
class Overview:
    rows: int
    columns: pl.DataFrame
    correlation: pl.DataFrame  # each pair over the rows that have both
    sample: Sample
    notes: tuple[Note, ...]


@dataclass(frozen=True, slots=True, eq=False)
class _Totals:
    rows: int
    blanks: Array
    low: Array
    high: Array
    pairs: Array  # for each pair of columns: counts, sums, sums of squares and cross-products
    levels: list[set[Level]]
    sample: Sample

    def __add__(self, other: "_Totals") -> "_Totals":
        levels = [
            a if len(a) > MOST_LEVELS_COUNTED else a | b
            for a, b in zip(self.levels, other.levels, strict=True)
        ]
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return _Totals(
            self.rows + other.rows,
            self.blanks + other.blanks,
            low,
            high,
            self.pairs + other.pairs,
            levels,
            merge_samples(self.sample, other.sample),
        )


@rereading
def overview(table: Table) -> Overview:
    if len(table.names) > limits.DESIGN_COLUMNS:
        raise SlopewiseError(
            f"There are {len(table.names):,} columns in {table.title}, and the limit is "
            f"{limits.DESIGN_COLUMNS:,}."
        )
    kinds = {name: table.kind(name) for name in table.names}
    numeric = [name for name, kind in kinds.items() if kind in ("number", "flag", "date")]
    roles: dict[str, Role] = {
        name: "number" if name in numeric else "text" for name, kind in kinds.items() if kind != "nested"
    }
    texts, centre = [name for name in roles if name not in numeric], np.zeros(len(numeric))

    def plan(first: Batch) -> partial[_Totals]:
        for at, name in enumerate(numeric):
            values = first.numbers(name)[:1000]
            values = np.sort(values[np.isfinite(values)])
            centre[at] = values[len(values) // 2] if len(values) else 0.0
        return partial(_totals, numeric, texts, centre, table.size)

    totals = table.fold_from_first(roles, plan, _Totals.__add__)
    counts, sums, squares, products = totals.pairs
    with np.errstate(all="ignore"):
        spreads = np.sqrt(np.maximum(squares - sums**2 / counts, 0.0))
        correlation = np.clip((products - sums * sums.T / counts) / spreads / spreads.T, -1, 1)
        correlation[(spreads * spreads.T) == 0] = np.nan
        means = centre + (sums / counts).diagonal()
        deviations = (spreads / np.sqrt(counts - 1)).diagonal()
    np.fill_diagonal(correlation, np.round(correlation.diagonal()))
    ranges = dict(
        zip(numeric, np.column_stack([totals.low, totals.high, means, deviations]).tolist(), strict=True)
    )
    blanks = dict(zip([*numeric, *texts], totals.blanks.tolist(), strict=True))
    levels = {
        name: len(found)
        for name, found in zip(texts, totals.levels, strict=True)
        if len(found) <= MOST_LEVELS_COUNTED
    }
    rows = [
        (
            name,
            kind,
            totals.rows if kind == "blank" else blanks.get(name),
            *ranges.get(name, [None] * 4),
            levels.get(name),
        )
        for name, kind in kinds.items()
    ]
    notes = [
        Note("mixed_column", f"{quoted(name)} is mostly numbers or dates, but has words among them.")
        for name, kind in kinds.items()
        if kind == "mixed"
    ]
    by_name = dict(zip(making_way(numeric, ["column"]), correlation, strict=True))
    frame = pl.DataFrame({"column": pl.Series(numeric, dtype=pl.String), **by_name}, nan_to_null=True)
    return Overview(
        totals.rows,
        pl.DataFrame(rows, SCHEMA, orient="row").fill_nan(None),
        frame,
        totals.sample,
        (*table.notes(list(roles)), *notes),
    )


def _totals(numeric: list[str], texts: list[str], centre: Array, total: int | None, batch: Batch) -> _Totals:
    values = np.array([batch.numbers(name) for name in numeric], dtype=np.float64).reshape(
        len(numeric), batch.count
    )
    low = np.fmin.reduce(values, axis=1, initial=np.nan)
    high = np.fmax.reduce(values, axis=1, initial=np.nan)
    known = np.isfinite(values)
    shifted = np.where(known, values - centre[:, None], 0.0)
    present = known.astype(np.float64)
    with np.errstate(all="ignore"):
        pairs = np.stack(
            [present @ present.T, shifted @ present.T, shifted**2 @ present.T, shifted @ shifted.T]
        )
    blanks = np.array([np.count_nonzero(batch.blanks(name)) for name in (*numeric, *texts)], dtype=np.int64)
    levels = [set(islice(batch.labels(name).present(), MOST_LEVELS_COUNTED + 1)) for name in texts]
    return _Totals(batch.count, blanks, low, high, pairs, levels, sample_of(batch, total))
