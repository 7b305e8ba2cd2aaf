"""A fit with instruments: its two stages, and the tests of whether the instruments serve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from operator import add

import numpy as np

from slopewise.design.design import Design
from slopewise.families.protocol import Statistics
from slopewise.fitting.assembly import assembled
from slopewise.fitting.covariances import covariance_of
from slopewise.fitting.request import Request
from slopewise.linalg.factorisation import Factorisation
from slopewise.linalg.projection import Coefficients
from slopewise.linalg.rows import Rows
from slopewise.linalg.summary import Summary
from slopewise.linalg.whitening import residuals
from slopewise.model import quality
from slopewise.model.covariance import Covariance
from slopewise.model.distributions import chi_squared_tail
from slopewise.model.model import Model, TrainingData
from slopewise.questions.combinations import Test, wald
from slopewise.questions.overall import overall_test
from slopewise.solvers import least_squares
from slopewise.solvers.protocol import Inference, Problem, Solution
from slopewise.solvers.two_stage import AlreadyProjected, FirstStages, errors_of, narrowed, part_of
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import counted, named


@dataclass(frozen=True, slots=True, eq=False)
class _Stages:
    """Regressions on rows from which any effects are gone, each with the fit's kind of covariance."""

    problem: Problem
    training: TrainingData

    def covariance(self, summary: Summary, solution: Solution, rss: float) -> Covariance | None:
        assert solution.factor is not None
        df = max(0, summary.moments.count - solution.factor.rank - self.problem.projection.rank)
        return covariance_of(replace(self.problem, summary=summary), solution, rss, df, self.training)[0]

    def test_from(self, first: int, summary: Summary, factor: Factorisation) -> Test:
        """That the columns from `first` on add nothing."""
        inference = least_squares.inference(factor, self.problem.projection)
        covariance = self.covariance(summary, _solution(factor, inference), factor.rss)
        last = factor.kept >= first
        return wald(factor.effects[last], np.eye(factor.rank)[:, last], covariance)


def _solution(factor: Factorisation, inference: Inference) -> Solution:
    return Solution(Coefficients(factor.coefficients), factor.moments, factor, inference=inference)


def _scoring(rows_of: Callable[[Rows], Rows], errors: Callable[[Rows], Array]) -> Inference:
    return Inference(None, lambda rows: rows_of(rows).reweighted(rows.weights, rows.w * errors(rows)))


def without_instruments(design: Design) -> Design:
    """The first pass has the instruments as its last terms."""
    formula = design.formula
    own = replace(design, formula=replace(formula, terms=formula.terms[: -len(formula.instruments)]))
    return replace(own, levels={each: design.levels[each] for each in own.categories})


def instrumented_model(
    request: Request, wide: Design, problem: Problem, notes: Sequence[Note], training: TrainingData
) -> Model:
    design, projection = without_instruments(wide), problem.projection
    width, response = design.width - 1, wide.width - 1
    whole = projection.summary(problem.summary)
    columns = replace(whole.columns, giving_way=(), has_full_category=False)
    source = projection.source(problem.source)
    whole = Summary.of(whole.moments, columns, source.cached() if projection.rank else source)
    stages = _Stages(replace(problem, projection=AlreadyProjected(projection)), training)
    own_columns = np.append(np.arange(width), response)
    own = part_of(whole, own_columns)
    plain = own.factorise()
    instrumented = np.sort([at for term in design.formula.instrumented for at in design.term_columns[term]])
    if not len(instrumented):
        raise SlopewiseError(
            "What is instrumented has only one level in these rows, so it has no effect to find."
        )

    known = np.setdiff1d(np.arange(response), instrumented)
    others = width - len(instrumented)
    firsts = [part_of(whole, np.append(known, at)) for at in instrumented]
    factors = [each.factorise() for each in firsts]
    is_instrument, is_kept = factors[0].kept >= others, np.isin(instrumented, plain.kept)
    _require_enough(wide, instrumented[is_kept], known[factors[0].kept[is_instrument]], width)
    first_stages = FirstStages.of(instrumented, factors, np.append(known, response), width)
    beside, instead = first_stages.summaries(whole)
    factor = instead.factorise()
    if factor.rank < plain.rank:
        raise SlopewiseError(
            f"The instruments cannot tell the effect of {named([design.names[at] for at in instrumented])} "
            "from those of the other terms. Add an instrument that moves each in its own way."
        )
    errors, rss, precision = errors_of(factor, own, width)
    factor = replace(factor, residual_precision=precision)

    statistics: Statistics = {"instruments": int(is_instrument.sum())}
    control = stages.test_from(width, beside, beside.factorise())
    statistics |= {"endogeneity_f": control.f, "endogeneity_p": control.p}
    if is_instrument.sum() > is_kept.sum() and rss > 0:
        reached = np.column_stack([each.effects[is_instrument] for each in compress(factors, is_kept)])
        statistics |= _over_identification(stages, whole, first_stages, reached, is_instrument, errors, rss)
    if is_kept.sum() > 1:
        statistics["cragg_donald"] = _least_strength(
            whole,
            first_stages,
            list(compress(factors, is_kept)),
            instrumented[is_kept],
            is_instrument,
            projection.rank,
        )
    if (df := whole.moments.count - factor.rank - projection.rank) > 0:
        statistics["sigma"] = (rss / df) ** 0.5

    assert beside.source is not None
    given = part_of(problem.summary, own_columns)
    narrow = projection.narrowed(own_columns)
    solution = Solution(
        narrow.restored(factor.coefficients),
        factor.moments if projection.rank else given.moments,
        factor,
        statistics,
        rss,
        _scoring(first_stages.instead, errors),
    )
    observations, sample = training.observations, problem.sample
    assert sample is not None
    model = assembled(
        request,
        design,
        replace(
            problem,
            summary=replace(given, source=beside.source),
            projection=narrow,
            sample=lambda: first_stages.beside(projection.rows(sample())),
        ),
        solution,
        notes,
        replace(
            training, observations=replace(observations, reader=replace(observations.reader, design=design))
        ),
    )
    overall, more = (
        overall_test(factor, model.covariance, quality.explained_squares(factor))
        if model.covariance
        else ({}, [])
    )
    strengths = {
        design.names[at]: stages.test_from(others, summary, each).f
        for at, summary, each in compress(zip(instrumented, firsts, factors, strict=True), is_kept)
    }
    return replace(
        model,
        statistics={**model.statistics, **overall},
        notes=(*model.notes, *more),
        first_stage_f=strengths,
    )


