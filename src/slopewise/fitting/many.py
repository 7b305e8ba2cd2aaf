"""Several formulas from one reading, with the columns that they share summarised once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from slopewise.design import first_pass, levels, screening
from slopewise.design.design import Design
from slopewise.design.first_pass import Part, announce
from slopewise.design.observations import Reader
from slopewise.fitting.grouping import ColumnKey, columns_of
from slopewise.fitting.pipeline import fit_model, read_through, reader_for, solved, with_spread
from slopewise.fitting.request import Request
from slopewise.fitting.targets import joined
from slopewise.linalg.splits import Folds
from slopewise.model.model import Model
from slopewise.support.errors import SlopewiseError
from slopewise.table.base import Table, rereading
from slopewise.table.batch import Batch, Role
from slopewise.table.sample import sample_of
from slopewise.table.sources.kept import Kept, KeptTable, is_worth_keeping, only

Work = Callable[[Batch], dict[int, Part]]  # gives some readers' parts, by their numbers


@rereading
def fit_many(requests: Sequence[Request], table: Table) -> list[Model]:
    """The requests have the same options. Each model equals its own fit."""
    readers, models = dict(enumerate(reader_for(each, table) for each in requests)), dict[int, Model]()
    for roles, together in _readings(readers):
        first = requests[next(iter(together))]
        count = first.solver.folds(first.options)
        folds = Folds(count, first.options.seed) if count else None
        keeps = is_worth_keeping(table) and any(_reads_again(requests[at]) for at in together)
        try:
            parts, kept = _read(together, roles, table, folds, keeps)
        except SlopewiseError:  # each fit's own refusal names only its own columns
            models |= {at: fit_model(requests[at], table) for at in together}
            continue
        for at, reader in together.items():
            found = read_through(requests[at], reader, table, folds, beside=parts[at])
            at_hand = replace(found.observations, table=KeptTable.or_else(kept, table))
            model = with_spread(solved(requests[at], replace(found, observations=at_hand)))
            training = model.training and replace(
                model.training, observations=replace(model.training.observations, table=table)
            )
            models[at] = replace(model, training=training)
    return [models[at] for at in readers]


def _reads_again(request: Request) -> bool:
    options = request.options
    return request.solver.needs_rows or options.cov != "classical" or bool(options.cluster or options.absorb)


def _readings(readers: dict[int, Reader]) -> list[tuple[dict[str, Role], dict[int, Reader]]]:
    """One, unless a column is numbers to one formula and labels to another."""
    readings: list[tuple[dict[str, Role], dict[int, Reader]]] = []
    for at, reader in readers.items():
        for roles, together in readings:
            if all(roles.get(name, role) == role for name, role in reader.roles.items()):
                roles.update(reader.roles)
                together[at] = reader
                break
        else:
            readings.append((dict(reader.roles), {at: reader}))
    return readings


def _read(
    readers: dict[int, Reader], roles: dict[str, Role], table: Table, folds: Folds | None, keeps: bool
) -> tuple[dict[int, Part], Kept]:
    Found = tuple[dict[int, Part], Kept]
    announce(table, len(roles))

    def plan(first: Batch) -> Callable[[Batch], Found]:
        own = {
            at: first_pass.planned(each, table, folds, only(first, each.roles))
            for at, each in readers.items()
        }
        sharing = _sharing(readers, first)
        works: list[Work] = [_Shared.planned(sharing, table, folds, first)] if sharing else []
        works += [partial(_alone, at, readers[at], own[at]) for at in readers if at not in sharing]
        return lambda batch: (
            {at: part for work in works for at, part in work(batch).items()},
            Kept.of(batch) if keeps else Kept((), 0),
        )

    def combine(a: Found, b: Found) -> Found:
        return {at: first_pass.merged(None, part, b[0][at]) for at, part in a[0].items()}, a[1] + b[1]

    return table.fold_from_first(roles, plan, combine)


def _alone(at: int, reader: Reader, work: Callable[[Batch], Part], batch: Batch) -> dict[int, Part]:
    return {at: work(only(batch, reader.roles))}


def _sharing(readers: dict[int, Reader], first: Batch) -> dict[int, Reader]:
    """Those whose columns are the same whichever rows are used, if one summary of them all is less work."""

    def can_share(reader: Reader) -> bool:
        design, formula = reader.design, reader.design.formula
        is_plain = formula.intercept and not (formula.offset or formula.trials or formula.instruments)
        learns = design.learned or design.outcomes or design.filling.means or design.filling.categories
        is_line = design.family.name == "gaussian"
        return is_plain and is_line and not (learns or reader.is_wide or first.is_sparse)

    def cells(reader: Reader) -> int:
        return first_pass.local_rows(reader.design, only(first, reader.roles))[0].width ** 2

    able = {at: each for at, each in readers.items() if can_share(each)}
    groups = next((each.groups for each in able.values()), ())
    able = {at: each for at, each in able.items() if each.groups == groups}
    gains = len(able) > 1 and cells(_joint([*able.values()])) <= 2 * sum(map(cells, able.values()))
    return able if gains else {}


def _joint(readers: Sequence[Reader]) -> Reader:
    designs = [each.design for each in readers]
    kinds = {name: kind for each in designs for name, kind in each.kinds.items()}
    formula = joined([each.formula for each in designs])
    return replace(readers[-1], design=replace(designs[-1], formula=formula, kinds=kinds))


def _keys(design: Design) -> list[ColumnKey]:
    """Of the predictors, and of the response as if it were one."""
    return [*columns_of(design), ((design.formula.response,), (), ())]


def _dense_keys(design: Design) -> list[ColumnKey]:
    without = replace(design, levels=dict.fromkeys(design.categories, ()), every_cell=True)
    return _keys(without)


@dataclass(frozen=True, slots=True, eq=False)
class _Shared:
    """In each batch, the readers that have the same columns with blanks use the same rows and summary."""

    readers: dict[int, Reader]
    folds: Folds | None
    centres: dict[ColumnKey, float]
    total: int | None

    @staticmethod
    def planned(readers: dict[int, Reader], table: Table, folds: Folds | None, first: Batch) -> "_Shared":
        joint = _joint([*readers.values()])
        centre = first_pass.centre_and_hope(joint, table, None, only(first, joint.roles))[0]
        centres = dict(zip(_dense_keys(joint.design), np.nan_to_num(centre).tolist(), strict=True))
        return _Shared(readers, folds, centres, table.size)

    def __call__(self, batch: Batch) -> dict[int, Part]:
        suspects, alike = screening.not_all_finite(batch), dict[tuple[str, ...], list[int]]()
        for at, reader in self.readers.items():
            needed = {*reader.design.used_roles, *reader.groups}
            alike.setdefault(tuple([name for name in suspects if name in needed]), []).append(at)
        parts: dict[int, Part] = {}
        for blank, numbers in alike.items():
            joint = _joint([self.readers[at] for at in numbers])
            centre = np.array([self.centres[key] for key in _dense_keys(joint.design)])
            hopeful = not (blank or joint.design.has_transforms)
            whole = first_pass.part_of(
                joint, self.folds, centre, self.total, _usable, hopeful, only(batch, joint.roles)
            )
            places = {key: column for column, key in enumerate(_keys(whole.design), 1)}
            parts |= {at: self._narrowed(whole, places, self.readers[at]) for at in numbers}
        return parts

    def _narrowed(self, whole: Part, places: dict[ColumnKey, int], reader: Reader) -> Part:
        seen = {category: whole.design.levels[category] for category in reader.design.categories}
        design = levels.with_levels(reader.design, seen, every_cell=True)
        columns = np.array([0, *[places[key] for key in _keys(design)]])
        groups = [replace(each, found=each.found.copy()) for each in whole.groups]  # merging adds to them
        return replace(
            whole,
            design=design,
            folds=tuple([fold.take(columns) for fold in whole.folds]),
            sample=sample_of(only(whole.beside, reader.roles), self.total),
            groups=tuple(groups),
            beside=None,
        )


def _usable(batch: Batch, design: Design, usable: Batch, rows: object) -> Batch:
    return usable
