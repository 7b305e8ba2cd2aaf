"""What a fit is asked to do: a formula and options, met with a table's names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from slopewise.formula import arithmetic
from slopewise.formula.parser import parse
from slopewise.formula.transforms.registry import TRANSFORMS
from slopewise.formula.tree import (
    Column,
    Expression,
    Formula,
    Term,
    backticked,
    calls_in,
    columns_in,
    term_label,
)
from slopewise.options import Options, read_options
from slopewise.solvers.protocol import Solver
from slopewise.solvers.registry import TWO_STAGE, solver_for
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted
from slopewise.table.base import Table


@dataclass(frozen=True, slots=True)
class Request:
    text: str
    formula: Formula
    options: Options
    solver: Solver
    from_arrays: bool = False
    scores_only: bool = False  # whether the fit is wanted only to predict with


def request_for(text: str, table: Table, options: Options, by: Sequence[str] = ()) -> Request:
    """Parse a formula against a table. `.` leaves out the columns that options name."""
    solver_for(options)  # a slip in the options is said before any in the names
    crossed = parse(text, table.resolve, table.variables).crossed if "|" in text else {}
    options = _with_resolved_names(options, table, crossed)
    special = {options.weights, *options.cluster, *options.absorb, *by}
    if trials := _amount(options.trials, table, "trials"):  # the failures would give the outcome away
        special |= {each.name for each in columns_in(trials)}
    formula = parse(text, table.resolve, [name for name in table.variables if name not in special])
    if formula.absorbed or formula.instruments:
        absorb = (*options.absorb, *[":".join(names) for names in formula.absorbed])
        options = _with_resolved_names(
            read_options({**options.given, "absorb": absorb}), table, formula.crossed
        )
        special |= {name for names in formula.absorbed for name in names}
        special |= {
            *options.absorb,
            *[each.name for term in formula.instruments for each in columns_in(*term)],
        }
        formula = parse(text, table.resolve, [name for name in table.variables if name not in special])
    solver = solver_for(options)
    if formula.instrumented:
        formula, solver = _with_instruments(formula, options, solver), TWO_STAGE
    return Request(text, _with_options(formula, options, table), options, solver)


def _with_instruments(formula: Formula, options: Options, solver: Solver) -> Formula:
    """Without those that are terms, and so their own instruments already."""
    if name := next(iter(solver.chosen_by), "missing" if options.missing == "fill" else None):
        raise SlopewiseError(
            Advice(name, getattr(options, name)), " cannot be combined with instruments. Leave one out."
        )
    exogenous = [term for term in formula.terms if term not in formula.instrumented]
    suspect = {
        each for term in formula.instrumented if len(found := columns_in(*term)) == 1 for each in found
    }
    for term in (*exogenous, *formula.instruments):
        banned = suspect if term in exogenous else {*suspect, *columns_in(formula.response)[:1]}
        if shared := [each.typed for each in columns_in(*term) if each in banned]:
            fix = "Instrument it too" if term in exogenous else "So it cannot be an instrument"
            raise SlopewiseError(
                f"{quoted(term_label(term))} is made from {quoted(shared[0])}, and shares its link with the "
                f"errors. {fix}."
            )
    if not (instruments := tuple(term for term in formula.instruments if term not in formula.terms)):
        raise SlopewiseError(
            "There are too few instruments: each instrumented term needs one that is not itself a term."
        )
    return replace(formula, instruments=instruments)


def request_for_arrays(
    response: str, predictors: tuple[str, ...], intercept: bool, table: Table, options: Options
) -> Request:
    text, formula = _additive(response, predictors, intercept)
    options = _with_resolved_names(options, table)
    return Request(
        text, _with_options(formula, options, table), options, solver_for(options), from_arrays=True
    )


def _with_options(formula: Formula, options: Options, table: Table) -> Formula:
    if not (options.weights or options.where or options.trials):
        return formula
    weights, trials = _amount(options.weights, table, "weights"), _amount(options.trials, table, "trials")
    where = arithmetic.whole(options.where, table.resolve, "condition") if options.where else None
    if any(TRANSFORMS[call.function].learns for call in calls_in(*filter(None, (weights, trials, where)))):
        raise SlopewiseError(
            "What is learned from the rows used cannot also choose or weigh them. Use plain arithmetic in ",
            Advice("where"),
            " and ",
            Advice("trials" if trials and not weights else "weights"),
            ".",
        )
    return replace(formula, weights=weights, where=where, trials=trials)


def _amount(text: str | None, table: Table, option: str) -> Expression | None:
    if not text:
        return None
    return Column(text, text) if text in table.names else arithmetic.whole(text, table.resolve, option)


def _column_or_arithmetic(text: str, table: Table) -> str:
    return table.find(text) or (text if any(sign in text for sign in "+-*/^(`") else table.resolve(text))


@lru_cache(maxsize=2)
def _additive(response: str, predictors: tuple[str, ...], intercept: bool) -> tuple[str, Formula]:
    text, terms = _sum_of(predictors)
    text = f"{backticked(response)} ~ {text}{'' if intercept else ' - 1'}"
    return text, Formula(Column(response, response), terms, intercept)


@lru_cache(maxsize=1)
def _sum_of(predictors: tuple[str, ...]) -> tuple[str, tuple[Term, ...]]:
    terms = tuple([(Column(name, name),) for name in predictors])
    return " + ".join(map(backticked, predictors)) or "1", terms


def _with_resolved_names(options: Options, table: Table, crossed: Collection[str] = ()) -> Options:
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
        key: tuple(
            dict.fromkeys(name if name in crossed else table.resolve(name) for name in getattr(options, key))
        )
        for key in ("cluster", "absorb")
    }
    resolved = replace(
        options,
        weights=options.weights and _column_or_arithmetic(options.weights, table),
        trials=options.trials and _column_or_arithmetic(options.trials, table),
        cluster=names["cluster"],
        absorb=names["absorb"],
    )
    return replace(resolved, given={key: getattr(resolved, key) for key in options.given})
