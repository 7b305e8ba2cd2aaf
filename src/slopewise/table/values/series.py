"""A Polars series whose type is known, as numbers or as levels."""

import datetime
import unicodedata

import polars as pl

from slopewise.support.arrays import Array
from slopewise.support.level import Level, level_label
from slopewise.table.batch import Labels, Role, labels_of
from slopewise.table.values import dates, numbers
from slopewise.table.values.spelling import (
    Conventions,
)


def tidy_level(level: str) -> str:
    return (
        level.strip() if level.isascii() else unicodedata.normalize("NFC", level).replace("\xa0", " ").strip()
    )


def date_level(day: float) -> str:
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(milliseconds=round(day * 86_400_000))
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def numbers_as(values: Array, role: Role) -> Array | Labels:
    return values if role == "number" else _with_role(labels_of(values), role)


def _with_role(labels: Labels, role: Role) -> Labels:
    if role != "text":
        return labels
    return labels.renamed([level_label(level) for level in labels.levels])


def from_typed(values: pl.Series, role: Role) -> Array | Labels:
    dtype = values.dtype
    if dtype == pl.Boolean and role == "text":
        return text_labels(values.cast(pl.String), Conventions())
    if role != "number" and dtype.is_integer() and (values.has_nulls() or dtype == pl.Int128):
        labels = text_labels(values.cast(pl.String), Conventions())
        return _with_role(labels.renamed([int(level) for level in labels.listed]), role)
    if dtype.is_temporal():
        values = dates.days(values)
    elif dtype not in (pl.Float64, pl.Float32) and (
        not dtype.is_integer() or values.has_nulls() or dtype == pl.Int128
    ):
        values = values.cast(pl.Float64)
    if role != "number" and dtype in (pl.Date, pl.Datetime):
        labels = labels_of(values.to_numpy())
        return labels.renamed([date_level(float(day)) for day in labels.listed])
    return numbers_as(values.to_numpy(), role)


def text_labels(values: pl.Series, conventions: Conventions) -> Labels:
    if isinstance(values.dtype, pl.Enum):
        levels = values.dtype.categories.to_list()
    else:
        categories = pl.Categories.random()
        values = values.cast(pl.String).cast(pl.Categorical(categories))
        levels = categories.to_series().to_list()
    codes = values.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    blank = {"", *numbers.ERROR_CELLS, *conventions.blanks}
    tidy: list[Level | None] = [
        None if (name := tidy_level(level or "")) in blank else name for level in levels
    ]
    return Labels(codes, levels).renamed(tidy)
