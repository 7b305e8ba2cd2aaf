"""Groups whose levels are the combinations of several columns' levels, such as region:year."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np

from slopewise.support.arrays import EXACT_IN_FLOAT
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level, level_label
from slopewise.support.phrases import quoted
from slopewise.table.batch import Batch, Labels, labels_of


def labels_in(batch: Batch, name: str) -> Labels:
    """A column that is also used as a number is read as one, which must not run its labels together."""
    labels = batch.labels(name)
    levels = labels.levels
    if labels is batch.columns.get(name) or not isinstance(levels, np.ndarray):
        return labels
    if levels.dtype.kind == "f" and (np.isfinite(levels) & (np.abs(levels) >= EXACT_IN_FLOAT)).any():
        raise SlopewiseError(
            f"Column {quoted(name)} is used both as labels and as numbers, and as numbers its long values "
            "cannot be told apart. Copy it under another name for one of the two uses."
        )
    return labels


def labels_across(batch: Batch, columns: Sequence[str]) -> Labels:
    if not columns[1:]:
        return labels_in(batch, columns[0])
    return reduce(_crossed, [_escaped(labels_in(batch, name)) for name in columns])


def _escaped(labels: Labels) -> Labels:
    """So that two combinations are never spelled alike."""
    return Labels(
        labels.codes, [level_label(each).replace("\\", "\\\\").replace(":", "\\:") for each in labels.listed]
    )


def _crossed(a: Labels, b: Labels) -> Labels:
    first, second = a.listed, b.listed
    known, codes = (a.codes >= 0) & (b.codes >= 0), np.full(len(a.codes), -1, np.int32)
    pairs = labels_of(a.codes[known].astype(np.int64) * len(second) + b.codes[known])
    codes[known] = pairs.codes
    places = (divmod(int(pair), len(second)) for pair in pairs.listed)
    return Labels(codes, [f"{first[at]}:{second[other]}" for at, other in places])


def parts_of(level: Level) -> list[str]:
    """The labels that a crossed level was made from."""
    return [
        re.sub(r"\\(.)", r"\1", each, flags=re.S)
        for each in re.findall(r"((?:\\.|[^\\:])*):", f"{level}:", re.S)
    ]
