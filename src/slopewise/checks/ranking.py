"""How well a yes/no fit tells the outcomes apart, on the rows that it keeps."""

from dataclasses import replace

import numpy as np

from slopewise.families.logistic import FAMILY, Ranking
from slopewise.linalg.rows import Rows
from slopewise.model.model import Model, TrainingData
from slopewise.model.prediction import predict_batch
from slopewise.support.arrays import Array


def predicted_sample(model: Model, training: TrainingData) -> tuple[Rows, Array]:
    """The sample's rows that can be predicted, and their linear predictor."""
    batch = training.sample.batch()
    linear = predict_batch(model, batch).linear
    known = np.flatnonzero(np.isfinite(linear))
    return training.observations.reader.encoded(batch, False).take(known), linear[known]


def ranking_of(model: Model, training: TrainingData) -> Ranking:
    """Each row counts by its weight, as it did in the fit."""
    rows, linear = predicted_sample(model, training)
    return FAMILY.tally(rows.y, linear, lambda: rows.y, rows.weights)


def with_ranking(model: Model) -> Model:
    """With AUC and accuracy among its statistics, so that they outlast the rows."""
    if not model.family.takes_labels or model.training is None:
        return model
    ranking = ranking_of(model, model.training)
    measures = ranking.measures()[0] if ranking.count else {}
    if "auc" not in measures:
        return model
    others, events = (float(ranking.side(at)[1].sum()) for at in (0, 1))
    found = {
        "auc": measures["auc"],
        "accuracy": measures["accuracy"],
        "baseline_accuracy": max(others, events) / (others + events),
        "ranked_rows": ranking.count,
    }
    return replace(model, statistics={**model.statistics, **found})
