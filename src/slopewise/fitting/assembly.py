"""Put a model together from a solution: its covariance, its statistics and its notes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.design.design import Design
from slopewise.fitting import sandwich
from slopewise.fitting.remarks import notes_on_options, notes_on_response, notes_on_terms
from slopewise.formula.tree import Formula
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.moments import Moments
from slopewise.linalg.whitening import Whitening
from slopewise.model import quality
from slopewise.model.model import Covariance, LinearPredictor, Model, TrainingData
from slopewise.options import Options
from slopewise.solvers.protocol import Solution, Solver
from slopewise.support.notes import Note


@dataclass(frozen=True, slots=True)
class Request:
    text: str
    formula: Formula
    options: Options
    solver: Solver
    from_arrays: bool = False


@dataclass(frozen=True, slots=True)
class Absorbed:
    """What absorbed effects count for: in the degrees of freedom, and in a clustered covariance."""

    rank: int = 0
    unnested: int = 0


NOTHING_ABSORBED = Absorbed()


def assemble(
    request: Request,
    design: Design,
    moments: Moments,
    solution: Solution,
    notes: Sequence[Note],
    training: TrainingData | None,
    absorbed: Absorbed = NOTHING_ABSORBED,
) -> Model:
    factor, line = solution.factor, _line(solution, design)
    df_resid = 0 if factor is None else max(0, moments.count - factor.rank - absorbed.rank)
    covariance, on_covariance = _covariance(request.options, solution, df_resid, training, absorbed)
    quality_of_fit, on_quality = _quality(design, moments, solution, covariance, df_resid, absorbed)
    counts = {"n": moments.count} if factor is None else {"n": moments.count, "df_resid": df_resid}
    all_notes = (
        *notes,
        *solution.notes,
        *notes_on_options(request.options),
        *on_covariance,
        *on_quality,
        *notes_on_response(design, moments),
        *notes_on_terms(design, line, covariance, bool(absorbed.rank)),
    )
    return Model(
        request.solver.kind,
        request.text,
        request.options,
        design,
        line,
        covariance,
        moments if factor is None or absorbed.rank else factor.moments,
        {**counts, **quality_of_fit, **solution.measures},
        all_notes,
        solution.converged,
        solution.least_squares,
        solution.history,
        solution.path,
        within=factor.moments if factor is not None and absorbed.rank else None,
        training=training,
    )


def _packed(value: ExtendedArray) -> ExtendedArray:
    """In the memory order that loading gives, so that a loaded model predicts bit for bit."""
    return value.each(np.ascontiguousarray)


def _line(solution: Solution, design: Design) -> LinearPredictor:
    factor, coefficients = solution.factor, _packed(solution.coefficients)
    if factor is None:
        return LinearPredictor(coefficients, np.arange(not design.formula.intercept, design.width - 1))
    has_aliased = factor.rank < design.width - 2 + factor.intercept
    null = _packed(factor.residuals[:-1, factor.aliased]) if has_aliased else None
    return LinearPredictor(
        coefficients,
        factor.kept,
        null,
        _packed(factor.whitener),
        factor.row_precision,
        factor.residual_precision,
    )


def _covariance(
    options: Options, solution: Solution, df_resid: int, training: TrainingData | None, absorbed: Absorbed
) -> tuple[Covariance | None, list[Note]]:
    factor, inference = solution.factor, solution.inference
    if factor is None or inference is None or df_resid == 0:
        return None, []
    if options.cov == "classical" and not options.cluster:
        if inference.classical is None:
            return Covariance(math.sqrt(factor.rss / df_resid), df_resid), []
        df = None if inference.normal else df_resid
        return Covariance(1.0, df, np.ascontiguousarray(inference.classical)), []
    assert training is not None
    source, count = training.solved_on, factor.moments.count
    parts = sandwich.Ingredients(Whitening.of(factor), inference, count, df_resid, training.effect_leverage)
    if options.cluster:
        sizes = {name: len(training.observations.reader.vocabularies[name]) for name in options.cluster}
        return sandwich.clustered(source, parts, sizes, len(options.absorb), factor.rank + absorbed.unnested)
    if options.cov != "hac":
        return sandwich.heteroskedastic(source, parts, options.cov), []
    if options.lags is not None:
        return sandwich.autocorrelated(source, parts, options.lags), []
    lags = min(sandwich.default_lags(count), count - 1)
    chosen = Note("lags_chosen", f"lags = {lags} was chosen by Newey and West's rule.")
    return sandwich.autocorrelated(source, parts, lags), [chosen]


def _quality(
    design: Design,
    moments: Moments,
    solution: Solution,
    covariance: Covariance | None,
    df_resid: int,
    absorbed: Absorbed,
) -> tuple[quality.Statistics, list[Note]]:
    factor, rss = solution.factor, solution.rss
    if rss is None:
        return {}, []
    centred = bool(absorbed.rank) or (design.formula.intercept if factor is None else factor.spans_constant)
    varies = bool(moments.low[-1] < moments.high[-1]) or not centred
    if factor is None or not solution.least_squares:
        return quality.of_any_line(moments.count, rss, quality.total_squares(moments, centred) - rss, varies)
    rss = factor.rss if df_resid else 0.0
    within = quality.explained_squares(factor)
    explained = (quality.total_squares(moments, True) - rss if absorbed.rank else within) if varies else 0.0
    parts = [
        quality.of_any_line(moments.count, rss, explained, varies),
        quality.of_least_squares(moments, rss, explained, df_resid, centred),
    ]
    if covariance is not None:
        parts.append(quality.overall_test(factor, covariance, within))
    if absorbed.rank and within + rss > 0:
        parts.append(({"within_r2": within / (within + rss)}, []))
    statistics = {name: value for found, _ in parts for name, value in found.items()}
    return statistics, [note for _, notes in parts for note in notes]
