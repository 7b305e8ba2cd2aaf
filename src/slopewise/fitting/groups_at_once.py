"""Least squares for all the groups together, laid out as each group's own fit would be."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from slopewise.design.centring import centres_for, with_centres
from slopewise.design.design import Design
from slopewise.design.encoding import encode
from slopewise.design.first_pass import FirstPass
from slopewise.design.observations import Observations, Reader
from slopewise.fitting.grouping import (
    RESPONSE,
    Grouping,
    Parts,
    appended,
    columns_of,
    dummy_of,
    merged,
    parts_of,
)
from slopewise.fitting.groups_in_turn import bases_of
from slopewise.fitting.request import Request
from slopewise.formula.tree import Category
from slopewise.linalg.group_refinement import refined
from slopewise.linalg.group_sandwich import with_robust_errors
from slopewise.linalg.grouped import GroupSolutions, solve_groups
from slopewise.linalg.moments import SMALL_CELLS
from slopewise.linalg.sources import ChangedRows
from slopewise.model.distributions import two_sided
from slopewise.solvers import least_squares
from slopewise.support import threads
from slopewise.support.arrays import Array
from slopewise.table.batch import Batch


@dataclass(frozen=True, slots=True, eq=False)
class Together:
    grouping: Grouping
    results: pl.DataFrame | None  # without a status
    unsure: Array  # the groups that have no results
    alike: list[Array]  # groups in the same trouble, of which any one's status and notes serve for all


def suits(request: Request, reader: Reader) -> bool:
    """What a transform learns, it must learn from each group alone."""
    options = request.options
    return (
        request.solver is least_squares.SOLVER
        and options.given.keys() <= {"weights", "exclude", "where", "cov"}
        and request.formula.offset is None
        and not request.formula.instruments
        and options.cov != "hac"
        and not reader.design.learned
    )


def fit_together(found: FirstPass, cov: str) -> Together:
    """From the summaries that were gathered beside the first pass, if any were."""
    observations, parts = found.observations, found.beside
    if observations.count * found.design.width <= SMALL_CELLS:  # these are promised more digits
        parts = None
    centres = centres_for(found.design, found.moments) if parts else None
    if centres and (design := with_centres(found.design, centres)).centring:
        observations = replace(observations, reader=replace(observations.reader, design=design))
        parts = _gathered_again(observations)
    reader, design = observations.reader, observations.reader.design
    columns, vocabularies = columns_of(design), [reader.vocabularies[name] for name in reader.by]
    if not parts or not (whole := merged(parts, vocabularies, columns)):
        grouping = Grouping.of(observations)
        return Together(grouping, None, np.arange(len(grouping)), [])
    grouping, summary = whole
    places = {column: at for at, column in enumerate(summary.columns)}
    chosen = np.array([places[column] for column in (*columns, RESPONSE)])
    dummies = np.array([True, *[not numbers for numbers, _, _ in columns]])
    solutions = solve_groups(summary.moments, chosen, design.columns, dummies, cov != "classical")
    source = ChangedRows(observations, lambda rows: replace(rows, groups=(grouping.of_rows(rows),)))
    if cov != "classical":
        solutions = with_robust_errors(solutions, source, cov)
    elif design.columns.conversion is None:
        solutions = refined(solutions, source, design.columns, dummies)
    seen = {
        category: summary.moments.means[[places[dummy_of(category, level)] for level in levels]] > 0
        for category, levels in design.levels.items()
    }
    return _laid_out(grouping, design, solutions, seen)


def _gathered_again(observations: Observations) -> Parts:
    reader = observations.reader
    design = replace(reader.design, every_cell=True)

    def work(batch: Batch) -> Parts:
        return parts_of(reader.by, design, usable := reader.usable(batch), encode(design, usable))

    return observations.table.fold(reader.roles, work, appended)


def _laid_out(
    grouping: Grouping, design: Design, found: GroupSolutions, seen: dict[Category, Array]
) -> Together:
    """`seen` says which groups have each level. A group has terms for those, and keeps every base."""
    bases = bases_of(design)
    lacking = np.array([~seen[each][0] for each in bases], bool).reshape(len(bases), len(grouping))
    has = {each: own | (np.arange(len(own))[:, None] < (each in bases)) for each, own in seen.items()}
    terms = np.ones(found.kept.shape, bool)
    terms[0] = design.formula.intercept
    for column, (_, categories, cell) in enumerate(columns_of(design), 1):
        for category, level in zip(categories, cell, strict=True):
            terms[column] &= has[category][design.levels[category].index(level)]
    aliased, lacks_base = terms & ~found.kept, lacking.any(axis=0)
    safe = found.safe.copy()
    if design.centring or design.columns.giving_way:  # these change which term is dropped
        safe &= ~aliased.any(axis=0)
    for category in design.categories:
        if category.base is not None and category not in bases:
            safe &= seen[category][0]

    troubles = np.vstack(
        [
            lacking,
            aliased & ~lacks_base,
            found.kept & np.isnan(found.variances) & (found.df > 0),
            found.df == 0,
            np.isnan(found.r2),
            *[own & (own.sum(axis=0) == 1) for own in has.values() if len(own) > 1],
        ]
    )
    troubled = np.flatnonzero(safe & troubles.any(axis=0))
    kinds = np.unique(np.packbits(troubles[:, troubled], axis=0), axis=1, return_inverse=True)[1]
    order = np.argsort(kinds, kind="stable")
    alike = np.split(troubled[order], np.flatnonzero(np.diff(kinds[order])) + 1) if len(troubled) else []

    group, term = (terms & safe).T.nonzero()
    is_shown = np.where(lacks_base, found.estimable, found.kept)
    coef, variance = (
        np.where(is_shown, each, np.nan)[term, group] for each in (found.coefficients, found.variances)
    )
    se, df = np.sqrt(variance), found.df[group]
    t = coef / np.where(se > 0, se, np.nan)
    p = threads.in_order(lambda at: two_sided(t[at], df[at]), np.array_split(np.arange(len(t)), 4))
    results = {
        "group": group,
        "term": pl.Series(design.names).gather(term),
        "coef": coef,
        "se": se,
        "t": t,
        "p": np.concatenate(list(p)),
        "n": (found.df + found.kept.sum(axis=0)).astype(np.int64)[group],
        "r2": found.r2[group],
    }
    return Together(grouping, pl.DataFrame(results, nan_to_null=True), np.flatnonzero(~safe), alike)
