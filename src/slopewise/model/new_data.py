"""Whatever a user passes as new data for a model, as a table."""

from typing import Any

from slopewise.model.model import Model
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import named
from slopewise.table.base import Table
from slopewise.table.sources.columns import library_of
from slopewise.table.sources.opening import as_table, has_named_columns, of_arrays


def table_for(model: Model, data: Any, y: Any = None, weights: Any = None) -> Table:
    """After `fit_xy`, or for one predictor, bare arrays will do: X, or X and y."""
    design = model.design
    if (
        design.from_arrays
        and y is None
        and isinstance(data, tuple)
        and len(data) == 2
        and hasattr(data[1], "__len__")
    ):
        data, y = data
    if (
        library_of(data) == "pandas"
        and data.ndim == 1
        and all(isinstance(name, str) for name in data.index[:1])
        and len(design.variables) > 1
    ):
        data = data.to_dict()  # one row of a frame
    is_complete = y is None and has_named_columns(data)
    if is_complete and weights is None:
        return as_table(data, one_pass=True)
    names = [column.name for column in design.variables]
    if not (design.from_arrays or is_complete or (len(names) == 1 and y is None)):
        raise SlopewiseError(
            f"This model finds its columns by name. Give a path, a frame or a dict with {named(names)}."
        )
    others = {} if y is None else {design.response_name: y}
    if weights is not None:
        if design.weights is None:
            raise SlopewiseError(
                "This fit has no weights, so new rows cannot have any. Leave ", Advice("weights"), " out."
            )
        others[design.weights] = weights
    return of_arrays(data, others, names)[0]
