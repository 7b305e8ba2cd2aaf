"""Why one row's prediction is above or below the average."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from slopewise.design.encoding import encode
from slopewise.formula.tree import Term, columns_in, label
from slopewise.linalg.extended import ExtendedArray, as_extended
from slopewise.linalg.factorisation import EXTENDED_ROWS
from slopewise.linalg.slices import balanced_product
from slopewise.model.augmentation import logarithm_of_response
from slopewise.model.matching import matched, roles_to_predict
from slopewise.model.model import Model
from slopewise.model.prediction import effect_codes, first_unseen, predict_batch, unpredicted
from slopewise.model.predictor import times_exactly
from slopewise.model.pruning import pruned
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError
from slopewise.table.base import Table
from slopewise.table.batch import concatenate


@dataclass(frozen=True, slots=True)
class Explanation:
    """`baseline` and `contributions` add up to `prediction`, on the model's scale.

    For a logged response, `median` is the answer in the original units: `baseline_median` times the
    `factors`. For a yes/no response the scale is log odds, and the `factors` multiply the odds.
    """

    response: str
    baseline: float
    contributions: Mapping[str, float]
    prediction: float
    median: float | None = None
    baseline_median: float | None = None
    factors: Mapping[str, float] | None = None
    probability: float | None = None
    mean: float | None = None  # under a log link, where the `factors` multiply it

    def to_dict(self) -> dict[str, Any]:
        """The explanation as plain data."""
        return asdict(self)


def explain(model: Model, table: Table) -> Explanation:
    idle, model = {_variables_of(term): 0.0 for term in model.design.formula.terms}, pruned(model)
    roles = roles_to_predict(model)
    batch = model.design.filling.filled(concatenate(list(matched(model, table, roles).batches(roles))))
    if batch.count != 1:
        raise SlopewiseError(
            f"explain takes one row, but got {batch.count:,}. Give one value for each predictor."
        )
    predicted = predict_batch(model, batch)
    if notes := unpredicted(predicted.counts(), first_unseen(model, batch)):
        raise SlopewiseError(f"Cannot explain this row. {notes[0].message}")

    design = model.design
    columns: dict[str, list[int]] = {}
    for block in design.blocks:
        columns.setdefault(_variables_of(block.term), []).extend(block.columns)
    chosen = np.zeros((design.width - 1, len(columns) + 1))
    chosen[:, -1] = 1.0
    for at, each in enumerate(columns.values()):
        chosen[each, at] = 1.0
    parts = _shares(model, chosen)
    means = model.moments.means()[None, :-1]
    usual = balanced_product(means, parts, np.abs(means.high[0]), EXTENDED_ROWS)
    rows = encode(design, batch, True, with_response=False, with_weights=False)
    contributions = dict(
        zip(columns, (rows.times(parts, EXTENDED_ROWS) - usual).high[0].tolist(), strict=False)
    )
    baseline = float(
        (usual[0, -1:] + as_extended(np.array([sum(effect.mean for effect in model.effects)], float))).high[0]
    )
    for effect, codes in zip(model.effects, effect_codes(model, batch), strict=True):
        contributions[effect.name] = (
            contributions.get(effect.name, 0.0) + float(effect.values[codes[0], 0]) - effect.mean
        )
    if design.formula.offset is not None and rows.offset is not None:
        contributions[f"offset({label(design.formula.offset)})"] = float(rows.offset[0])
    return _with_other_scales(model, baseline, idle | contributions, float(predicted.linear[0]))


def _variables_of(term: Term) -> str:
    return ":".join(column.typed for column in columns_in(*term))


def _shares(model: Model, chosen: Array) -> ExtendedArray:
    """The coefficients of each set of terms as they are written, for the columns as they are formed."""
    written = parts = model.reported.coefficients.each(lambda word: word[:, None] * chosen)
    if (centring := model.design.centring) is not None:
        for _ in centring.formed:  # each round settles one more degree
            parts = parts + (written - times_exactly(centring.conversion, parts))
        parts = parts.each(lambda word: np.vstack([word[:1] * chosen[0], word[1:]]))  # a constant cancels
    return parts


def _with_other_scales(
    model: Model, baseline: float, contributions: dict[str, float], prediction: float
) -> Explanation:
    family, logarithm = model.family, logarithm_of_response(model)
    name = model.design.response_name
    with np.errstate(over="ignore"):
        if family.link.ratio:
            factors = {variable: float(np.exp(value)) for variable, value in contributions.items()}
            mean = {family.mean_noun: float(family.link.mean(np.array(prediction)))}
            return Explanation(
                f"log {family.link.ratio if family.takes_labels else family.mean_noun} of {name}",
                baseline,
                contributions,
                prediction,
                factors=factors,
                **mean,
            )
        if logarithm is None or (inverse := logarithm.inverse) is None:
            return Explanation(name, baseline, contributions, prediction)
        median, usual, *each = inverse(np.array([prediction, baseline, *contributions.values()])).tolist()
    multiplied = dict(zip(contributions, each, strict=True)) if logarithm.multiplies else None
    return Explanation(name, baseline, contributions, prediction, median, usual, multiplied)
