"""A user's lazy frame: a query, which need not give the same rows in the same order twice."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from slopewise.support.errors import SlopewiseError
from slopewise.table.base import Combine, Plan, Result
from slopewise.table.batch import Wanted
from slopewise.table.sources.lazy.categories import declared_in
from slopewise.table.sources.lazy.checksums import Checksums, checksums_of
from slopewise.table.sources.lazy.scans import LazyTable, batch_rows
from slopewise.table.sources.lazy.spool import Spool
from slopewise.table.sources.typed import with_places

_SOURCE = re.compile(r"(Parquet|Ipc|Csv|NDJson) SCAN |DF \[|PROJECT |ESTIMATED ROWS|SLICE|ROW_INDEX")
_FILES = re.compile(r"(?:Parquet|Ipc) SCAN \[(.+)\]")
_STEP = re.compile(r"SELECT |WITH_COLUMNS:|FILTER |FROM$|\[")
_CALL = re.compile(r"(\w+)\(")
_ROW_BY_ROW = re.compile(
    r"col|alias|(strict_)?cast|when|then|otherwise|not|abs|exp|log(1p)?|sqrt|pow|round|floor|ceil|clip"
    r"|is_(not_)?(null|nan)|is_(in|between|finite)|fill_null|all_horizontal|year|month|day|weekday|hour"
    r"|strptime|contains|starts_with|ends_with|strip_chars|lowercase|uppercase"
)


class QueryTable(LazyTable):
    """A query that works row by row is run for each pass, and checked. Any other is run once, and spooled."""

    def __init__(self, frame: pl.LazyFrame, one_pass: bool = False) -> None:
        """`one_pass` says that the rows will be read once, unless a fit begins on them."""
        super().__init__(frame)
        self._one_pass = one_pass
        self._spool: Spool | None = None
        self._rows = 0  # in a batch; the same in every pass, so that batches can be compared
        self._count: int | None = None
        self._checksums = Checksums(
            "The lazy frame's rows changed after they were first read, as when its file is rewritten. "
            "Start again once its files are complete, or call .collect() on it first."
        )
        if categories := {name for name in self.names if self.dtype(name) == pl.Categorical}:
            self.declared = {name: order for name, order in self._declared_in_files() if name in categories}

    def _declared_in_files(self) -> Iterator[tuple[str, Callable[[], Sequence[str]]]]:
        """Polars drops the order of a file's categories. A plan names the first file of each scan."""
        for listed in _FILES.findall(self._plan):
            if os.path.isfile(path := listed) or os.path.isfile(path := listed.partition(", ")[0]):
                with open(path, "rb") as file:
                    yield from declared_in(self, Path(path).absolute(), file.read(2**16)).items()

    @cached_property
    def _plan(self) -> str:
        return self._frame.explain(optimized=False)

    @cached_property
    def _is_row_by_row(self) -> bool:
        """Polars does not promise the wording of a plan, so whatever is not recognised is spooled."""
        lines = [line.strip() for line in self._plan.splitlines()]
        return all(
            _SOURCE.match(line)
            or (_STEP.match(line) and all(map(_ROW_BY_ROW.fullmatch, _CALL.findall(line))))
            for line in lines
        )

    def fold_from_first(self, wanted: Wanted, plan: Plan[Result], combine: Combine[Result]) -> Result:
        self._one_pass = False
        return super().fold_from_first(wanted, plan, combine)

    def texts(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        if self._spool is not None and set(names) <= set(self._spool.names):
            return self._spool.frames(names or self._spool.names[:1])
        return super().texts(names)

    def numbered(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        # Objects cannot be spooled, and the pass will refuse them by name.
        if self._one_pass or not names or any(self.dtype(name) == pl.Object for name in names):
            return self.texts(names)
        if self._is_row_by_row:
            return self._checked(names) if " SCAN " in self._plan else self.texts(names)
        kept = self._spool.names if self._spool else []
        if not set(names) <= set(kept):
            self._spool = Spool(self._checked(list(dict.fromkeys([*kept, *names]))))
        return self.texts(names)

    def _checked(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        self._rows, places = self._rows or batch_rows(names), range(0)
        for frame, places in with_places(self.streamed(names, self._rows)):
            if self._count is not None and places.stop > self._count:
                break
            self._checksums.compare(places, checksums_of(frame.to_dict(), frame.height))
            yield frame
        if self._count not in (None, places.stop):
            raise SlopewiseError(self._checksums.refusal)
        self._count = places.stop
