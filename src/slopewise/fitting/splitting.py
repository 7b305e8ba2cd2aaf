"""Folds and test shares that keep groups together, or that look only forward in time."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from operator import add

import numpy as np

from slopewise.design.observations import Reader
from slopewise.design.screening import Omission
from slopewise.fitting.keys import numbered, role_of_labels
from slopewise.fitting.request import Request
from slopewise.linalg.moments import Moments, merge, summarise_parts
from slopewise.linalg.rows import Rows
from slopewise.linalg.sources import ChangedRows
from slopewise.linalg.splits import AssignedFolds, Folds
from slopewise.linalg.summary import Summary
from slopewise.solvers.protocol import Problem, Solution, WideProblem
from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, named
from slopewise.table.base import Table
from slopewise.table.batch import Batch, Labels
from slopewise.table.sources.kept import only


@dataclass(frozen=True, slots=True)
class Scheme:
    """How rows are split: the columns that it must respect, and the seed for the rest."""

    seed: int
    groups: str | None = None
    order: str | None = None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for name in (self.groups, self.order) if name is not None))


@dataclass(frozen=True, slots=True, eq=False)
class Keys:
    """Of every row of a table, by its place."""

    scheme: Scheme
    usable: Array
    blank: Array  # rows that are unusable only for a blank in the scheme's columns
    groups: Array | None
    times: Array | None

    @staticmethod
    def of(scheme: Scheme, reader: Reader, table: Table) -> "Keys":
        groups, order, own = scheme.groups, scheme.order, reader.roles
        roles = ({groups: role_of_labels(groups, table)} if groups else {}) | own
        roles |= {order: "number"} if order else {}

        def work(batch: Batch) -> list[tuple[Array, Labels | None, Array | None]]:
            return [
                (
                    np.isin(batch.numbering, reader.usable(only(batch, own)).numbering),
                    batch.labels(groups) if groups else None,
                    batch.numbers(order) if order else None,
                )
            ]

        masks, labels, numbers = zip(*table.fold(roles, work, add), strict=True)
        codes, times = numbered(labels)[1] if groups else None, np.concatenate(numbers) if order else None
        usable = np.concatenate(masks)
        blank = usable & ((codes is not None and codes < 0) | (times is not None and np.isnan(times)))
        return Keys(scheme, usable & ~blank, blank, codes, times)

    @property
    def omissions(self) -> tuple[Omission, ...]:
        reason = f"with a blank in {named(self.scheme.columns, last='or')}"
        return (Omission("no_key", reason, self.blank.take),) if self.blank.any() else ()

    def without(self, rows: Array) -> "Keys":
        return replace(self, usable=self.usable & ~rows)

    def most_folds(self) -> int:
        most = [int(self.usable.sum())]
        if self.groups is not None:
            most.append(int(np.count_nonzero(np.bincount(self.groups[self.usable]))))
        if self.times is not None:
            most.append(len(np.unique(self.times[self.usable])) - 1)
        return min(most)

    def folds(self, count: int) -> Folds:
        if count > (most := self.most_folds()):
            raise SlopewiseError(
                f"The rows used have too few values of {named(self.scheme.columns)} for {count:,} folds: ",
                *([Advice("folds", most), " is the most."] if most > 1 else ["they cannot be split at all."]),
            )
        groups = periods = None
        if self.groups is not None:
            sizes = np.bincount(self.groups[self.usable], minlength=self.groups.max() + 1)
            groups = _evenly(sizes, count, self.scheme.seed)[self.groups]
        if self.times is not None:
            starts = _starts(np.sort(self.times[self.usable]), count)
            periods = (starts.searchsorted(self.times, "right") - 1).astype(np.int16)
        return AssignedFolds(count, self.scheme.seed, groups, periods)

    def holdout(self, share: float, last: bool) -> tuple[Array, Array]:
        """The rows to score, and those to keep from the fit."""
        held, kept_out = self.usable.copy(), np.zeros(len(self.usable), bool)
        if self.groups is not None:
            sizes = np.bincount(self.groups[self.usable])
            shuffled = np.random.default_rng(self.scheme.seed).permutation(np.flatnonzero(sizes))
            taken = np.abs(sizes[shuffled].cumsum()[:-1] - share * sizes.sum())
            chosen = np.isin(self.groups, shuffled[: taken.argmin() + 1 if len(taken) else 0])
            held, kept_out = held & chosen, kept_out | chosen
        if last or self.times is not None:
            times = np.arange(len(held)) if self.times is None else self.times
            ordered = np.sort(times[self.usable])
            changes = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
            gaps = np.abs(changes - len(ordered) + round(share * len(ordered)))
            later = times >= (ordered[changes[gaps.argmin()]] if len(changes) else np.inf)
            held, kept_out = held & later, kept_out | later
        if not held.any():
            values = f"values of {named(self.scheme.columns)}" if self.scheme.columns else "rows"
            raise SlopewiseError(f"There are too few usable {values} to hold some out for a test.")
        return held, kept_out & self.usable


def _evenly(sizes: Array, count: int, seed: int) -> Array:
    """Each group's fold: the emptiest so far, with the larger groups tending to come first."""
    order = np.argsort(-sizes * np.random.default_rng(seed).uniform(1, 2, len(sizes)))
    filled, folds = [(0, fold) for fold in range(count)], np.zeros(len(sizes), np.int16)
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        rows, fold = filled[0]
        folds[group] = fold
        heapq.heapreplace(filled, (rows + size, fold))
    return folds


