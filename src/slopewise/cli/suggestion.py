"""What to do when no formula is given."""

import re
import shlex
from collections.abc import Sequence

from slopewise.formula.tree import backticked
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import listed, printable
from slopewise.table.base import Table

MOST_SUGGESTED = 4
_COUNTER = re.compile(r"row ?(names?)?|index|(.*[ _])?id|unnamed.*", re.IGNORECASE)


def default_formula(table: Table, files: Sequence[str], special: Sequence[str]) -> str:
    """The second column on the first, if there are just two. Otherwise a refusal with one to try."""
    taken = {table.resolve(name) for name in special}
    names = [name for name in table.variables if name not in taken]
    if len(names) == 2:
        return f"{backticked(names[1])} ~ {backticked(names[0])}"
    kinds = {name: table.kind(name) for name in names[:200]}
    numbers = [
        backticked(name) for name, kind in kinds.items() if kind == "number" and not _COUNTER.fullmatch(name)
    ]
    predictors = numbers[:-1] or [
        backticked(name) for name, kind in kinds.items() if kind in ("text", "date", "flag")
    ]
    formula = f"{numbers[-1] if numbers else 'y'} ~ {' + '.join(predictors[:MOST_SUGGESTED]) or 1}"
    columns = listed([f"{printable(name)} ({kind})" for name, kind in kinds.items()], 40)
    raise SlopewiseError(
        f"Say which columns to fit, with a formula. The columns of {table.title} are {columns}. "
        "For example:\n"
        f"  {printable(shlex.join(['slopewise', 'fit', *files[:3], formula]))}"
    )
