"""Some rows of typed columns, as NumPy arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Literal, TypeAlias

import numpy as np

from slopewise.support.arrays import Array, spelled_out
from slopewise.support.level import Level

# "mixed" is numbers or dates with stray words among them, and "blank" is a column with no values.
ColumnType: TypeAlias = Literal["number", "flag", "date", "text", "mixed", "blank", "nested"]
# How a column is wanted: as numbers (days, for dates), as levels of its own type, or as text.
# The raw roles give labels as they were written, to a table that names the levels itself.
Role: TypeAlias = Literal["number", "level", "text", "raw level", "raw text"]
Wanted: TypeAlias = Mapping[str, Role]


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """A column of levels. A code of -1 is a blank."""

    codes: Array
    levels: Sequence[Level] | Array  # an array is sorted

    @property
    def listed(self) -> Sequence[Level]:
        return self.levels.tolist() if isinstance(self.levels, np.ndarray) else self.levels

    def __getitem__(self, index: slice | Array) -> "Labels":
        return Labels(self.codes[index], self.levels)

    def recoded(self, codes: Mapping[Level, int], unknown: int = -1, blank: int = -1) -> Array:
        """Each row's code in another numbering."""
        return np.array([*[codes.get(level, unknown) for level in self.listed], blank], np.int32).take(
            self.codes
        )

    def renamed(self, names: Sequence[Level | None]) -> "Labels":
        """Levels with the same new name merge, and None makes a blank."""
        codes = {
            name: code for code, name in enumerate(name for name in dict.fromkeys(names) if name is not None)
        }
        if len(codes) == len(names):
            return Labels(self.codes, list(codes))
        table = np.array([*[-1 if name is None else codes[name] for name in names], -1], np.int32)
        return Labels(table.take(self.codes), list(codes))

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def present(self) -> list[Level]:
        return list(compress(self.listed, self.counts().tolist()))


def labels_of(numbers: Array) -> Labels:
    """Numbers as levels, where 2 and 2.0 are one level and NaN is a blank."""
    if numbers.dtype.kind == "f":
        blank = np.isnan(numbers)
        if blank.any():
            known = labels_of(numbers[~blank])
            codes = np.full(len(numbers), -1, np.int32)
            codes[~blank] = known.codes
            return Labels(codes, known.levels)
        if (
            len(numbers)
            and float(np.abs(numbers).max()) < 2**53
            and ((whole := numbers.astype(np.int64)) == numbers).all()
        ):
            numbers = whole
    if numbers.dtype.kind in "iub" and len(numbers) and int(numbers.max()) < 2**63:
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < 4 * len(numbers) + 1000:  # counting is several times faster than sorting
            offsets = np.subtract(numbers, low, dtype=np.int64, casting="unsafe")
            seen = np.zeros(high - low + 1, dtype=bool)
            seen[offsets] = True
            if seen.all():
                return Labels(offsets.astype(np.int32), np.arange(len(seen)) + low)
            return Labels((np.cumsum(seen, dtype=np.int32) - 1).take(offsets), seen.nonzero()[0] + low)
    levels, places = np.unique(numbers, return_inverse=True)
    if levels.dtype == np.float32:  # its 0.1 is the 0.1 of any other source
        levels = np.where(levels == levels.round(), levels, levels.astype(str).astype(np.float64))
    return Labels(places.astype(np.int32), levels)


def zone_of(name: str) -> str:
    """Under this key, a batch may hold how many days a date column's own clock is ahead of UTC."""
    return f"{name}\0zone"


def place_in_memory(place: int) -> str:
    return f"row {place} (counting from 0)"


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    """Blanks are NaN or code -1. Columns of one `matrix` stay together, so that they need no copying."""

    places: range | Array
    columns: Mapping[str, Array | Labels]
    locate: Callable[[int], str] = place_in_memory
    matrix: Any = None  # an array, or SciPy's CSR array
    matrix_columns: Mapping[str, int] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return len(self.places)

    @property
    def numbering(self) -> Array:
        return spelled_out(self.places)

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.matrix, "indptr")

    def numbers(self, name: str) -> Array:
        if self.matrix is not None and name in self.matrix_columns:
            at = self.matrix_columns[name]
            return np.asarray(self.matrix[:, [at]].toarray()[:, 0] if self.is_sparse else self.matrix[:, at])
        column = self.columns[name]
        assert not isinstance(column, Labels)
        return column

    def clock(self, name: str) -> Array:
        """Dates as they read in their own time zone."""
        days = self.numbers(name).astype(np.float64, copy=False)
        return days + self.numbers(zone_of(name)) if zone_of(name) in self.columns else days

    def labels(self, name: str) -> Labels:
        column = self.columns.get(name)
        return column if isinstance(column, Labels) else labels_of(self.numbers(name))

    def blanks(self, name: str) -> Array:
        column = self.columns.get(name)
        blank: Array = column.codes < 0 if isinstance(column, Labels) else np.isnan(self.numbers(name))
        return blank

    def columns_as(self, own: Mapping[str, str]) -> dict[str, Array | Labels]:
        """Some columns outside the matrix, with their time zones. `own` gives this batch's name for each."""
        loose = {name: self.columns[each] for name, each in own.items() if each in self.columns}
        if len(self.columns) > len(loose):
            zones = {zone_of(name): self.columns.get(zone_of(own[name])) for name in loose}
            loose |= {name: each for name, each in zones.items() if each is not None}
        return loose

    def renamed(self, own: Mapping[str, str]) -> "Batch":
        """`own` gives this batch's name for each new one."""
        in_matrix = {name: self.numbers(each) for name, each in own.items() if each in self.matrix_columns}
        return Batch(self.places, in_matrix | self.columns_as(own), self.locate)

    def take(self, index: Array) -> "Batch":
        """A copy of the rows at these positions in the batch."""
        places = index + self.places.start if isinstance(self.places, range) else self.places[index]
        matrix = None if self.matrix is None else _taken(self.matrix, index)
        columns = {name: _taken(column, index) for name, column in self.columns.items()}
        return Batch(places, columns, self.locate, matrix, self.matrix_columns)


def _taken(values: Any, index: Array) -> Any:
    """`take` is the quicker, but would first copy a strided array whole."""
    is_contiguous = isinstance(values, np.ndarray) and values.flags.c_contiguous
    return values.take(index, axis=0) if is_contiguous else values[index]


def concatenate(batches: Sequence[Batch]) -> Batch:
    first = batches[0]
    if len(batches) == 1:
        return first
    columns: dict[str, Array | Labels] = {}
    for name, column in {name: each for batch in batches for name, each in batch.columns.items()}.items():
        if isinstance(column, Labels):
            parts = [batch.labels(name) for batch in batches]
            levels = list(dict.fromkeys(level for part in parts for level in part.present()))
            codes = {level: code for code, level in enumerate(levels)}
            columns[name] = Labels(np.concatenate([part.recoded(codes) for part in parts]), levels)
        else:
            columns[name] = np.concatenate(  # only some may have a time zone
                [batch.numbers(name) if name in batch.columns else np.zeros(batch.count) for batch in batches]
            )
    matrices = [batch.matrix for batch in batches if batch.matrix is not None]
    places = np.concatenate([batch.numbering for batch in batches])
    if first.is_sparse:
        from scipy.sparse import vstack

        return Batch(places, columns, first.locate, vstack(matrices, "csr"), first.matrix_columns)
    return Batch(
        places, columns, first.locate, np.concatenate(matrices) if matrices else None, first.matrix_columns
    )
