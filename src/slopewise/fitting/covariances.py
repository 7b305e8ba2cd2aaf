"""The covariance that a fit's options ask for: its solver's own, or a sandwich."""

import math

import numpy as np

from slopewise.fitting import sandwich
from slopewise.fitting.remnants import without_remnants
from slopewise.linalg.whitening import Whitening
from slopewise.model.covariance import Covariance
from slopewise.model.model import TrainingData
from slopewise.solvers.protocol import Problem, Solution
from slopewise.support.advice import Advice, Message
from slopewise.support.notes import Note


def covariance_of(
    problem: Problem | None,
    solution: Solution,
    rss: float | None,
    df_resid: int,
    training: TrainingData | None,
) -> tuple[Covariance | None, list[Note]]:
    factor, inference = solution.factor, solution.inference
    if problem is None or factor is None or inference is None or df_resid == 0:
        return None, []
    options = problem.options
    if inference.classical is None:
        classical = Covariance(math.sqrt((rss or 0.0) / df_resid), df_resid)
    else:
        df = None if inference.normal else df_resid
        classical = Covariance(1.0, df, np.ascontiguousarray(inference.classical), inference.flat)
    if (options.cov == "classical" and not options.cluster) or classical.scale == 0:
        return classical, []
    source, count = problem.source, factor.moments.count
    size = classical.scale**2
    if classical.middle is not None:
        size *= float(classical.middle.diagonal().mean())
    projection = solution.projection or problem.projection
    parts = sandwich.Ingredients(Whitening.of(factor), inference, projection, count, df_resid, size)
    parts = without_remnants(parts, problem.summary, factor) if solution.least_squares else parts
    if options.cluster:
        assert training is not None
        vocabularies = training.observations.reader.vocabularies
        return sandwich.clustered(source, parts, {name: len(vocabularies[name]) for name in options.cluster})
    if options.cov != "hac":
        return sandwich.heteroskedastic(source, parts, options.cov), []
    if options.lags is not None:
        return sandwich.autocorrelated(source, parts, options.lags), []
    lags = sandwich.default_lags(count)
    chosen = Note("lags_chosen", Message(Advice("lags", lags), " was chosen by Newey and West's rule."))
    return sandwich.autocorrelated(source, parts, lags), [chosen]
