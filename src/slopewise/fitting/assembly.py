"""The one way from a summary to a model: for a fit, an update, a fold or a group alike."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from slopewise.design.design import Design
from slopewise.families.links import IDENTITY
from slopewise.families.protocol import Statistics
from slopewise.fitting.blame import with_names
from slopewise.fitting.covariances import covariance_of
from slopewise.fitting.informing import notes_on_informing
from slopewise.fitting.remarks import notes_on_options, notes_on_terms
from slopewise.fitting.request import Request
from slopewise.linalg.extended import ExtendedArray
from slopewise.linalg.factorisation import precision_for
from slopewise.linalg.marginals import Marginals
from slopewise.linalg.moments import Moments
from slopewise.linalg.projection import NO_PROJECTION, Coefficients, Projection
from slopewise.linalg.slices import PLAIN
from slopewise.model import quality
from slopewise.model.covariance import Covariance
from slopewise.model.model import Effect, Model, TrainingData
from slopewise.model.predictor import LinearPredictor
from slopewise.questions.overall import overall_test
from slopewise.solvers.protocol import Diverged, PartsAtFault, Problem, Solution
from slopewise.solvers.rounding import STORED
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note


class DivergedFit(SlopewiseError):
    """A refusal, with the model of a descent's first steps."""

    model: Model


def model_from(
    request: Request,
    design: Design,
    problem: Problem,
    notes: Sequence[Note] = (),
    training: TrainingData | None = None,
) -> Model:
    try:
        solution = request.solver.solve(problem)
    except PartsAtFault as error:
        raise with_names(error, design, training) from None
    except Diverged as error:
        refusal = DivergedFit(error.message)
        refusal.model = assembled(request, design, problem, error.steps, notes, training)
        raise refusal from None
    return assembled(request, design, problem, solution, notes, training)


def assembled(
    request: Request,
    design: Design,
    problem: Problem | None,
    solution: Solution,
    notes: Sequence[Note],
    training: TrainingData | None,
) -> Model:
    """There is no `problem` for rows that were not summarised."""
    given = problem.projection if problem else NO_PROJECTION
    factor, projection = solution.factor, solution.projection or given
    moments, within = solution.moments, None
    if problem and factor and projection.rank:
        moments, within = problem.summary.moments, factor.moments
    df_resid = 0 if factor is None else max(0, moments.count - factor.rank - projection.rank)
    rss = solution.rss
    if factor and solution.least_squares:
        rss = factor.rss if df_resid else 0.0
    covariance, on_covariance = covariance_of(problem, solution, rss, df_resid, training)
    quality_of_fit, on_quality = _quality(design, moments, solution, covariance, rss, df_resid, projection)
    if covariance and factor and factor.spans_constant and "deviance" in solution.measures:
        quality_of_fit = quality.likelihood_ratio(
            solution.measures, factor.rank - 1, covariance.df, request.options
        )
    counts = {"n": moments.count} if factor is None else {"n": moments.count, "df_resid": df_resid}
    has_aliased = factor is not None and factor.rank < design.width - 2 + factor.intercept
    null = projection.restored(factor.residuals[:-1, factor.aliased], 0.0) if factor and has_aliased else None
    model = Model(
        request.solver.kind,
        request.text,
        request.options,
        design,
        _predictor(solution, null, design, moments if within else None),
        covariance,
        moments,
        {**counts, **quality_of_fit, **solution.measures},
        (
            *notes,
            *solution.notes,
            *notes_on_options(request.options),
            *on_covariance,
            *on_quality,
            *design.family.notes(design.response, moments),
        ),
        solution.converged,
        solution.least_squares,
        solution.history,
        solution.path,
        _effects(request, solution.coefficients, null, given, training),
        within,
        training=training and replace(training, projection=projection),
    )
    more = notes_on_terms(model)
    if request.options.cluster and problem and solution.inference:
        more += notes_on_informing(model, problem, solution.inference)
    return replace(model, notes=(*model.notes, *more)) if more else model


def _packed(value: ExtendedArray) -> ExtendedArray:
    """In the memory order that loading gives, so that a loaded model predicts bit for bit."""
    return value.each(np.ascontiguousarray)


def _predictor(
    solution: Solution, null: Coefficients | None, design: Design, unprojected: Moments | Marginals | None
) -> LinearPredictor:
    factor, coefficients = solution.factor, _packed(solution.coefficients.values)
    if factor is None:
        kept = np.arange(not design.formula.intercept, design.width - 1)
        return LinearPredictor(coefficients, kept, None, None, solution.precision, solution.precision)
    # A projection may have taken out a large constant, which predictions have to cancel again.
    least = PLAIN
    if unprojected:
        squares = unprojected.variation()[-1] if design.family.link is IDENTITY else unprojected.weight
        least = precision_for(coefficients.high, unprojected, squares**0.5)
    return LinearPredictor(
        coefficients,
        factor.kept,
        _packed(null.values) if null else None,
        _packed(factor.whitener),
        max(factor.row_precision, least),
        max(factor.residual_precision, least),
    )


def _effects(
    request: Request,
    fitted: Coefficients,
    null: Coefficients | None,
    projection: Projection,
    training: TrainingData | None,
) -> tuple[Effect, ...]:
    if training is None or not fitted.effects:
        return ()
    vocabularies, effects = training.observations.reader.vocabularies, []
    for at, (name, values) in enumerate(zip(request.options.absorb, fitted.effects, strict=True)):
        weights, components = projection.level_weights[at], projection.components[at]
        columns = np.column_stack([values, *([null.effects[at]] if null else [])])
        mean = float(weights @ values / weights.sum())
        effects.append(Effect(name, tuple(vocabularies[name].levels), columns, components, mean))
    return tuple(effects)


def _quality(
    design: Design,
    moments: Moments | Marginals,
    solution: Solution,
    covariance: Covariance | None,
    rss: float | None,
    df_resid: int,
    projection: Projection,
) -> tuple[Statistics, list[Note]]:
    factor = solution.factor
    if rss is None:
        return {}, []
    centred = bool(projection.rank) or (design.formula.intercept if factor is None else factor.spans_constant)
    varies = bool(moments.low[-1] < moments.high[-1]) or not centred
    if factor is None or not solution.least_squares:
        return quality.of_any_line(moments.count, rss, quality.total_squares(moments, centred) - rss, varies)
    within = quality.explained_squares(factor)
    explained = (quality.total_squares(moments, True) - rss if projection.rank else within) if varies else 0.0
    parts = [
        quality.of_any_line(moments.count, rss, explained, varies),
        quality.of_least_squares(factor.moments, rss, explained, df_resid, centred),
    ]
    if covariance is not None:
        parts.append(overall_test(factor, covariance, within))
    if 0 < rss**0.5 <= STORED * factor.sizes[-1]:
        message = (
            "The residuals are only the response's rounding, so the standard errors measure nothing else."
        )
        parts.append(({}, [Note("rounding_only", message)]))
    if projection.rank and within + rss > 0:
        parts.append(({"within_r2": within / (within + rss)}, []))
    statistics = {name: value for found, _ in parts for name, value in found.items()}
    return statistics, [note for _, notes in parts for note in notes]