def _require_enough(wide: Design, instrumented: Array, usable: Array, width: int) -> None:
    if len(usable) >= len(instrumented):
        return
    idle = [wide.names[at] for at in range(width, wide.width - 1) if at not in usable]
    why = f" The rest of the model already explains {named(idle)}." if idle else ""
    raise SlopewiseError(
        f"There are too few instruments: {len(usable)} for {counted(len(instrumented), 'instrumented term')} "
        f"({named([wide.names[at] for at in instrumented])}).{why} Each needs one of its own."
    )


def _least_strength(
    whole: Summary,
    first_stages: FirstStages,
    factors: list[Factorisation],
    columns: Array,
    is_instrument: Array,
    absorbed: int,
) -> float | None:
    """Cragg and Donald's (1993) F: that of the worst explained combination of instrumented columns."""
    known = first_stages.known[:-1]

    def work(rows: Rows) -> Array:
        left = np.array([residuals(narrowed(np.append(known, at), rows), b, bits) for at, b, bits in stages])
        return np.asarray((left * rows.w) @ left.T)

    assert whole.source is not None
    stages = [
        (at, each.coefficients, each.residual_precision) for at, each in zip(columns, factors, strict=True)
    ]
    triangle = np.linalg.qr(np.column_stack([each.effects[is_instrument] for each in factors]), "r")
    inverse = np.linalg.inv(triangle)
    noise = float(np.linalg.eigvalsh(inverse.T @ whole.source.fold(work, add, True) @ inverse)[-1])
    df = whole.moments.count - factors[0].rank - absorbed
    return df / int(is_instrument.sum()) / noise if noise > 0 else None


def _over_identification(
    stages: _Stages,
    whole: Summary,
    first_stages: FirstStages,
    reached: Array,
    is_instrument: Array,
    errors: Callable[[Rows], Array],
    rss: float,
) -> Statistics:
    """Sargan's test or, with robust errors, Hansen's: the response along the spare instruments."""
    summary = part_of(whole, first_stages.known)
    factor, known = summary.factorise(), first_stages.known
    if not np.array_equal(factor.kept >= first_stages.width - len(first_stages.stages), is_instrument):
        return {}
    spare = np.linalg.qr(reached, "complete")[0][:, reached.shape[1] :]
    directions = np.eye(factor.rank)[:, is_instrument] @ spare
    solution = _solution(factor, _scoring(lambda rows: narrowed(known, rows), errors))
    covariance = stages.covariance(whole, solution, rss)
    if covariance and covariance.middle is None:
        covariance = Covariance((rss / (whole.moments.count - stages.problem.projection.rank)) ** 0.5, None)
    test = wald(factor.effects @ directions, directions, covariance)
    if test.f is None:
        return {}
    return {
        "overidentification": test.f * test.df,
        "overidentification_p": chi_squared_tail(test.f * test.df, test.df),
    }