def _starts(times: Array, count: int) -> Array:
    """Of each fold's period. They have equal rows or, where ties would empty one, equal distinct times."""
    starts: Array = times[len(times) - len(times) // (count + 1) * np.arange(count, 0, -1)]
    return starts if (np.diff(starts, prepend=times[0]) > 0).all() else _starts(np.unique(times), count)


def respecting(keys: Keys, request: Request) -> Request:
    """The request, with a solver whose own cross-validation splits the usable rows as `keys` do."""
    solver = request.solver
    if not (count := solver.folds(request.options)) or not keys.scheme.columns:
        return request
    if (count := min(count, keys.most_folds())) < 2:
        raise _no_choice(f"There are too few values of {named(keys.scheme.columns)}")
    folds = keys.folds(count)
    note = Note("alpha_folds", f"Its {counted(count, 'fold')} were made by {named(keys.scheme.columns)}.")

    def noted(solution: Solution) -> Solution:
        return replace(solution, notes=(*solution.notes[:1], note, *solution.notes[1:]))

    def solve(problem: Problem) -> Solution:
        given = {each.name: getattr(problem, each.name) for each in fields(problem)}
        return noted(solver.solve(_Split(**given, assigned=folds)))

    def solve_wide(problem: WideProblem) -> Solution:
        assert solver.solve_wide is not None
        return noted(solver.solve_wide(replace(problem, dealing=folds)))

    return replace(request, solver=replace(solver, solve=solve, solve_wide=solver.solve_wide and solve_wide))


def _no_choice(cause: str) -> SlopewiseError:
    return SlopewiseError(f"{cause} to choose alpha. Give ", Advice("alpha"), ".")


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class _Split(Problem):
    assigned: Folds

    @property
    def dealing(self) -> Folds:
        return self.assigned

    def folds(self) -> Iterator[tuple[Summary, Summary]]:
        folds, shift = self.assigned, self.summary.moments.shift
        sides = [(fold, trains) for fold in range(folds.count) for trains in (False, True)]

        def work(rows: Rows) -> list[Moments]:
            centre = np.append(shift[rows.dense_columns[1:]], shift[-1])
            return summarise_parts(rows, centre, [_positions(folds, *side, rows) for side in sides])

        sums = self.source.fold(work, lambda a, b: list(map(merge, a, b)))
        if not all(each.count for each in sums[1::2]) or sum(each.count > 0 for each in sums[::2]) < 2:
            raise _no_choice("There are too few rows in each group and period")
        found = [summary_of(self.summary, each, folds, *side) for each, side in zip(sums, sides, strict=True)]
        return zip(found[::2], found[1::2], strict=True)


def _positions(folds: Folds, fold: int, trains: bool, rows: Rows) -> Array:
    return np.flatnonzero(folds.trains(fold, rows.places) if trains else folds.of(rows.places) == fold)


def summary_of(whole: Summary, moments: Moments, folds: Folds, fold: int, trains: bool) -> Summary:
    """Of a fold's own rows or of those that train for it, able to read them again for more digits."""
    assert whole.source is not None
    chosen = partial(_positions, folds, fold, trains)
    source = ChangedRows(whole.source, lambda rows: rows.take(chosen(rows)))
    return replace(Summary.of(moments, whole.columns, source), source=None, scores_only=True)
