"""The answer to a question as a small table and a plain sentence."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from slopewise.model.model import Model
from slopewise.present.text.account import on_hidden
from slopewise.present.text.grid import Grid
from slopewise.present.text.naming import original, percentile, predicted_name
from slopewise.present.text.quality import p_value, percent, variation_shared
from slopewise.questions.contrasts import adjustment_for
from slopewise.questions.inversion import unknown_in
from slopewise.questions.likelihood import tests_terms_by_likelihood
from slopewise.questions.variables import Variable, Variables
from slopewise.support.level import level_label
from slopewise.support.notes import note_lines
from slopewise.support.phrases import figure, listed, wrapped
from slopewise.table.sources.opening import as_table
from slopewise.table.values.series import date_level

Row: TypeAlias = dict[str, Any]
MOST_ROWS = 40
TITLES = {"se": "std. error", "sum_sq": "sum of squares", "f": "F", "chi2": "χ²", "df_resid": "residual df"}
STATUSES = {
    "extrapolated": "lies outside the range of the fitted rows",
    "not_estimable": "the data cannot tell: a term is aliased, a cell is empty or a function fails there",
    "not_testable": "the covariance has too few clusters, or too little variation, for this test",
    "two_answers": "the curve meets the reading twice within the data, the second time at 'other'",
    "unbounded": "the curve is too flat there, for its noise, to rule out values far away",
    "no_solution": "the curve never meets the reading",
    "no_weight": "the interval needs the reading's own weight",
    "missing": "the row has a blank",
    "unseen_level": "the row has a level that the fit never saw",
    "sampled": "with so many variables, the shares are averaged over a seeded sample of their orders",
}


def labels_in(table: pl.DataFrame) -> list[str]:
    """The columns that say what each estimate is of."""
    return table.columns[: table.columns.index("estimate")]


def cell(value: object) -> str:
    return "" if value is None else level_label(value) if isinstance(value, float) else str(value)


def digits_for(row: Row) -> int:
    """Enough to tell an estimate from the ends of its interval."""
    value, se = row.get("estimate"), row.get("se")
    return (
        min(15, max(4, 2 + math.ceil(math.log10(abs(value) / se))))
        if value and se and math.isfinite(se)
        else 4
    )


@dataclass(frozen=True, slots=True)
class _Asked:
    model: Model
    question: str
    arguments: Mapping[str, Any]
    table: pl.DataFrame
    rows: list[Row]  # those that have an estimate
    unknown: Variable | None = None  # what `invert` solved for

    @property
    def predicted(self) -> str:
        return predicted_name(self.model)

    def is_clear(self, row: Row) -> bool:
        return row["p"] is not None and row["p"] < 1 - self.model.options.level

    def interval(self, row: Row, size: bool = False) -> str:
        """With `size`, of a difference whose sign is said in words."""
        if row["lower"] is None:
            return ""
        ends = sorted(row[end] * (-1 if size and row["estimate"] < 0 else 1) for end in ("lower", "upper"))
        low, high = (self.figure(each, row) for each in ends)
        return f" ({self.model.options.level_in_percent} interval {low} to {high})"

    def figure(self, value: float | None, row: Row) -> str:
        if self.unknown and self.unknown.is_date and value is not None and abs(value) < 700_000:
            return date_level(value)[:16]
        return figure(value, digits_for(row))

    def where(self, row: Row, *without: str) -> str:
        names = [name for name in labels_in(self.table) if name not in without]
        return listed([f"{name} is {cell(row[name])}" for name in names])


def answer_text(model: Model, question: str, arguments: Mapping[str, Any], table: pl.DataFrame) -> str:
    known = table.drop_nulls([name for name in ("estimate", "statistic") if name in table.columns])
    if question == "invert":
        unknown = solved_for(model, arguments, table)
        asked = _Asked(model, question, arguments, table, known.head(1).to_dicts(), unknown)
    else:
        asked = _Asked(model, question, arguments, table, known.to_dicts())
    sentence = SENTENCES[question](asked) if asked.rows else "The fit cannot answer this."
    statuses = table["status"].unique(maintain_order=True).to_list() if "status" in table.columns else []
    notes = [f"{status}: {STATUSES[status]}." for status in statuses if status in STATUSES]
    if "se" in table.columns and known.height and known["se"].is_null().all() and "no_weight" not in statuses:
        notes.append(_why_no_errors(model, question))
    return "\n\n".join(filter(None, [_grid(asked).text(), wrapped(sentence), "\n".join(note_lines(notes))]))


def solved_for(model: Model, arguments: Mapping[str, Any], table: pl.DataFrame) -> Variable:
    readings = as_table(table[:1, : len(labels_in(table))])
    return unknown_in(Variables(model), readings, arguments["variable"])


def anova_grid(model: Model, table: pl.DataFrame) -> Grid:
    return _grid(_Asked(model, "anova", {}, table, []))


def _why_no_errors(model: Model, question: str) -> str:
    if model.options.penalty or model.options.positive:
        return "A penalty or a constraint biases the estimates, so they have no tests or intervals."
    if model.covariance and model.effects:
        return (
            "This answer depends on the absorbed effects, whose uncertainty is not known, so it has no "
            "interval. The coefficients have theirs. For one here, write C(column) in place of absorbing it."
        )
    return "This fit has no estimate of " + (
        "a new reading's error." if question == "invert" else "its own error."
    )


def _grid(asked: _Asked) -> Grid:
    table, level = asked.table, asked.model.options.level_in_percent
    labels = labels_in(table) if "estimate" in table.columns else table.columns[:1]
    hidden = {"t", "upper", "factor_lower", "factor_upper", "median_lower", "median_upper"}
    hidden |= {"p"} if asked.question == "means" else set()
    names = [
        name
        for name in table.columns
        if (name in labels or name not in hidden)
        and (name == "estimate" or not table[name].is_null().all())
        and not (name == "status" and (table[name] == "ok").all())
    ]

    def shown(name: str, row: Row) -> str:
        value = row[name]
        if name in labels or not isinstance(value, float):
            return cell(value) if value is not None or name in (*labels, "other") or "term" in row else "–"
        if name == "lower":
            return f"{asked.figure(value, row)} to {asked.figure(row['upper'], row)}"
        if name in ("estimate", "other"):
            return asked.figure(value, row)
        return p_value(value) if name == "p" else figure(value)

    titles = TITLES | {"lower": f"{level} interval", "median": percentile(asked.model)}
    if "statistic" in names:
        titles["statistic"] = "F" if "df_resid" in names else "χ²"
    rows = [[shown(name, row) for name in names] for row in table.head(MOST_ROWS).iter_rows(named=True)]
    foot = on_hidden(table.height - len(rows), "row")
    return Grid([name if name in labels else titles.get(name, name) for name in names], rows, foot)


def _estimate(asked: _Asked) -> str:
    row = asked.rows[0]
    return (
        f"The estimate of {row['expression']} is {asked.figure(row['estimate'], row)}{asked.interval(row)}."
    )


def _test(asked: _Asked) -> str:
    row = asked.rows[0]
    claims = [each if "=" in each else f"{each} has no effect" for each in asked.arguments["hypotheses"]]
    verdict = "reject" if asked.is_clear(row) else "do not rule out"
    joint = "joint " * (len(claims) > 1)
    return f"The data {verdict} the {joint}hypothesis that {listed(claims)} (p {p_value(row['p'])})."


def _means(asked: _Asked) -> str:
    low, high = (pick(asked.rows, key=lambda row: row["estimate"]) for pick in (min, max))
    opening = (
        "With other categories balanced and numbers at their means"
        if asked.arguments["over"] == "balanced"
        else "Averaged over the rows"
    )

    undone = original(asked.model)
    if undone.inverse:
        low, high = _as_median(low), _as_median(high)

    def place(row: Row) -> str:
        return asked.figure(row["estimate"], row) + (f" when {where}" if (where := asked.where(row)) else "")

    span = (
        f"is {place(low)}{asked.interval(low)}" if low == high else f"runs from {place(low)} to {place(high)}"
    )
    return f"{opening}, the predicted {undone.predicted} {span}."


def _as_median(row: Row) -> Row:
    return row | {
        "estimate": row["median"],
        "lower": row["median_lower"],
        "upper": row["median_upper"],
        "se": None,
    }


def _change(asked: _Asked, row: Row, of_what: str) -> str:
    """A difference of logarithms is a percentage of the original."""
    side = "lower" if row["estimate"] < 0 else "higher"
    if not row.get("factor"):
        size = asked.figure(abs(row["estimate"]), row)
        return f"{asked.predicted} is {size} {side} {of_what}{asked.interval(row, True)}"
    ends = [row[name] for name in ("factor_lower", "factor_upper") if row[name] is not None]
    span = " to ".join(
        f"{figure(each, 3)}%"
        for each in sorted((100 if side == "higher" else -100) * (end - 1) for end in ends)
    )
    interval = span and f" ({asked.model.options.level_in_percent} interval {span})"
    size = figure(100 * abs(row["factor"] - 1), 3)
    return f"{original(asked.model).predicted} is {size}% {side} {of_what}{interval}"


def _contrasts(asked: _Asked) -> str:
    clear = [row for row in asked.rows if asked.is_clear(row)]
    row = max(clear or asked.rows, key=lambda row: abs(row["estimate"]))
    where = asked.where(row, "level", "against")
    level = (
        row["level"]
        if isinstance(row["level"], str)
        else f"{asked.arguments['variable']} {cell(row['level'])}"
    )
    largest = _change(
        asked, row, f"for {level} than for {cell(row['against'])}" + (where and f" where {where}")
    )
    if row["p"] is None:
        return f"In the largest difference, the predicted {largest}."
    count = len(asked.rows)
    if count == 1:
        return (
            f"The predicted {largest}, which chance alone {'is unlikely to' if clear else 'could'} explain."
        )
    adjust = adjustment_for(asked.arguments["against"], asked.arguments["adjust"])
    how = "With no allowance for their number" if adjust == "none" else f"By {adjust.title()}'s method"
    if not clear:
        return f"{how}, chance alone could explain each of the {count:,} differences."
    which = (
        f"{len(clear):,} of the {count:,} differences {'is' if len(clear) == 1 else 'are'} more than chance"
    )
    which = "every difference is more than chance" if len(clear) == count else which
    return f"{how}, {which}: {'in the largest, ' * (len(clear) > 1)}the predicted {largest}."


def _effects(asked: _Asked) -> str:
    row = max(asked.rows, key=lambda row: abs(row["t"] or 0))
    variable, where = Variables(asked.model).named(row["variable"]), asked.where(row, "variable", "level")
    step = (
        f"when {variable.name} is {row['level']} than when it is {level_label(variable.levels[0])}"
        if variable.levels
        else f"for each {'day' if variable.is_date else 'unit'} more of {variable.name}"
    )
    opening = "The clearest effect: on average" if len(asked.rows) > 1 and row["t"] else "On average"
    return f"{opening}{where and f' where {where}'}, the predicted {_change(asked, row, step)}."


def _importance(asked: _Asked) -> str:
    row, total = asked.rows[0], asked.table["share"].sum()
    return (
        f"The fit explains {percent(float(total))} of {variation_shared(asked.model)}, and "
        f"{row['variable']} accounts for the most: {percent(row['share'])}."
    )


def _invert(asked: _Asked) -> str:
    assert asked.unknown is not None
    row, name = asked.rows[0], asked.unknown.name
    reading = listed([f"{each} is {cell(row[each])}" for each in labels_in(asked.table) if each != name], 5)
    other = "" if row["other"] is None else f", or else {asked.figure(row['other'], row)}"
    return (
        f"Where {reading}, {name} is about {asked.figure(row['estimate'], row)}{asked.interval(row)}{other}."
    )


def _anova(asked: _Asked) -> str:
    order = {
        1: "Added in order",
        2: "Each added after the others",
        3: "Each added last, with levels weighed alike",
    }
    clear = [row["term"] for row in asked.rows if asked.is_clear(row)]
    found = f"{listed(clear)} explain{'s' * (len(clear) == 1)}" if clear else "no term explains"
    by = " (by likelihood ratio)" * tests_terms_by_likelihood(asked.model)
    return f"{order[asked.arguments['type']]}, {found} more than chance would{by}."


SENTENCES: dict[str, Callable[[_Asked], str]] = {
    "estimate": _estimate,
    "test": _test,
    "means": _means,
    "contrasts": _contrasts,
    "effects": _effects,
    "importance": _importance,
    "invert": _invert,
    "anova": _anova,
}
