"""Analysis of variance: what dropping each term would cost."""

import polars as pl

from slopewise.formula.tree import term_label
from slopewise.model.model import Model
from slopewise.questions.combinations import tests_of_dropping
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import quoted

SCHEMA = {"term": pl.String, "df": pl.Int64, "sum_sq": pl.Float64, "f": pl.Float64, "p": pl.Float64}


def anova(model: Model, kind: int) -> pl.DataFrame:
    """Type 1 adds the terms in order. Type 2 adds each after all the others that do not contain it."""
    if kind not in (1, 2):
        raise SlopewiseError(f"type must be 1 or 2, not {quoted(kind)}.")
    if not model.is_least_squares:
        raise SlopewiseError(
            "anova divides up the sum of squares of a least-squares fit, and this fit is not one."
        )
    terms = model.design.term_columns
    if kind == 1:
        tests = tests_of_dropping(model, list(terms.values())[::-1])[::-1]
    else:
        containing = {
            term: [at for other in terms if set(term) < set(other) for at in terms[other]] for term in terms
        }
        tests = [tests_of_dropping(model, [containing[term], terms[term]])[1] for term in terms]
    rows = [
        (term_label(term), test.df, test.squares, test.f, test.p)
        for term, test in zip(terms, tests, strict=True)
    ]
    rss = (model.statistics["mse"] or 0.0) * model.moments.count
    return pl.DataFrame(
        [*rows, ("Residuals", model.statistics["df_resid"], rss, None, None)], SCHEMA, orient="row"
    )
