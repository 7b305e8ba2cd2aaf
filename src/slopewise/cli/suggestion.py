"""What to do when no formula is given."""

import re
import shlex
from collections.abc import Sequence

import slopewise as sw
from slopewise.support.phrases import listed, printable

MOST_SUGGESTED = 4
_COUNTER = re.compile(r"row ?(names?)?|index|(.*[ _])?id|unnamed.*", re.IGNORECASE)


def default_formula(source: "sw.Source", files: Sequence[str], special: Sequence[str]) -> str:
    """The second column on the first, if there are just two. Otherwise a refusal with one to try."""
    taken = {source.resolve(name) for name in special}
    names = [name for name in source.variables if name not in taken]
    if len(names) == 2:
        return f"{sw.quote_name(names[1])} ~ {sw.quote_name(names[0])}"
    kinds = {name: source.kind(name) for name in names[:200]}
    numbers = [
        sw.quote_name(name)
        for name, kind in kinds.items()
        if kind == "number" and not _COUNTER.fullmatch(name)
    ]
    predictors = numbers[:-1] or [
        sw.quote_name(name) for name, kind in kinds.items() if kind in ("text", "date", "flag")
    ]
    formula = f"{numbers[-1] if numbers else 'y'} ~ {' + '.join(predictors[:MOST_SUGGESTED]) or 1}"
    columns = listed([f"{printable(name)} ({kind})" for name, kind in kinds.items()], 40)
    raise sw.SlopewiseError(
        f"Say which columns to fit, with a formula. The columns of {source.title} are {columns}. "
        "For example:\n"
        f"  {printable(shlex.join(['slopewise', 'fit', *files[:3], formula]))}"
    )
