"""Terms whose coefficients mislead if read one by one: a spline's, and a date's slope for a single day."""

from dataclasses import replace

import numpy as np

from slopewise.formula.tree import term_label
from slopewise.linalg.extended import as_extended
from slopewise.model.estimates import Estimates
from slopewise.model.model import Model
from slopewise.present.text.equation import curves_in
from slopewise.present.text.grid import Grid
from slopewise.present.text.quality import p_value
from slopewise.questions.combinations import as_formed, test
from slopewise.support.phrases import figure, printable


def folded_rows(model: Model) -> int:
    """How many rows `with_curves` saves."""
    return sum(len(columns) - 1 for columns in curves_in(model.design).values())


def with_curves(model: Model, table: Grid) -> Grid:
    """The table of coefficients, with one row for each spline."""
    names = model.design.names
    lines: dict[str, list[str] | None] = {}
    for term, columns in curves_in(model.design).items():
        cells = {"term": term_label(term), "coefficient": "a curve"}
        if model.covariance is not None:
            chosen = as_extended(np.eye(len(columns), len(names), columns.start))
            cells["p"] = p_value(test(model, as_formed(model, chosen)).p)
        lines |= dict.fromkeys(names[columns.start : columns.stop])
        lines[names[columns.start]] = [cells.get(each, "") for each in table.head]
    return replace(table, rows=[line for row in table.rows if (line := lines.get(row[0], row))])


def on_curves(model: Model) -> list[str]:
    is_tested = model.covariance is not None and curves_in(model.design)
    return ["A curve's p is that of all its columns together."] if is_tested else []


def on_date_slopes(model: Model, estimates: Estimates) -> list[str]:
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
