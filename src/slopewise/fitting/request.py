"""What a fit is asked to do: a formula and options, met with a table's names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from slopewise.formula import arithmetic
from slopewise.formula.parser import parse
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import Call, Column, Expression, Formula, Term, backticked, parts
from slopewise.options import Options, read_options
from slopewise.solvers.protocol import Solver
from slopewise.solvers.registry import solver_for
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.table.base import Table


@dataclass(frozen=True, slots=True)
class Request:
    text: str
    formula: Formula
    options: Options
    solver: Solver
    from_arrays: bool = False


def request_for(text: str, table: Table, options: Options, by: Sequence[str] = ()) -> Request:
    """Parse a formula against a table. `.` leaves out the columns that options name."""
    solver_for(options)  # a slip in the options is said before any in the names
    options = _with_resolved_names(options, table)
    special = {options.weights, options.trials, *options.cluster, *options.absorb, *by}
    formula = parse(text, table.resolve, [name for name in table.variables if name not in special])
    if formula.absorbed:
        absorb = (*options.absorb, *[":".join(names) for names in formula.absorbed])
        options = _with_resolved_names(read_options({**options.given, "absorb": absorb}), table)
        special |= set(options.absorb)
        formula = parse(text, table.resolve, [name for name in table.variables if name not in special])
    if formula.instruments:
        raise SlopewiseError("Instruments are not supported. Remove the part after the last bar.")
    return Request(text, _with_options(formula, options, table), options, solver_for(options))


def request_for_arrays(
    response: str, predictors: tuple[str, ...], intercept: bool, table: Table, options: Options
) -> Request:
    (text, formula), options = (
        _additive(response, predictors, intercept),
        _with_resolved_names(options, table),
    )
    return Request(
        text, _with_options(formula, options, table), options, solver_for(options), from_arrays=True
    )


def _with_options(formula: Formula, options: Options, table: Table) -> Formula:
    if not (options.weights or options.where or options.trials):
        return formula
    weights: Expression | None = options.weights and Column(options.weights, options.weights)
    if options.weights and options.weights not in table.names:
        weights = arithmetic.whole(options.weights, table.resolve, "weights")
    where = arithmetic.whole(options.where, table.resolve, "condition") if options.where else None
    if any(
        isinstance(part, Call) and TRANSFORMS[part.function].learns
        for each in (weights, where)
        if each
        for part in parts(each)
    ):
        raise SlopewiseError(
            "What is learned from the rows used cannot also choose or weigh them. Use plain arithmetic in ",
            Advice("where"),
            " and ",
            Advice("weights"),
            ".",
        )
    return replace(
        formula,
        weights=weights,
        where=where,
        trials=options.trials and Column(options.trials, options.trials),
    )


def _column_or_arithmetic(text: str, table: Table) -> str:
    return table.find(text) or (text if any(sign in text for sign in "+-*/^(`") else table.resolve(text))


@lru_cache(maxsize=2)
def _additive(response: str, predictors: tuple[str, ...], intercept: bool) -> tuple[str, Formula]:
    text, terms = _sum_of(predictors)
    return f"{backticked(response)} ~ {text}{'' if intercept else ' - 1'}", Formula(
        Column(response, response), terms, intercept
    )


@lru_cache(maxsize=1)
def _sum_of(predictors: tuple[str, ...]) -> tuple[str, tuple[Term, ...]]:
    return " + ".join(map(backticked, predictors)) or "1", tuple(
        [(Column(name, name),) for name in predictors]
    )


def _with_resolved_names(options: Options, table: Table) -> Options:
    if not (options.weights or options.cluster or options.absorb or options.trials):
        return options
    if len(options.cluster) > 2:
        raise SlopewiseError(Advice("cluster"), f" takes one or two columns, not {len(options.cluster)}.")
    if len(options.absorb) > 1 and options.cov in ("hc2", "hc3"):
        raise SlopewiseError(
            Advice("cov", options.cov),
            " needs leverages, which cannot be had with several absorbed columns. Use ",
            Advice("cov", "hc1"),
            ", or ",
            Advice("cluster"),
            ".",
        )
    names = {
        key: tuple(dict.fromkeys(map(table.resolve, getattr(options, key)))) for key in ("cluster", "absorb")
    }
    resolved = replace(
        options,
        weights=options.weights and _column_or_arithmetic(options.weights, table),
        trials=options.trials and table.resolve(options.trials),
        cluster=names["cluster"],
        absorb=names["absorb"],
    )
    return replace(resolved, given={key: getattr(resolved, key) for key in options.given})
