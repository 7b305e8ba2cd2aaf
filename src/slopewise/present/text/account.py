"""One account of a result, in words and figures, for every medium to lay out in its own way."""

from collections.abc import Mapping
from dataclasses import dataclass

from slopewise.formula.tree import label
from slopewise.model.estimates import Estimates
from slopewise.model.model import Model
from slopewise.model.scoring import Score
from slopewise.model.verdict import Check
from slopewise.present.export.results import columns_by_term
from slopewise.present.text.equation import equation
from slopewise.present.text.grid import Grid
from slopewise.present.text.quality import on_dropped_variables, p_value, quality, score_sentence
from slopewise.present.text.terms import folded_rows, on_curves, on_date_slopes, with_curves
from slopewise.present.text.verdicts import last_word, on_calibration, titled
from slopewise.solvers.registry import SOLVERS
from slopewise.support.advice import Advice, Message
from slopewise.support.level import level_label
from slopewise.support.phrases import counted, figure, listed, printable

MEASURES = {
    "adj_r2": "adjusted R²",
    "dispersion": "dispersion",
    "aic": "AIC",
    "f": "F",
    "chi2": "likelihood-ratio χ²",
}


@dataclass(frozen=True, slots=True)
class Account:
    equation: str
    quality: list[str]
    table: Grid
    guide: str  # how to read the table
    method: str
    scores: list[str]
    notes: list[str]
    alarms: list[tuple[str, str]]  # the failed checks, by title
    last_word: str  # what the checks come to, or where to see those that failed


def account_of(
    model: Model,
    estimates: Estimates,
    checks: Mapping[str, Check],
    scores: Mapping[str, Score],
    most_terms: int,
) -> Account:
    guide = [*_guide(model), *on_date_slopes(model, estimates), *on_curves(model)]
    return Account(
        equation(model, min(most_terms, 8)),
        [*quality(model), *on_calibration(checks)],
        with_curves(model, _table(model, estimates, most_terms + folded_rows(model))),
        " ".join(guide),
        _method(model),
        [score_sentence(model, name, score) for name, score in scores.items()],
        [*[note.message for note in model.notes], *on_dropped_variables(model)],
        [(title, check.message) for title, check in titled(checks) if not check.ok],
        last_word(model, checks),
    )


def on_hidden(count: int, noun: str) -> str:
    """The foot of a table that is cut short."""
    whole = Advice("output", "FILE", in_python="table()")
    return Message(f"… and {counted(count, f'more {noun}')}: ", whole, " has them all.") if count else ""


def _guide(model: Model) -> list[str]:
    """A table sets each level against the base alone, and so hides a difference between two others."""
    design = model.design
    bases = {
        printable(label(category)): printable(level_label(design.levels[category][0]))
        for block in design.blocks
        for category, levels in zip(block.categories, block.levels, strict=True)
        if 2 <= len(levels) < len(design.levels[category])
    }
    on_p = "A small p (under 0.05) means that chance alone is unlikely to explain the term."
    named = listed([f"{base} for {name}" for name, base in bases.items()], 4)
    on_bases = f"The base level is {named}. To compare every pair, ask for contrasts."
    return [on_p] * bool(model.covariance) + [on_bases] * bool(bases)


def _table(model: Model, estimates: Estimates, most_terms: int) -> Grid:
    columns = columns_by_term(model, estimates)
    ratio = model.family.link.ratio
    level = f"{'its ' * bool(ratio)}{model.options.level_in_percent} interval"
    lower, upper = (f"{ratio}_lower", f"{ratio}_upper") if ratio else ("lower", "upper")
    lacking = dict.fromkeys(model.aliased, "aliased") | {model.design.names[at]: "base" for at in model.bases}
    rows = []
    for term in list(model.terms)[:most_terms]:
        values = {name: column[term] for name, column in columns.items()}
        row = {"term": term, "coefficient": lacking.get(term) or figure(values["coef"])}
        if model.covariance is not None:
            row["std. error"] = figure(values["se"])
            row |= {} if ratio else {"t": figure(values["t"], 3)}
            row["p"] = p_value(values["p"])
        if ratio:
            row[f"{ratio} ratio"] = figure(values[f"{ratio}_ratio"])
        if model.covariance is not None:
            row[level] = (
                "–" if values[lower] is None else f"{figure(values[lower])} to {figure(values[upper])}"
            )
        rows.append(row)
    foot = on_hidden(len(model.terms) - len(rows), "term")
    return Grid(list(rows[0]) if rows else ["term"], [list(row.values()) for row in rows], foot)


def _method(model: Model) -> str:
    options, numbers = model.options, model.statistics
    title = SOLVERS[model.kind].title
    parts = [title[0].upper() + title[1:]]
    if options.penalty:
        parts.append(f"{options.penalty.replace('_', ' ')} with alpha {figure(numbers.get('alpha'))}")
    if model.history is not None:
        parts.append(counted(int(model.history[-1, 0]), "epoch"))
    if options.weights:
        parts.append(f"weighted by {options.weights}")
    if options.trials:
        parts.append(f"out of {options.trials}")
    if model.effects:
        parts.append(
            "absorbing "
            + listed([f"{effect.name} ({counted(len(effect.levels), 'level')})" for effect in model.effects])
        )
    if model.covariance is not None and (options.cluster or options.cov != "classical"):
        parts.append(
            f"errors clustered by {listed(options.cluster)}"
            if options.cluster
            else f"{options.cov.upper()} errors"
        )
    measures = [
        f"{title} {figure(numbers[name])}"
        for name, title in MEASURES.items()
        if numbers.get(name) is not None
    ]
    p = numbers.get("f_p", numbers.get("chi2_p"))
    test = "" if p is None else f" (p {p_value(p)})"
    return ", ".join(parts) + (f"; {', '.join(measures)}{test}." if measures else ".")
