"""Groups whose levels are the combinations of several columns' levels, such as region:year."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np

from slopewise.support.level import Level, level_label
from slopewise.table.batch import Batch, Labels, labels_of


def labels_across(batch: Batch, columns: Sequence[str]) -> Labels:
    if not columns[1:]:
        return batch.labels(columns[0])
    return reduce(_crossed, [_escaped(batch.labels(name)) for name in columns])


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
