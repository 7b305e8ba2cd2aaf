"""A separate fit for every group of rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from slopewise.design.first_pass import FirstPass
from slopewise.fitting.grouping import Grouping, gathering
from slopewise.fitting.groups_at_once import fit_together, suits
from slopewise.fitting.groups_in_turn import fit_in_turn, unfitted
from slopewise.fitting.pipeline import read_through, reader_for
from slopewise.fitting.request import request_for
from slopewise.options import Options
from slopewise.support.advice import Advice, Message
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, making_way, named
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Labels
from slopewise.table.values.series import series_of_levels
from slopewise.table.vocabulary import Vocabulary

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
MOST_NOTES, MOST_NAMED = 12, 5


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
    reader = reader_for(request, table, by=by)
    found = read_through(request, reader, table, beside=gathering(by) if suits(request, reader) else None)
    together = fit_together(found, request.options.cov)
    grouping, alike = together.grouping, {int(groups[0]): groups for groups in together.alike}

    rows: list[tuple[object, ...]] = []
    remarks: dict[Note, list[int]] = {}
    statuses, status_of = ["ok"], np.zeros(len(grouping), np.intp)
    pending = np.union1d(together.unsure, np.array([*alike], np.intp))
    for group, fitted, serious in (
        fit_in_turn(request, found.observations, grouping, pending) if len(pending) else ()
    ):
        if group in alike:
            status_of[alike[group]] = len(statuses)
            statuses.append(str(fitted[0][-1]))
        else:
            rows += [(group, *result) for result in fitted]
        for note in serious:
            remarks.setdefault(note, []).extend(alike[group].tolist() if group in alike else [group])

    levels, codes = _with_emptied(found, grouping)
    emptied, terms = range(len(grouping), len(codes[0])), found.design.terms(bool(request.options.absorb))
    rows += [(group, *result) for group in emptied for result in unfitted(terms, 0, "no_rows")]
    results = pl.DataFrame(rows, {"group": pl.Int64, **RESULTS}, orient="row")
    if (batched := together.results) is not None:
        status = pl.Series(statuses).gather(status_of[batched["group"].to_numpy()])
        results = pl.concat([batched.with_columns(status=status), results])
    if rows:
        places = np.argsort(np.lexsort(codes[::-1]))
        results = results[np.argsort(places[results["group"].to_numpy()], kind="stable")]

    notes = [*found.notes, *_notes_on(remarks, levels, codes, found.notes)]
    if troubled := results.filter(pl.col("status") != "ok")["group"].n_unique():
        message = f"{counted(troubled, 'group')} could not be fitted in full. See the status column."
        notes.append(Note("groups_in_trouble", message, serious=bool(emptied)))
    groups = pl.DataFrame(
        [
            series_of_groups(shown, own, found.design.kinds[name]).gather(at)
            for name, shown, own, at in zip(by, making_way(by, RESULTS), levels, codes, strict=True)
        ]
    )
    return groups[results["group"]].hstack(results.drop("group")), notes


def _with_emptied(found: FirstPass, grouping: Grouping) -> tuple[list[list[Level]], list[Array]]:
    """Each `by` column's levels, and its code for each group and then for each that lost all its rows."""
    reader = found.observations.reader
    levels, codes = [reader.vocabularies[name].levels for name in reader.by], list(grouping.codes())
    if not found.thinned:
        return levels, codes
    labels = [[own[code] for code in at.tolist()] for own, at in zip(levels, codes, strict=True)]
    emptied = found.thinned.difference(zip(*labels, strict=True))
    for at, more in enumerate(zip(*emptied, strict=True)):
        known = Vocabulary({*levels[at], *more})
        own = [*labels[at], *more]
        levels[at], codes[at] = known.levels, known.codes_of(Labels(np.arange(len(own)), own))
    return levels, codes


def _notes_on(
    remarks: dict[Note, list[int]],
    levels: Sequence[Sequence[Level]],
    codes: Sequence[Array],
    said: Sequence[Note],
) -> list[Note]:
    """Each group's serious notes, said once for all the groups that share one."""

    def name(group: int) -> str:
        return ", ".join(level_label(own[at[group]]) for own, at in zip(levels, codes, strict=True))

    new = [(note, sorted(groups)) for note, groups in remarks.items() if note not in said]
    notes = []
    for note, groups in new[:MOST_NOTES]:
        where = f"In group{'s' * (len(groups) > 1)} {named(map(name, groups), MOST_NAMED)}: "
        notes.append(Note(note.code, Message(where, note.message), True))
    if more := new[MOST_NOTES:]:
        notes.append(Note("more_notes", f"Other groups have {counted(len(more), 'more note')}.", True))
    return notes


def series_of_groups(name: str, levels: list[Level], kind: str) -> pl.Series:
    values = series_of_levels(name, levels)
    if kind == "date":
        return values.str.to_date() if (values.str.len_bytes() == 10).all() else values
    return values.cast(pl.Boolean) if kind == "flag" else values
