"""Each row's group and its place in time, gathered into memory: a number or two for each row."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np

from slopewise.support.advice import Advice
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted
from slopewise.table.base import Table
from slopewise.table.batch import Labels, Role
from slopewise.table.vocabulary import Vocabulary


def order_column(name: str, table: Table) -> str:
    """Text is refused, since the order of its letters is seldom that of time."""
    if table.kind(name := table.resolve(name)) == "text":
        raise SlopewiseError(
            Advice("order"),
            f" needs a column of dates or numbers, but {quoted(name)} holds text. If those are dates, give ",
            Advice("date_format"),
            ".",
        )
    return name


def role_of_labels(name: str, table: Table) -> Role:
    return "text" if table.kind(name) in ("text", "mixed") else "level"


def numbered(parts: Sequence[Labels]) -> tuple[Vocabulary, Array]:
    """The levels of some batches of a column, and every row's code among them: -1 for a blank."""
    known = reduce(or_, [Vocabulary.of(each[each.codes >= 0]) for each in parts])
    codes = [np.where(each.codes < 0, -1, known.codes_of(each) if len(each.levels) else -1) for each in parts]
    return known, np.concatenate(codes)
