"""Terms whose coefficients mislead if read one by one: a spline's, and a date's slope for a single day."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from slopewise.formula.tree import term_label
from slopewise.linalg.extended import as_extended
from slopewise.model.estimates import Estimates
from slopewise.model.model import Model
from slopewise.model.scoring import Score
from slopewise.model.verdict import Check
from slopewise.present.text.account import Account, account_of
from slopewise.present.text.equation import curves_in
from slopewise.present.text.quality import p_value
from slopewise.questions.combinations import test
from slopewise.support.phrases import figure, printable


def told(
    model: Model,
    estimates: Estimates,
    checks: Mapping[str, Check],
    scores: Mapping[str, Score],
    most_terms: int,
) -> Account:
    """The account of a fit, with one line for each spline and a date's slope in the data's own period."""
    curves = curves_in(model.design)
    account = account_of(
        model, estimates, checks, scores, most_terms + sum(len(each[1:]) for each in curves.values())
    )
    guide = [account.guide, *_date_slopes(model, estimates)]
    table, names = account.table, model.design.names
    lines: dict[str, list[str] | None] = {}
    for term, columns in curves.items():
        cells = {"term": term_label(term), "coefficient": "a curve"}
        if model.covariance is not None:
            chosen = np.zeros((len(columns), len(names)))
            chosen[range(len(columns)), columns] = 1.0
            centring = model.design.centring
            cells["p"] = p_value(
                test(
                    model,
                    centring.conversion[columns.start : columns.stop] if centring else as_extended(chosen),
                ).p
            )
        lines |= dict.fromkeys(names[columns.start : columns.stop])
        lines[names[columns.start]] = [cells.get(each, "") for each in table.head]
    if curves and model.covariance is not None:
        guide.append("A curve's p is that of all its columns together.")
    rows = [line for row in table.rows if (line := lines.get(row[0], row))]
    return replace(account, table=replace(table, rows=rows), guide=" ".join(filter(None, guide)))


def _date_slopes(model: Model, estimates: Estimates) -> list[str]:
    design, sentences = model.design, []
    for date in design.variables if "date" in design.kinds.values() else ():
        columns = design.term_columns.get((date,)) if design.kinds[date.name] == "date" else None
        if columns is not None and np.isfinite(slope := estimates.coef[columns.start]):
            from slopewise.questions.timeline import date_of, spacing_in

            sentence = f"The slope of {printable(date.typed)} is per day"
            spacing = spacing_in(model) if date == date_of(model) else None
            if spacing is not None and spacing.days != 1:
                sentence += f", which is {figure(slope * spacing.days)} per {spacing.name}"
            sentences.append(sentence + ".")
    return sentences
