"""How well a line fits: R² and the likelihood, defined as in R."""

import math
from collections.abc import Mapping

import numpy as np

from slopewise.families.protocol import Statistics
from slopewise.linalg.factorisation import Columns, Factorisation, factorise
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.linalg.slices import PLAIN
from slopewise.model.distributions import f_tail
from slopewise.options import Options
from slopewise.support.arrays import Array
from slopewise.support.notes import Note


def total_squares(moments: Moments | Marginals, centred: bool) -> float:
    if isinstance(moments, Moments) and moments.precision > PLAIN:  # the other columns would only cost time
        moments = moments.take(np.array([0, len(moments.shift) - 1]))
    about_mean = float(moments.variation()[-1])
    return about_mean if centred else about_mean + moments.weight * float(moments.means().high[-1]) ** 2


def explained_squares(factor: Factorisation) -> float:
    """What the terms explain beyond a constant, if they span one. Summed, so nothing cancels."""
    if factor.spans_constant and not factor.intercept:
        return max(0.0, total_squares(factor.moments, True) - factor.rss)
    effects = factor.effects[factor.intercept :]
    return float(effects @ effects)


def of_any_line(count: int, rss: float, explained: float, varies: bool) -> tuple[Statistics, list[Note]]:
    errors: Statistics = {"mse": rss / count, "rmse": math.sqrt(rss / count)}
    if varies and explained + rss > 0:
        return {"r2": explained / (explained + rss), **errors}, []
    return errors, [Note("constant_response", "The response never varies, so R² is undefined.", True)]


def of_least_squares(
    moments: Moments, rss: float, explained: float, df_resid: int, centred: bool
) -> tuple[Statistics, list[Note]]:
    count = moments.count
    if df_resid <= 0:
        message = (
            "There are as many terms as rows, so the fit is exact and says nothing of its own error. "
            "Standard errors and tests are undefined."
        )
        return {}, [Note("no_degrees_of_freedom", message, True)]
    statistics: Statistics = {"sigma": math.sqrt(rss / df_resid)}
    if explained + rss > 0:
        statistics["adj_r2"] = 1 - rss / (explained + rss) * (count - centred) / df_resid
    if rss == 0:
        return statistics, [
            Note("perfect_fit", "The fit is exact, so t, p, F and the likelihood are undefined.")
        ]
    loglik = (moments.log_weights - count * (math.log(2 * math.pi) + math.log(rss / count) + 1)) / 2
    parameters = count - df_resid + 1  # sigma is one
    return statistics | {
        "loglik": loglik,
        "aic": 2 * (parameters - loglik),
        "bic": math.log(count) * parameters - 2 * loglik,
    }, []


def likelihood_ratio(
    measures: Mapping[str, float | None], df: int, df_resid: int | None, options: Options
) -> Statistics:
    """A family's fit against a constant alone. Robust errors say that the likelihood is in doubt."""
    dispersion = measures.get("dispersion", 1.0)
    if not df or not dispersion or options.cov != "classical" or options.cluster or options.absorb:
        return {}
    chi2 = max(0.0, (measures["null_deviance"] or 0.0) - (measures["deviance"] or 0.0)) / dispersion
    return {"chi2": chi2, "chi2_p": f_tail(chi2 / df, df, df_resid), "df_model": df}


def best_line(moments: Moments, kept: Array) -> Array:
    """The least-squares coefficients on the `kept` columns, for the columns (1, X)."""
    columns = np.union1d([0], kept)
    line = np.zeros(len(moments.shift) - 1)
    line[columns] = factorise(
        moments.take(np.append(columns, len(line))), Columns(0 in kept)
    ).coefficients.high
    return line
