"""Put a model together from a solution: its covariance, its statistics and its notes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.core.moments import Moments
from slopewise.core.solvers.protocol import Solution, Solver
from slopewise.core.whitened import Whitening
from slopewise.core.wide import Wide
from slopewise.design.design import Design
from slopewise.formula.tree import Formula
from slopewise.level import level_label
from slopewise.model.estimates import standard_errors
from slopewise.model.model import Covariance, Line, Model, Origin
from slopewise.notes import Note
from slopewise.options import Options
from slopewise.phrases import figure, named, quoted
from slopewise.stats import quality, sandwich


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


def _notes_on_options(options: Options) -> list[Note]:
    if "seed" in options.given and options.method in ("gd", "step") and options.start != "random":
        return [
            Note("seed_unused", "seed changed nothing: this method is random only with start='random'.", True)
        ]
    return []


def assemble(
    request: Request,
    design: Design,
    moments: Moments,
    solution: Solution,
    notes: Sequence[Note],
    origin: Origin | None,
    absorbed: Absorbed = NOTHING_ABSORBED,
) -> Model:
    factor = solution.factor
    statistics: quality.Statistics = {"n": moments.count}
    covariance, notes = None, [*notes, *solution.notes, *_notes_on_options(request.options)]
    if factor is not None:
        df_resid = statistics["df_resid"] = max(0, moments.count - factor.rank - absorbed.rank)
        covariance = _covariance(request.options, solution, df_resid, origin, absorbed, notes)
    statistics |= _statistics(design, moments, solution, covariance, absorbed, notes) | dict(
        solution.measures
    )
    line = _line(solution, design)
    notes += _notes_on_response(design, moments) + _notes_on_terms(
        design, line, covariance, bool(absorbed.rank)
    )
    return Model(
        request.solver.kind,
        request.text,
        request.options,
        design,
        line,
        covariance,
        moments if factor is None or absorbed.rank else factor.moments,
        statistics,
        tuple(notes),
        solution.converged,
        solution.least_squares,
        solution.history,
        solution.path,
        within=factor.moments if factor is not None and absorbed.rank else None,
        origin=origin,
    )


def _packed(value: Wide) -> Wide:
    """In the memory order that loading gives, so that a loaded model predicts bit for bit."""
    return value.each(np.ascontiguousarray)


def _line(solution: Solution, design: Design) -> Line:
    factor, coefficients = solution.factor, _packed(solution.coefficients)
    if factor is None:
        return Line(coefficients, np.arange(not design.formula.intercept, design.width - 1))
    has_aliased = factor.rank < design.width - 2 + factor.intercept
    null = _packed(factor.residuals[:-1, factor.aliased]) if has_aliased else None
    return Line(
        coefficients,
        factor.kept,
        null,
        _packed(factor.whitener),
        factor.row_precision,
        factor.residual_precision,
    )


def _covariance(
    options: Options,
    solution: Solution,
    df_resid: int,
    origin: Origin | None,
    absorbed: Absorbed,
    notes: list[Note],
) -> Covariance | None:
    factor, inference = solution.factor, solution.inference
    if factor is None or inference is None or df_resid == 0:
        return None
    if options.cov == "classical" and not options.cluster:
        if inference.classical is None:
            return Covariance(math.sqrt(factor.rss / df_resid), df_resid)
        return Covariance(
            1.0, None if inference.normal else df_resid, np.ascontiguousarray(inference.classical)
        )
    assert origin is not None
    source, count = origin.solved_on, factor.moments.count
    parts = sandwich.Ingredients(Whitening.of(factor), inference, count, df_resid, origin.effect_leverage)
    if options.cluster:
        sizes = {name: len(origin.observations.reader.vocabularies[name]) for name in options.cluster}
        covariance, more = sandwich.clustered(
            source, parts, sizes, len(options.absorb), factor.rank + absorbed.unnested
        )
        notes += more
        return covariance
    if options.cov != "hac":
        return sandwich.heteroskedastic(source, parts, options.cov)
    lags = min(sandwich.default_lags(count), count - 1) if options.lags is None else options.lags
    if options.lags is None:
        notes.append(Note("lags_chosen", f"lags = {lags} was chosen by Newey and West's rule."))
    return sandwich.autocorrelated(source, parts, lags)


def _statistics(
    design: Design,
    moments: Moments,
    solution: Solution,
    covariance: Covariance | None,
    absorbed: Absorbed,
    notes: list[Note],
) -> quality.Statistics:
    factor, rss = solution.factor, solution.rss
    if rss is None:
        return {}
    centred = bool(absorbed.rank) or (design.formula.intercept if factor is None else factor.spans_constant)
    varies = bool(moments.low[-1] < moments.high[-1]) or not centred
    if factor is None or not solution.least_squares:
        statistics, more = quality.of_any_line(
            moments.count, rss, quality.total_squares(moments, centred) - rss, varies
        )
        notes += more
        return statistics
    df_resid = max(0, moments.count - factor.rank - absorbed.rank)
    rss, within = factor.rss if df_resid else 0.0, quality.explained_squares(factor)
    explained = (quality.total_squares(moments, True) - rss if absorbed.rank else within) if varies else 0.0
    parts = [
        quality.of_any_line(moments.count, rss, explained, varies),
        quality.of_least_squares(moments, rss, explained, df_resid, centred),
    ]
    if covariance is not None:
        parts.append(quality.overall_test(factor, covariance, within))
    if absorbed.rank and within + rss > 0:
        parts.append(({"within_r2": within / (within + rss)}, []))
    notes += [note for _, more in parts for note in more]
    return {name: value for statistics, _ in parts for name, value in statistics.items()}


def _notes_on_response(design: Design, moments: Moments) -> list[Note]:
    name = quoted(design.response_name)
    if design.outcomes is not None:
        other, event = (quoted(level_label(each)) for each in design.outcomes)
        return [Note("event", f"The model gives the probability that {name} is {event}, as against {other}.")]
    if moments.count < 5 or moments.swept is not None:
        return []
    # The mean of (y − least)·(greatest − y) is zero only if y takes no value between them.
    gram, shift = moments.gram.high, float(moments.shift[-1])
    low, high = float(moments.low[-1]) - shift, float(moments.high[-1]) - shift
    between = ((low + high) * gram[0, -1] - gram[-1, -1]) / gram[0, 0] - low * high
    if (
        low == high
        or abs(between) > 1e-12 * (high - low) ** 2
        or max(abs(low), abs(high)) > 1e3 * (high - low)
    ):
        return []
    message = (
        f"{name} takes only the values {figure(low + shift)} and {figure(high + shift)}. "
        "For a yes/no outcome, family='logistic' keeps predictions between them."
    )
    return [Note("two_valued_response", message)]


def _notes_on_terms(
    design: Design, line: Line, covariance: Covariance | None, has_effects: bool
) -> list[Note]:
    notes, names = [], design.names
    if line.null is not None:
        aliased = [names[at] for at in np.setdiff1d(np.arange(1, len(names)), line.kept)]
        by = "the absorbed effects or earlier terms" if has_effects else "earlier terms"
        message = (
            f"There is no coefficient for {named(aliased)}: "
            f"{by} already explain {'it' if len(aliased) == 1 else 'them'} (aliased)."
        )
        notes.append(Note("aliased", message, True))
    if covariance is None or covariance.middle is None:
        return notes
    if unknown := [names[at] for at in line.kept[np.isnan(standard_errors(line, covariance)[line.kept])]]:
        why = "the robust variance came out negative"
        if covariance.blind is not None:
            why = "a row of leverage 1 decides the estimate, so its variance is unknown. Try cov='hc1'"
        notes.append(
            Note("undefined_standard_error", f"There is no standard error for {named(unknown)}: {why}.", True)
        )
    return notes
