"""Meet a formula with a table: which columns are categories, and which uses make no sense."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from slopewise.design.design import Design
from slopewise.families.protocol import Family
from slopewise.families.registry import FAMILIES
from slopewise.formula.tree import (
    Call,
    Category,
    Column,
    Expression,
    Factor,
    Formula,
    Term,
    Text,
    label,
    matched_level,
    typed,
    used_as_numbers,
)
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted
from slopewise.table.base import Table
from slopewise.table.batch import ColumnType


def bind(formula: Formula, table: Table, groups: Sequence[str], family: Family, from_arrays: bool) -> Design:
    """`groups` are columns of levels that the fit needs beside the formula's."""
    if not formula.terms and not formula.intercept:
        raise SlopewiseError("The formula has no terms at all. Add a predictor, or keep the intercept.")
    if formula.instruments:  # they are summarised with the terms, and then set apart
        formula = replace(formula, terms=formula.terms + formula.instruments)
    groups = [each for name in groups for each in formula.crossed.get(name, (name,))]
    names = (*formula.columns, *groups)
    kinds = tuple(map(table.kind, names))
    if "blank" in kinds:
        name = quoted(names[kinds.index("blank")])
        raise SlopewiseError(f"No rows are left to fit: column {name} of {table.title} has no values.")
    return _design(formula, kinds, tuple(groups), family, from_arrays)


@lru_cache(maxsize=2)  # small fits in a loop would otherwise spend a fifth of their time here
def _design(
    formula: Formula,
    found: tuple[ColumnType, ...],
    groups: tuple[str, ...],
    family: Family,
    from_arrays: bool,
) -> Design:
    kinds = dict(zip((*formula.columns, *groups), found, strict=True))
    if "mixed" in found:
        numbers = {
            column.name
            for each in filter(None, [*formula.expressions, formula.where])
            for column in used_as_numbers(each)
        }
        asked = {
            each.values.name
            for each in formula.factors
            if isinstance(each, Category) and isinstance(each.values, Column)
        }
        as_text = asked | set(groups) | (kinds.keys() - numbers)
        kinds |= {name: "text" if name in as_text else "number" for name in kinds if kinds[name] == "mixed"}
    _check_response(formula, kinds, family)
    if isinstance(formula.weights, Column) and kinds[formula.weights.name] == "text":
        raise SlopewiseError(
            f"The weights must be numbers, but column {quoted(formula.weights.name)} holds text."
        )
    terms = formula.terms
    if "text" in found or not all(len(term) == 1 and isinstance(term[0], Column) for term in terms):
        terms = _typed_terms(terms, kinds)
    others: dict[str, Any] = {
        name: _of_numbers(each, kinds)
        for name in ("response", "offset", "weights", "where", "trials")
        if (each := getattr(formula, name)) and not (name == "response" and isinstance(each, Column))
    }
    if formula.instruments:
        own = terms[: len(_typed_terms(formula.terms[: -len(formula.instruments)], kinds))]
        others |= {
            "instrumented": _typed_terms(formula.instrumented, kinds),
            "instruments": terms[len(own) :],
        }
        if terms == own:
            raise SlopewiseError("There are too few instruments: each is a term of the model already.")
    return Design(replace(formula, terms=terms, **others), kinds, family, from_arrays=from_arrays)


def _typed_terms(terms: Sequence[Term], kinds: dict[str, ColumnType]) -> tuple[Term, ...]:
    return tuple(
        dict.fromkeys(tuple(dict.fromkeys(_typed(factor, kinds) for factor in term)) for term in terms)
    )


def _typed(factor: Factor, kinds: dict[str, ColumnType]) -> Factor:
    if isinstance(factor, Column):
        return Category(factor, asked=False) if kinds[factor.name] == "text" else factor
    if isinstance(factor, Category):
        if isinstance(factor.values, Column):
            return factor
        return replace(factor, values=_of_numbers(factor.values, kinds))
    return _of_numbers(factor, kinds)


def _of_numbers(expression: Expression, kinds: dict[str, ColumnType]) -> Expression:
    """Sure to need no text as a number, and with its dates in quotes read."""
    expression = _with_dates(expression, kinds)
    for column in used_as_numbers(expression):
        if kinds[column.name] == "text":
            raise SlopewiseError(
                f"Cannot compute {quoted(label(expression))}: column {quoted(column.name)} holds text. "
                "Use it as it is, as a category, or compare it with a level in quotes, "
                f'as in {typed(column)} == "a".'
            )
    return expression


def _with_dates(expression: Expression, kinds: dict[str, ColumnType]) -> Expression:
    if not isinstance(expression, Call):
        return expression
    if (match := matched_level(expression)) is None:
        return replace(expression, arguments=tuple(_with_dates(each, kinds) for each in expression.arguments))
    column, text = match
    if kinds[column.name] == "text" and expression.function in ("==", "!="):
        return expression
    if kinds[column.name] == "date":
        with suppress(ValueError):
            is_year_or_month = re.fullmatch(r"\d{4}(-\d\d)?", text)
            moment = datetime.fromisoformat(f"{text}-01-01"[:10] if is_year_or_month else text)
            since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
            return replace(expression, arguments=(column, Text(text, since / timedelta(days=1))))
    fixes = {"text": "Text can only be compared by == and !=", "date": 'Write a date as "2024-01-31"'}
    fix = fixes.get(kinds[column.name], f"{quoted(column.name)} holds numbers, so leave out the quotes")
    raise SlopewiseError(f"Cannot compute {quoted(label(expression))}. {fix}.")


def _check_response(formula: Formula, kinds: dict[str, ColumnType], family: Family) -> None:
    response = formula.response
    if (
        isinstance(response, Column)
        and kinds[response.name] == "text"
        and (formula.trials or not family.takes_labels)
    ):
        raise SlopewiseError(
            f"The response {quoted(response.name)} holds text, and a line needs numbers. "
            "If it has two values, such as yes and no, use ",
            Advice("family", next(name for name, each in FAMILIES.items() if each.takes_labels)),
            ".",
        )
