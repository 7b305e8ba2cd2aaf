"""One joint Wald test of some hypotheses about the coefficients."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from slopewise.formula.tree import Call, Column, Number, columns_in, label, term_label, typed
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.model.model import Model
from slopewise.questions import combinations
from slopewise.questions.answers import Tangent
from slopewise.questions.expressions import check_texts, differentiated, sides_in, tangent_of
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted

SCHEMA = {
    "hypothesis": pl.String,
    "statistic": pl.Float64,
    "df": pl.Int64,
    "df_resid": pl.Int64,
    "p": pl.Float64,
    "status": pl.String,
}


def test(model: Model, hypotheses: Sequence[str]) -> pl.DataFrame:
    check_texts(hypotheses, "test takes hypotheses such as 'a = b', or the names of variables")
    require_errors(model, "test")
    assert model.covariance is not None
    bare = {text: _columns_meant(model, text) for text in hypotheses}
    zeroed = sorted({column for columns in bare.values() for column in columns})
    units = as_extended(1.0 * (np.array(zeroed, int)[:, None] == np.arange(model.design.width - 1)))
    parts = (
        [Tangent(combinations.as_formed(model, units), as_extended(np.zeros(len(zeroed))))] if zeroed else []
    )
    equations = [(text, each) for text in hypotheses if not bare[text] for each in _gaps(model, text)]
    is_estimable = True
    if equations:
        values, gradients = differentiated(model, [each for _, each in equations])
        _refuse_repeats(model, [text for text, _ in equations], values, gradients, zeroed)
        parts.append(tangent_of(model, values, gradients))
        is_estimable = bool(combinations.is_estimable(model, parts[-1].gradients).all())
    joint, df_resid = Tangent.stacked(parts), model.covariance.df
    found = combinations.test(model, joint.gradients, -joint.constants) if is_estimable else None
    row: tuple[float | str | None, ...]
    if found is None or not found.df:
        row = None, None, df_resid, None, "not_estimable"
    elif found.f is None:
        row = None, found.df, df_resid, None, "not_testable"
    else:
        row = found.f * (found.df if df_resid is None else 1), found.df, df_resid, found.p, "ok"
    return pl.DataFrame([(", ".join(hypotheses), *row)], SCHEMA, orient="row")


def require_errors(model: Model, question: str) -> None:
    if model.covariance is None:
        is_held = model.options.penalty or model.options.positive
        why = "a penalty or a constraint biases its estimates" if is_held else "see its notes"
        raise SlopewiseError(f"{question} needs standard errors, and this fit has none: {why}.")


def _columns_meant(model: Model, text: str) -> list[int]:
    """By a bare variable: those of every term that uses it. By a bare term: its own."""
    name, terms = text.strip(), model.design.term_columns
    name = name[1:-1].replace("``", "`") if len(name) > 1 and name[0] == name[-1] == "`" else name
    flags = model.design.filling.flags
    using = [
        term
        for term in terms
        if any(name in (each.name, each.typed, flags.get(each.name)) for each in columns_in(*term))
        or any(name in (label(each), typed(each)) for each in term if not isinstance(each, Call | Column))
    ]
    meant = using or [term for term in terms if name in (term_label(term), ":".join(map(typed, term)))]
    return [column for term in meant for column in terms[term]]


def _gaps(model: Model, text: str) -> list[Call]:
    """What the hypothesis says is zero."""
    sides = sides_in(model, text)
    return [Call("-", pair) for pair in pairwise(sides)] or [Call("-", (sides[0], Number(0.0)))]


def _refuse_repeats(
    model: Model, texts: list[str], values: ExtendedArray, gradients: ExtendedArray, zeroed: list[int]
) -> None:
    """A hypothesis whose gradient follows from the earlier ones either repeats or contradicts them."""
    for text, value, gradient in zip(texts, values.high, gradients.high, strict=True):
        if not np.isfinite(value + gradient.sum()):
            raise SlopewiseError(f"{quoted(text)} cannot be computed at this fit's coefficients.")
    coefficients = model.reported.coefficients.high
    rows, targets = gradients.high.copy(), gradients.high @ coefficients - values.high
    sizes = np.abs(rows) @ np.abs(coefficients) + np.abs(targets)
    rows[:, zeroed] = 0.0
    rows = rows[:, rows.any(axis=0)]
    rows /= np.abs(rows).max(axis=0, initial=0.0)
    for at, text in enumerate(texts):
        shares: Array = np.linalg.lstsq(rows[:at].T, rows[at])[0]
        if np.linalg.norm(rows[at] - shares @ rows[:at]) > 1e-12 * np.linalg.norm(rows[at]):
            continue
        holds = abs(targets[at] - shares @ targets[:at]) <= 1e-12 * (sizes[at] + np.abs(shares) @ sizes[:at])
        if not gradients.high[at].any():
            fault = f"is {'always' if holds else 'never'} true, whatever the coefficients"
        else:
            fault = "is redundant: it follows from the others" if holds else "contradicts the others"
        raise SlopewiseError(f"The hypothesis {quoted(text)} {fault}. Correct it, or leave it out.")
