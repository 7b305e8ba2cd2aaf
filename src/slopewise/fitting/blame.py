"""Name the terms and levels behind a solver's refusal."""

from collections import Counter
from operator import add

import numpy as np

from slopewise.design.design import Design
from slopewise.design.evaluation import levels_in
from slopewise.formula.tree import label
from slopewise.model.model import TrainingData
from slopewise.solvers.protocol import PartsAtFault
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import level_label
from slopewise.support.phrases import named
from slopewise.table.batch import Batch


def with_names(error: PartsAtFault, design: Design, training: TrainingData | None) -> SlopewiseError:
    """A level is at fault if all its rows are. A base level has no column to show it."""
    levels = _levels_at_fault(error, training) if training else []
    of_levels = {at for block in design.blocks if levels and not block.numbers for at in block.columns}
    names = [*levels, *[design.names[at] for at in error.columns if at and at not in of_levels]]
    before, _, *after = error.message.parts
    return SlopewiseError(before, named(names, 4) or "the absorbed effects", *after)


def _levels_at_fault(error: PartsAtFault, training: TrainingData) -> list[str]:
    reader, is_at_fault = training.observations.reader, error.rows
    design = reader.design
    terms = dict.fromkeys(
        block.categories for block in design.blocks if block.categories and not block.numbers
    )

    def work(batch: Batch) -> Counter[tuple[str, str, bool]]:
        usable, counts = reader.usable(batch), Counter[tuple[str, str, bool]]()
        faulty = is_at_fault(reader.encoded(usable, True)) if usable.count else np.zeros(0, bool)
        for term in terms:
            labels = [(label(each), levels_in(each, usable, design)) for each in term]
            for *codes, fault in np.unique(
                np.column_stack([*[each.codes for _, each in labels], faulty]), axis=0
            ):
                cell = ":".join(
                    f"{name}[{level_label(each.listed[code])}]"
                    for (name, each), code in zip(labels, codes, strict=True)
                )
                counts[":".join(name for name, _ in labels), cell, bool(fault)] = 1
        return counts

    seen = training.observations.table.fold(reader.roles, work, add) if terms else Counter()
    sound = {(term, cell) for term, cell, fault in seen if not fault}
    found = sorted(
        {(term, cell) for term, cell, _ in seen} - sound, key=lambda each: (each[0].count(":"), each)
    )
    # Where every row is at fault, so is every level, and that says nothing of them.
    return [cell for _, cell in found] if sound else []
