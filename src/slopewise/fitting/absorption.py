"""Fit with fixed effects swept out, and keep each level's effect for prediction."""

from dataclasses import replace

import numpy as np

from slopewise.design.first_pass import FirstPass
from slopewise.fitting.assembly import Absorbed, Request, assemble
from slopewise.linalg import demeaning
from slopewise.linalg.accuracy import Columns
from slopewise.linalg.extended import ExtendedArray, as_extended, joined
from slopewise.linalg.factorisation import EXTENDED_ROWS
from slopewise.linalg.moments import merge, summarise
from slopewise.linalg.rows import Rows
from slopewise.linalg.slices import balanced_product
from slopewise.linalg.sources import ChangedRows, RowSource
from slopewise.model.model import Effect, Model, TrainingData
from slopewise.solvers.protocol import Problem
from slopewise.support.arrays import Array
from slopewise.support.notes import Note


def absorbed_training(found: FirstPass, absorb: tuple[str, ...]) -> TrainingData:
    sweep = demeaning.find_sweep(found.observations.cached(), _level_counts(found, absorb), found.moments)
    return _training(found, sweep)


def _level_counts(found: FirstPass, absorb: tuple[str, ...]) -> list[int]:
    return [len(found.observations.reader.vocabularies[name]) for name in absorb]


def _training(found: FirstPass, sweep: demeaning.Sweep) -> TrainingData:
    """It holds no swept rows: whatever needs them sweeps again."""
    swept = ChangedRows(found.observations, sweep.swept)
    return TrainingData(found.observations, found.sample, swept, sweep.swept, sweep.leverage)


def fit_absorbed(request: Request, found: FirstPass, problem: Problem) -> Model:
    options, held = request.options, found.observations.cached()
    sizes = _level_counts(found, options.absorb)
    sweep = demeaning.find_sweep(held, sizes, found.moments)
    source = ChangedRows(held, sweep.swept).cached()
    zeros = np.zeros(found.design.width - 1)
    within = source.fold(lambda rows: summarise(rows, zeros), merge, True)
    blur = demeaning.BLUR * np.sqrt(found.moments.scatter().diagonal()) + 16 * np.spacing(
        found.moments.sizes()
    )
    columns = Columns(False, np.arange(found.design.width) > 0, blur)
    solution = request.solver.solve(replace(problem, moments=within, source=source, columns=columns))

    notes = list(found.notes)
    if not sweep.rank_is_exact:
        message = (
            "With three or more large absorbed columns, redundant levels are found only pair by pair, so "
            "the degrees of freedom may be slightly too few."
        )
        notes.append(Note("approximate_df", message))
    training = _training(found, sweep)
    absorbed = Absorbed(sweep.rank, _unnested(held, sizes, len(options.cluster)))
    model = assemble(
        request, found.design, found.moments, solution, notes, replace(training, solved_on=source), absorbed
    )
    return _with_effects(replace(model, training=training), sweep)


def _unnested(source: RowSource, sizes: list[int], clusters: int) -> int:
    """1 for the constant, and levels − 1 for each factor whose levels do not each lie in one cluster."""
    pairs = [(factor, len(sizes) + cluster) for factor in range(len(sizes)) for cluster in range(clusters)]

    def work(rows: Rows) -> list[Array | None]:
        return [
            _cluster_of_level(rows.groups[factor], rows.groups[cluster], sizes[factor])
            for factor, cluster in pairs
        ]

    def agree(a: Array | None, b: Array | None) -> Array | None:
        return None if a is None or b is None or ((a != b) & (a >= 0) & (b >= 0)).any() else np.maximum(a, b)

    found = source.fold(work, lambda a, b: list(map(agree, a, b))) if pairs else []
    nested = {factor for (factor, _), clusters in zip(pairs, found, strict=True) if clusters is not None}
    return 1 + sum(size - 1 for factor, size in enumerate(sizes) if factor not in nested)


def _cluster_of_level(levels: Array, clusters: Array, size: int) -> Array | None:
    table = np.full(size, -1, np.int32)
    table[levels] = clusters
    return table if (table.take(levels) == clusters).all() else None


def _with_effects(model: Model, sweep: demeaning.Sweep) -> Model:
    """Turn combinations of the swept columns into combinations of the columns as given, plus effects."""
    line = model.predictor
    assert model.training is not None
    combinations = joined(
        [line.coefficients[:, None], *([line.null] if line.null is not None else [])], np.hstack
    )
    of_response = -1.0 * (np.arange(combinations.high.shape[1]) == 0)
    removed = joined([combinations[1:], as_extended(of_response[None])], np.vstack)
    constants = -balanced_product(
        as_extended(sweep.centre[None]), removed, np.abs(sweep.centre), EXTENDED_ROWS
    )
    combinations = joined([constants, combinations[1:]], np.vstack)
    codes, saved = model.training.observations.reader.vocabularies, []
    for name, by_column, weights, components in zip(
        model.options.absorb, sweep.effects, sweep.level_weights, sweep.components, strict=True
    ):
        values = -by_column.T @ removed.high
        saved.append(
            Effect(
                name,
                tuple(codes[name].levels),
                values,
                components,
                float(weights @ values[:, 0] / weights.sum()),
            )
        )
    null: ExtendedArray | None = None if line.null is None else combinations[:, 1:].each(np.ascontiguousarray)
    line = replace(line, coefficients=combinations[:, 0].each(np.ascontiguousarray), null=null)
    return replace(model, predictor=line, effects=tuple(saved))
