"""Offer only fixes that will work when typed."""

from collections.abc import Callable

import numpy as np

from slopewise.checks.residuals import Residuals
from slopewise.formula.tree import Column, backticked
from slopewise.model.model import Model
from slopewise.options import read_options
from slopewise.solvers.registry import solver_for
from slopewise.support.advice import Advice, Message, between
from slopewise.support.arrays import Array
from slopewise.support.errors import SlopewiseError


def option(model: Model, name: str, value: str) -> str:
    """The option, if it combines with the model's own; otherwise nothing."""
    try:
        solver_for(read_options({**model.options.given, name: value}))
    except SlopewiseError:
        return ""
    return Message(Advice(name, value))


def logged_response(residuals: Residuals, is_cured: Callable[[Array], bool]) -> str:
    """The log, if the residuals that it would leave are free of the fault."""
    model = residuals.model
    response = model.design.formula.response
    if not isinstance(response, Column) or model.moments.low[-1] <= 0:
        return ""
    errors = residuals.span.beyond(residuals.roots * np.log(residuals.given.y))
    return f"fit log({backticked(response.typed)})" if is_cured(errors) else ""


def fix(*ways: str) -> str:
    return Message(" Fix: ", between(", or ", filter(None, ways)), ".") if any(ways) else ""
