"""The first pass: the summary, the levels, the dropped rows and the sample, all in one reading."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from slopewise.design import levels, screening
from slopewise.design.centring import with_centres
from slopewise.design.design import Design
from slopewise.design.encoding import encode
from slopewise.design.evaluation import levels_in
from slopewise.design.filling import last_if_blank
from slopewise.design.learning import distinct
from slopewise.design.observations import Observations, Reader
from slopewise.formula.transforms.registry import outermost
from slopewise.formula.tree import Category, Column
from slopewise.linalg.kernels import choice
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments, merge, provisional_centre, summarise, summarise_parts
from slopewise.linalg.rows import Rows
from slopewise.linalg.splits import Folds
from slopewise.support import limits
from slopewise.support.advice import between
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level
from slopewise.support.notes import Note, on_dropped_rows
from slopewise.support.phrases import quoted
from slopewise.table.base import Table
from slopewise.table.batch import Batch
from slopewise.table.sample import Sample, merge_samples, room_for, sample_of
from slopewise.table.vocabulary import Vocabulary

Levels = Mapping[Category, Sequence[Level]]
# More to gather in the same reading: from each batch, its design, usable rows and encoding; and its merge.
Gathering = tuple[Callable[[Batch, Design, Batch, Rows], Any], Callable[[Any, Any], Any]]
MANY_LEVELS = 500  # in the first rows alone


@dataclass(frozen=True, slots=True, eq=False)
class FirstPass:
    observations: Observations
    whole: tuple[Moments, ...]  # the summary, unless the rows are too wide for one
    folds: tuple[Moments, ...]
    sample: Sample
    notes: list[Note]
    rows_read: int
    thinned: frozenset[tuple[Level, ...]]  # the groups of `by` that lost some rows
    beside: Any = None

    @property
    def design(self) -> Design:
        return self.observations.reader.design

    @property
    def moments(self) -> Moments:
        return self.whole[0]


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    """What some batches showed. Its design has a column for every level that they had."""

    design: Design
    folds: tuple[Moments, ...]
    dropped: Counter[tuple[str, str]]
    sample: Sample
    groups: tuple[Vocabulary, ...]
    count: int
    rows_read: int
    thinned: frozenset[tuple[Level, ...]]
    beside: Any


# What shares a fit's reading: more to gather, or else its own part, already gathered beside other fits'.
Beside = Gathering | Part


def announce(table: Table, columns: int) -> None:
    """Tell the kernels how large a job is coming. A file has about a cell for every eight bytes."""
    if table.in_memory and table.size:
        choice.expect((columns + 1) * table.size)
    elif table.paths:
        choice.expect(sum([path.stat().st_size for path in table.paths if path.is_file()]) // 8)


def first_pass(
    reader: Reader,
    table: Table,
    folds: Folds | None = None,
    known: Levels | None = None,
    centre: Array | None = None,
    beside: Beside | None = None,
) -> FirstPass:
    """`known` levels are kept, in their order, even if no row has them. `centre` is the one to sum about."""
    announce(table, len(reader.roles))
    if isinstance(beside, Part):
        part = beside
    else:
        plan = partial(planned, reader, table, folds, known=known, centre=centre, beside=beside)
        part = table.fold_from_first(reader.roles, plan, partial(merged, beside and beside[1]))
    levels.refuse_respelled_levels(reader.design, table)
    count = part.count
    notes = [
        *table.notes(list(reader.roles)),
        *screening.notes_on(part.dropped, reader.design, reader.omissions, count),
    ]
    if count == 0:
        reasons = between(
            " ", [note.message for note in (*on_dropped_rows(notes), *screening.on_unmet_levels(notes))]
        )
        raise SlopewiseError(
            f"No rows are left to fit in {table.title}. ", reasons or "There are no rows of data."
        )
    design = _final_design(part.design, table, count, known)
    by_fold = tuple([levels.carried(fold, part.design, design) for fold in part.folds])
    whole = (reduce(merge, by_fold),) if by_fold else ()
    for moments in whole:
        check_magnitudes(moments, design)
    vocabularies = dict(zip(dict.fromkeys(reader.groups), part.groups, strict=True))
    final = replace(
        reader, design=design, vocabularies=vocabularies, has_no_blanks=not part.dropped[screening.BLANK, ""]
    )
    notes += levels.notes_on(design)
    sample = part.sample
    # So many rows may have been dropped that the rest all fit in the sample.
    if sample.depth and count <= room_for(len(reader.roles)):
        sample = table.fold(reader.roles, lambda batch: sample_of(final.usable(batch), count), merge_samples)
    observations = Observations(table, final, count)
    return FirstPass(
        observations,
        whole,
        by_fold if folds else (),
        sample,
        notes,
        part.rows_read,
        part.thinned,
        part.beside,
    )


def planned(
    reader: Reader,
    table: Table,
    folds: Folds | None,
    first: Batch,
    known: Levels | None = None,
    centre: Array | None = None,
    beside: Gathering | None = None,
) -> Callable[[Batch], Part]:
    """The work on each batch, from a look at the first."""
    for category in reader.design.categories if known is None else ():
        _refuse_too_many_levels(category, reader, table, first)
    about, hopeful = (None, False) if reader.is_wide else centre_and_hope(reader, table, centre, first)
    return partial(part_of, reader, folds, about, table.size, beside and beside[0], hopeful)


def centre_and_hope(reader: Reader, table: Table, given: Array | None, first: Batch) -> tuple[Array, bool]:
    """From the first rows: the centre to sum all batches about, and whether to expect no blanks."""
    design = reader.design
    step = first.count // 64 if first.count > 2_000 or design.categories else 0
    glimpse = first.take(np.arange(0, first.count, step)) if step > 1 else first
    centre = provisional_centre(local_rows(design, design.filling.filled(glimpse))[1])
    expects_blanks = not np.isfinite(centre.sum()) or (
        table.size != first.count and bool(screening.not_all_finite(first))
    )
    if not design.formula.intercept:
        centre = np.zeros(len(centre))
    elif given is not None and len(given) == len(centre):  # sparse columns have none
        centre = given
    elif not np.isfinite(centre.sum()):
        centre = provisional_centre(local_rows(design, reader.usable(first))[1])
    centre = np.where(np.isfinite(centre), centre, 0.0) if expects_blanks else centre
    return centre, not (expects_blanks or design.has_transforms)


def _refuse_too_many_levels(category: Category, reader: Reader, table: Table, first: Batch) -> None:
    """Before the memory for a column for each is spent."""
    with np.errstate(all="ignore"):
        seen = len(levels_in(category, reader.design.filling.filled(first), reader.design).present())
    if seen > MANY_LEVELS or levels.looks_like_identifier(category, seen, first.count):
        found, rows = distinct(category, reader, table, 100 * limits.DESIGN_COLUMNS)
        if levels.looks_like_identifier(category, len(found), min(rows, 100 * limits.DESIGN_COLUMNS)):
            raise levels.identifier_refusal(category)
        if len(found) + len(reader.design.formula.terms) - 2 > limits.DESIGN_COLUMNS:
            raise levels.too_wide(category, len(found))


def local_rows(design: Design, batch: Batch) -> tuple[Design, Rows]:
    if not design.categories:
        return design, encode(design, batch)
    with np.errstate(all="ignore"):
        labels = {category: levels_in(category, batch, design) for category in design.categories}
    local = levels.with_levels(
        design,
        {category: sorted(each.present(), key=last_if_blank) for category, each in labels.items()},
        every_cell=True,
    )
    return local, encode(local, batch, labels=labels)


def part_of(
    reader: Reader,
    folds: Folds | None,
    centre: Array | None,
    total: int | None,
    beside: Callable[[Batch, Design, Batch, Rows], Any] | None,
    hopeful: bool,
    batch: Batch,
) -> Part:
    """A `hopeful` pass looks for blanks and infinities only once its sums have shown some."""
    usable, dropped = screening.screen(batch, reader.design, reader.omissions, hopeful, reader.groups)
    design, rows = local_rows(reader.design, usable)
    summaries: Sequence[Moments] = ()
    with np.errstate(all="ignore"):
        if centre is not None:
            summaries = (
                summarise_parts(rows, centre, folds.positions(rows.places))
                if folds
                else [summarise(rows, centre, design.responses)]
            )
        is_finite = all(np.isfinite(each.gram.high.trace()) for each in summaries)
    if hopeful and not is_finite:
        return part_of(reader, folds, centre, total, beside, False, batch)
    # What cannot be computed spoils the sums, unless it only chooses a level. A date's parts always can be.
    chosen_by = [outermost(each.values) for each in design.categories]
    is_unchecked = centre is None or any(each and not each.reads_clock for each in chosen_by)
    if not is_finite or (is_unchecked and design.has_transforms):
        screening.refuse_incomputable(usable, design)
    screening.refuse_impossible_response(usable, rows.y, design)
    return Part(
        design,
        tuple(summaries),
        dropped,
        sample_of(usable, total),
        tuple([Vocabulary.of(design.groups_in(usable, name)) for name in dict.fromkeys(reader.groups)]),
        usable.count,
        batch.count,
        _thinned(reader, batch, usable),
        beside and beside(batch, design, usable, rows),
    )


def _thinned(reader: Reader, batch: Batch, usable: Batch) -> frozenset[tuple[Level, ...]]:
    if not reader.by or usable.count == batch.count:
        return frozenset()
    lost = np.isin(batch.numbering, usable.numbering, invert=True)
    labels = [batch.labels(name) for name in reader.by]
    codes = np.unique(np.column_stack([each.codes[lost] for each in labels]), axis=0)
    listed = [each.listed for each in labels]
    return frozenset(
        tuple([levels[code] for levels, code in zip(listed, key, strict=True)])
        for key in codes.tolist()
        if min(key) >= 0
    )


def merged(beside: Callable[[Any, Any], Any] | None, a: Part, b: Part) -> Part:
    design = a.design
    if a.design.levels != b.design.levels:
        union = {
            category: sorted({*found, *b.design.levels[category]}, key=last_if_blank)
            for category, found in a.design.levels.items()
        }
        design = levels.with_levels(design, union, every_cell=True)
    with np.errstate(all="ignore"):
        folds = [
            merge(levels.carried(x, a.design, design), levels.carried(y, b.design, design))
            for x, y in zip(a.folds, b.folds, strict=True)
        ]
    groups = tuple([seen | more for seen, more in zip(a.groups, b.groups, strict=True)])
    if any(len(seen) > limits.GROUP_LEVELS for seen in groups):
        raise SlopewiseError(
            f"A column of groups has more than {limits.GROUP_LEVELS:,} levels, which is the limit."
        )
    return Part(
        design,
        tuple(folds),
        a.dropped + b.dropped,
        merge_samples(a.sample, b.sample),
        groups,
        a.count + b.count,
        a.rows_read + b.rows_read,
        a.thinned | b.thinned,
        beside and beside(a.beside, b.beside),
    )


def _final_design(design: Design, table: Table, count: int, earlier: Levels | None) -> Design:
    ordered = {}
    for category in design.categories:
        known: Sequence[Level] = earlier.get(category, ()) if earlier else ()
        found = {*design.levels[category], *known}
        if earlier is None and levels.looks_like_identifier(category, len(found), count):
            raise levels.identifier_refusal(category)
        own: Sequence[Level] = (
            table.level_order(category.values.name) if isinstance(category.values, Column) else ()
        )
        if known and not own and list(known) != levels.in_order(category, known, ()):
            own = known  # they had an order of their own
        ordered[category] = levels.in_order(category, found, own)
    final = levels.with_levels(design, ordered, every_cell=False)
    return with_centres(final, design.centring.centres) if design.centring and ordered else final


def check_magnitudes(moments: Moments | Marginals, design: Design) -> None:
    with np.errstate(all="ignore"):
        sizes = np.maximum(moments.high, -moments.low) * np.sqrt(moments.weight / moments.count)
    if sizes.max() <= limits.LARGEST_MAGNITUDE and sizes.min() >= limits.SMALLEST_MAGNITUDE:
        return
    outside = ~(sizes <= limits.LARGEST_MAGNITUDE) | ((sizes > 0) & (sizes < limits.SMALLEST_MAGNITUDE))
    if outside.any():
        at = int(outside.argmax())
        name = [design.weights, *design.names[1:], design.response_name][at]
        raise SlopewiseError(
            f"{quoted(name)} has values near {sizes[at]:.0e}, outside the limits of "
            f"{limits.SMALLEST_MAGNITUDE:g} to "
            f"{limits.LARGEST_MAGNITUDE:g}. Change its unit, as in I(x / 1e100)."
        )
