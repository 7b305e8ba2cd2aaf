"""What a fit is asked to do: a formula and options, met with a table's names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from slopewise.formula.parser import parse
from slopewise.formula.tree import Column, Formula, Term, backticked
from slopewise.options import Options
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
    solver, options = solver_for(options), _with_resolved_names(options, table)
    special = {options.weights, *options.cluster, *options.absorb, *by}
    formula = parse(text, table.resolve, [name for name in table.variables if name not in special])
    return Request(text, formula, options, solver)


def request_for_arrays(
    response: str, predictors: tuple[str, ...], intercept: bool, table: Table, options: Options
) -> Request:
    text, formula = _additive(response, predictors, intercept)
    return Request(text, formula, _with_resolved_names(options, table), solver_for(options), from_arrays=True)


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
    if not (options.weights or options.cluster or options.absorb):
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
        weights=options.weights and table.resolve(options.weights),
        cluster=names["cluster"],
        absorb=names["absorb"],
    )
    return replace(resolved, given={key: getattr(resolved, key) for key in options.given})
