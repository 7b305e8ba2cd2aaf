"""One column from any library, as a NumPy array of numbers or else a Polars series."""

import datetime
import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from slopewise.support.arrays import EXACT_IN_FLOAT, Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.forks import require_polars
from slopewise.support.level import level_label
from slopewise.support.phrases import quoted
from slopewise.table.values.labels import merged_order
from slopewise.table.values.periods import period_starts

SHORT = 2**15  # a batch would copy about so many rows of a column in pieces anyway
MISSING_IN_R = -(2**31)


def library_of(value: object) -> str:
    """The library of a frame, series or array, or of the one that it is a subclass of."""
    return _library_of(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _library_of(sort: type) -> str:
    homes = (str(base.__module__).partition(".")[0] for base in sort.__mro__)
    return next((home for home in homes if home in ("pandas", "pyarrow", "dask")), "")


def as_column(values: Any, name: str) -> Array | pl.Series:
    library = library_of(values)
    if library == "pyarrow":
        require_polars()
        values = _from_arrow(values)
    if isinstance(values, pl.Series):
        is_plain = isinstance(values.dtype, pl.Float64 | pl.Int64) and not values.has_nulls()
        if is_plain and values.n_chunks() == 1:
            return values.to_numpy()
        require_polars()
        return values.to_numpy() if is_plain and len(values) <= SHORT else understood(values)
    if isinstance(values, pl.DataFrame) and values.width == 1:
        return as_column(values.to_series(), name)
    if library == "pandas" and values.shape[1:] == (1,):
        values = values.iloc[:, 0]
    if library == "pandas" and hasattr(values, "dtype") and not isinstance(values.dtype, np.dtype):
        return _from_pandas_extension(values, name)
    array = as_array(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise SlopewiseError(f"{quoted(name)} must be one column of values, but has shape {array.shape}.")
    if array.dtype.kind in "fiub":
        return array
    require_polars()
    if array.dtype.kind in "Mm":
        return pl.Series(array.astype(f"{array.dtype.kind}8[{_time_unit(np.datetime_data(array.dtype)[0])}]"))
    return _from_objects(array.tolist())


def _time_unit(own: str) -> str:
    """Microseconds reach further, but nanoseconds may tell labels apart."""
    return "ns" if own == "ns" else "us"


def _from_arrow(values: Any) -> pl.Series:
    """Polars would keep an ordered dictionary's values, but not their order."""
    if not getattr(values.type, "ordered", False) or not len(values):
        return pl.Series(values)
    chunks = getattr(values, "chunks", [values])
    orders = [arrow_labels(chunk.dictionary) for chunk in chunks]
    dtype = pl.Enum([level for level in merged_order(orders) if level])
    return pl.concat(
        pl.Series(own, dtype=pl.String).cast(dtype, strict=False).gather(pl.Series(chunk.indices))
        for own, chunk in zip(orders, chunks, strict=True)
    )


def arrow_labels(values: Any) -> list[str]:
    return [
        "" if each is None else str(each).lower() if isinstance(each, bool) else level_label(each)
        for each in values.to_pylist()
    ]


def understood(values: pl.Series) -> pl.Series:
    """Without what other programs write in their own ways: R's missing integer, and Arrow's extensions."""
    dtype = values.dtype
    if isinstance(dtype, pl.BaseExtension):
        stored = values.ext.storage()
        if dtype.ext_name() == "pandas.period":
            return period_starts(stored, json.loads(dtype.ext_metadata() or "")["freq"])
        return stored
    if dtype == pl.Int32 and values.min() == MISSING_IN_R:
        return values.replace(MISSING_IN_R, None)
    return values


def as_array(values: Any, name: str) -> Array:
    """Masked values become blanks, and floats that Polars and Numba lack become float64."""
    if hasattr(values, "mask") and isinstance(values, np.ma.MaskedArray):  # np.ma is slow to import
        return _with_blanks(as_array(values.data, name), np.ma.getmaskarray(values))
    try:
        array = np.asarray(values)
    except ValueError:
        raise SlopewiseError(
            f"The rows of {quoted(name)} differ in length. Give each the same number of values."
        ) from None
    kind, is_listed = array.dtype.kind, isinstance(values, list | tuple)
    if kind == "c":
        raise SlopewiseError(
            f"{quoted(name)} holds complex numbers. Fit their real and imaginary parts apart."
        )
    # R's integer vectors arrive as lists.
    if kind == "i" and (array.itemsize == 4 or is_listed) and array.min(initial=0) == MISSING_IN_R:
        return _with_blanks(array, array == MISSING_IN_R)
    if (kind == "U" and not isinstance(values, np.ndarray)) or (
        kind == "f" and is_listed and _is_long(array)
    ):
        return np.array(values, dtype=object)
    return array.astype(np.float64) if kind == "f" and array.dtype not in ("f8", "f4") else array


def _is_long(numbers: Array) -> bool:
    return bool((np.abs(numbers, dtype=float) >= EXACT_IN_FLOAT).any())


def _with_blanks(array: Array, blank: Array) -> Array:
    if not blank.any():
        return array
    kind = array.dtype.kind
    is_exact = kind in "fb" or (kind in "iu" and not _is_long(array))
    filled = array.astype(float if is_exact else array.dtype if kind in "Mm" else object)
    filled[blank] = None
    return filled


def _from_pandas_extension(values: Any, name: str) -> Array | pl.Series:
    import pandas as pd

    values, dtype = pd.Series(values), values.dtype
    if isinstance(dtype, pd.SparseDtype) and dtype.kind == "f":
        return as_column(values.to_numpy(), name)
    is_arrow = isinstance(values.array, pd.arrays.ArrowExtensionArray)
    if dtype.kind in "fb" and not is_arrow:
        numbers: Array = values.to_numpy(float, na_value=np.nan)
        return numbers
    require_polars()
    if is_arrow:
        return as_column(values.array.__arrow_array__(), name)
    if isinstance(dtype, pd.CategoricalDtype):
        names = [level_label(level) for level in dtype.categories]
        codes = pl.Series(values.cat.codes.to_numpy()).replace(-1, None)
        return pl.Series(names, dtype=pl.String).cast(pl.Enum(list(dict.fromkeys(names)))).gather(codes)
    if isinstance(dtype, pd.DatetimeTZDtype):
        with suppress(pl.exceptions.ComputeError):
            return pl.Series(values.to_numpy(f"M8[{_time_unit(dtype.unit)}]")).dt.convert_time_zone(
                str(dtype.tz)
            )
        return _from_objects(values.tolist())  # a zone with no name, as text with its offsets
    blank = pl.Series(values.isna().to_numpy())
    if isinstance(dtype, pd.PeriodDtype):
        return period_starts(pl.Series(values.array.asi8).set(blank, None), values.array.freqstr)
    if isinstance(values.array, pd.arrays.IntegerArray):
        return understood(pl.Series(values.to_numpy(dtype.numpy_dtype, na_value=0)).set(blank, None))
    return _from_objects(values.tolist())


def _from_objects(values: list[Any]) -> pl.Series:
    """Values of one sort keep it. A mixture becomes text, where its strays can be named."""
    sorts = set(map(type, values))
    if not sorts <= {str, type(None)}:
        values = [None if _is_missing(value) else value for value in values]
        sorts = set(map(type, values))
    sorts.discard(type(None))
    if sorts in ({str}, {bool}, {datetime.date}, set()):
        return pl.Series(values)
    if all(issubclass(sort, Number | np.bool_) and not issubclass(sort, complex) for sort in sorts):
        return _from_numbers(values, all(issubclass(sort, int | np.integer) for sort in sorts))
    if all(issubclass(sort, datetime.timedelta) for sort in sorts):
        return pl.Series(np.array(values, "m8[us]"))
    if {sort.__name__ for sort in sorts} == {"Period"}:
        return pl.Series(np.array([value and value.start_time.to_datetime64() for value in values], "M8[us]"))
    texts = [value.decode(errors="replace") if isinstance(value, bytes) else value for value in values]
    return pl.Series([None if value is None else str(value) for value in texts], dtype=pl.String)


def _from_numbers(values: list[Any], are_integers: bool) -> pl.Series:
    """Long whole numbers may be identifiers, so they keep every digit: as integers, or else as text."""
    exact = (value for value in values if not isinstance(value, float | np.floating | None))
    if not are_integers and not any(EXACT_IN_FLOAT <= abs(value) < math.inf for value in exact):
        return pl.Series([None if value is None else float(value) for value in values])
    values = [
        value if value is None or abs(value) == math.inf or int(value) != value else int(value)
        for value in values
    ]
    known = [value for value in values if value is not None]
    if all(type(value) is int for value in known) and (largest := max(map(abs, known))) < 2**127:
        return pl.Series(values, dtype=pl.Int64 if largest < 2**63 else pl.Int128)
    return pl.Series([None if value is None else str(value) for value in values])


def _is_missing(value: Any) -> bool:
    if isinstance(value, Decimal):
        return value.is_nan()
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return type(value).__name__ in ("NAType", "NaTType") or (type(value) is int and value == MISSING_IN_R)


def of_records(records: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}
