"""One column from any library, as a NumPy array of numbers or else a Polars series."""

import datetime
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import level_label
from slopewise.support.phrases import quoted


def library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def as_column(values: Any, name: str) -> Array | pl.Series:
    if isinstance(values, pl.Series):
        is_bare = values.dtype == pl.Float64 and values.n_chunks() == 1 and not values.has_nulls()
        return values.to_numpy() if is_bare else values
    if library_of(values) == "pyarrow":
        return as_column(pl.Series(values), name)
    if library_of(values) == "pandas" and hasattr(values, "dtype") and not isinstance(values.dtype, np.dtype):
        return _from_pandas_extension(values)
    array = as_array(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise SlopewiseError(f"{quoted(name)} must be one column of values, but has shape {array.shape}.")
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind in "Mm":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    return _from_objects(array.tolist())


def as_array(values: Any, name: str) -> Array:
    """Masked values become blanks, and floats that Polars and Numba lack become float64."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float if values.dtype.kind in "fiub" else object), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise SlopewiseError(
            f"The rows of {quoted(name)} differ in length. Give each the same number of values."
        ) from None
    if array.dtype.kind == "c":
        raise SlopewiseError(
            f"{quoted(name)} holds complex numbers. Fit their real and imaginary parts apart."
        )
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        return np.array(values, dtype=object)
    return array.astype(np.float64) if array.dtype.kind == "f" and array.dtype not in ("f8", "f4") else array


def _from_pandas_extension(values: Any) -> Array | pl.Series:
    import pandas as pd

    values, dtype = pd.Series(values), values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        names = [level_label(level) for level in dtype.categories]
        codes = pl.Series(values.cat.codes.to_numpy()).replace(-1, None)
        return pl.Series(names, dtype=pl.String).cast(pl.Enum(list(dict.fromkeys(names)))).gather(codes)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pl.Series(values.to_numpy("M8[us]"))
    if isinstance(dtype, pd.PeriodDtype):
        return pl.Series(values.dt.start_time.to_numpy("M8[us]"))
    if isinstance(values.array, pd.arrays.ArrowExtensionArray):
        return pl.Series(values)
    if dtype.kind in "iu" and not isinstance(dtype, pd.SparseDtype):
        return pl.Series(values.to_numpy(dtype.numpy_dtype, na_value=0)).set(
            pl.Series(values.isna().to_numpy()), None
        )
    if dtype.kind in "fiub":
        numbers: Array = values.to_numpy(float, na_value=np.nan)
        return numbers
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
    if sorts == {int} and all(abs(value or 0) < 2**63 for value in values):
        return pl.Series(values)
    if all(issubclass(sort, Number | np.bool_) and not issubclass(sort, complex) for sort in sorts):
        return pl.Series(
            [
                None if value is None else float(str(value) if type(value) is int else value)
                for value in values
            ]
        )
    texts = [value.decode(errors="replace") if isinstance(value, bytes) else value for value in values]
    return pl.Series([None if value is None else str(value) for value in texts], dtype=pl.String)


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return type(value).__name__ in ("NAType", "NaTType")
