"""One row's prediction as a sentence, with any value that lies outside the data."""

import numpy as np

from slopewise.model.augmentation import augment_whole
from slopewise.model.matching import matched, roles_to_predict
from slopewise.model.model import Model
from slopewise.model.pruning import pruned
from slopewise.present.text.naming import original, predicted_name
from slopewise.questions.variables import Variables
from slopewise.support.advice import Message
from slopewise.support.errors import SlopewiseError
from slopewise.support.notes import Note
from slopewise.support.phrases import figure
from slopewise.table.base import Table
from slopewise.table.batch import concatenate
from slopewise.table.values.series import date_level


def prediction_text(model: Model, table: Table) -> str:
    rows = augment_whole(model, table)
    if rows.height != 1:
        raise SlopewiseError(f"in_words takes one row, but got {rows.height:,}. For several, use augment.")
    row, undone = rows.row(0, named=True), original(model)
    if row["prediction"] is None:
        return " ".join([f"There is no prediction ({row['status']}).", *_outside(model, table)])
    prefix, of = ("mean_", " for the estimate") if row["lower"] is None else ("", "")
    values = np.array([row["prediction"], row[f"{prefix}lower"], row[f"{prefix}upper"]], float)
    middle, lower, upper = map(figure, undone.of(values).tolist())
    text = f"The predicted {undone.predicted} is {middle}"
    if not np.isnan(values[1]):
        text += f" ({model.options.level_in_percent} interval{of} {lower} to {upper})"
    if undone.inverse:
        text += f". On the fitted scale, {predicted_name(model)} is {figure(values[0])}"
    remarks = _outside(model, table)
    if row["status"] == "extrapolated" and not remarks:
        remarks = ["These values together lie outside the data."]
    return " ".join([text + ".", *remarks])


def _outside(model: Model, table: Table) -> list[str]:
    model = pruned(model)
    roles, variables, sentences = roles_to_predict(model), Variables(model), []
    batch = concatenate(list(matched(model, table, roles).batches(roles)))
    for each in variables.all:
        if each.column and (ends := variables.range_of(each.column)):
            value = float(batch.numbers(each.column.name)[0])
            if np.isfinite(value) and not ends[0] <= value <= ends[1]:
                low, high = (range_end(end, each.is_date) for end in ends)
                sentences.append(f"{each.name} lies outside the data, which run from {low} to {high}.")
    return sentences


def range_end(value: float, is_date: bool) -> str:
    return (
        date_level(value)[:19]
        if is_date
        else figure(value, 15 if len(repr(value)) < 13 or abs(value) > 1e6 else 6)
    )


def on_median_columns(model: Model) -> list[Note]:
    """The columns keep one name for every fit, so that programs can find them."""
    undone = original(model)
    if undone.inverse is None or model.statistics.get("quantile", 0.5) == 0.5:
        return []
    return [Note("percentile_column", Message(f"The column 'median' holds the {undone.predicted}."))]
