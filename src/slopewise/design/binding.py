"""Meet a formula with a table: which columns are categories, and which uses make no sense."""

from collections.abc import Sequence
from functools import lru_cache

from slopewise.design.design import Design
from slopewise.families.protocol import Family
from slopewise.families.registry import FAMILIES
from slopewise.formula.tree import Category, Column, Factor, Formula, columns_in, label
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted
from slopewise.table.base import Table
from slopewise.table.batch import ColumnType


def bind(
    formula: Formula,
    table: Table,
    weights: str | None,
    groups: Sequence[str],
    family: Family,
    from_arrays: bool,
) -> Design:
    """`groups` are columns of levels that the fit needs beside the formula's."""
    if not formula.terms and not formula.intercept:
        raise SlopewiseError("The formula has no terms at all. Add a predictor, or keep the intercept.")
    kinds = tuple(
        [(name, table.kind(name)) for name in (*formula.columns, *filter(None, [weights]), *groups)]
    )
    for name, kind in kinds:
        if kind == "blank":
            raise SlopewiseError(
                f"No rows are left to fit: column {quoted(name)} of {table.title} has no values."
            )
    return _design(formula, kinds, weights, tuple(groups), family, from_arrays)


@lru_cache(maxsize=8)  # small fits in a loop would otherwise spend a fifth of their time here
def _design(
    formula: Formula,
    found: tuple[tuple[str, ColumnType], ...],
    weights: str | None,
    groups: tuple[str, ...],
    family: Family,
    from_arrays: bool,
) -> Design:
    kinds, factors = dict(found), formula.factors
    asked = {
        each.values.name for each in factors if isinstance(each, Category) and isinstance(each.values, Column)
    }
    for name, kind in found:
        if kind == "mixed":
            kinds[name] = "text" if name in asked or name in groups else "number"
    _check_response(formula, kinds, family)
    if weights and kinds[weights] == "text":
        raise SlopewiseError(f"The weights must be numbers, but column {quoted(weights)} holds text.")
    terms = [tuple(dict.fromkeys(_typed(factor, kinds) for factor in term)) for term in formula.terms]
    return Design(
        Formula(formula.response, tuple(dict.fromkeys(terms)), formula.intercept),
        kinds,
        family,
        weights,
        from_arrays=from_arrays,
    )


def _typed(factor: Factor, kinds: dict[str, ColumnType]) -> Factor:
    if isinstance(factor, Column):
        return Category(factor, asked=False) if kinds[factor.name] == "text" else factor
    if not (isinstance(factor, Category) and isinstance(factor.values, Column)):
        _require_numbers(factor, kinds)
    return factor


def _require_numbers(factor: Factor, kinds: dict[str, ColumnType]) -> None:
    for column in columns_in(factor):
        if kinds[column.name] == "text":
            raise SlopewiseError(
                f"Cannot compute {quoted(label(factor))}: column {quoted(column.name)} holds text. "
                "Use it as it is, as a category."
            )


def _check_response(formula: Formula, kinds: dict[str, ColumnType], family: Family) -> None:
    response = formula.response
    if not isinstance(response, Column):
        _require_numbers(response, kinds)
    elif kinds[response.name] == "text" and not family.takes_labels:
        raise SlopewiseError(
            f"The response {quoted(response.name)} holds text, and a line needs numbers. "
            "If it has two values, such as yes and no, use ",
            Advice("family", next(name for name, each in FAMILIES.items() if each.takes_labels)),
            ".",
        )
