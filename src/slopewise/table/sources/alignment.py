"""Inputs are paired by position. pandas pairs by index label, so where the two disagree we ask."""

from collections.abc import Mapping
from typing import Any

from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted
from slopewise.table.sources.columns import library_of


def index_of(values: Any) -> Any:
    return getattr(values, "index", None) if library_of(values) == "pandas" else None


def check_aligned(inputs: Mapping[str, Any]) -> None:
    distinct: dict[str, Any] = {}
    for name, values in inputs.items():
        index = index_of(values)
        if index is None or any(index.equals(other) for other in distinct.values()):
            continue
        for earlier, other in distinct.items():
            if _have_the_same_labels(index, other):
                raise misaligned(
                    earlier, name, "select one by the other's index, as in y.loc[X.index]", ".to_numpy()"
                )
        distinct[name] = index


def _have_the_same_labels(a: Any, b: Any) -> bool:
    return len(a) == len(b) and a.nlevels == b.nlevels and bool(a.isin(b).all() and b.isin(a).all())


def misaligned(first: str, second: str, by_label: str, by_position: str) -> SlopewiseError:
    return SlopewiseError(
        f"{quoted(first)} and {quoted(second)} have the same index labels in different orders. "
        f"To pair rows by label, {by_label}. To pair them by position, drop the labels with {by_position}."
    )
