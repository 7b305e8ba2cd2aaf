"""Offer only fixes that will work when typed."""

from slopewise.formula.tree import Column, backticked
from slopewise.model.model import Model
from slopewise.options import read_options
from slopewise.solvers.registry import solver_for
from slopewise.support.errors import SlopewiseError


def option(model: Model, name: str, value: str) -> str:
    """The flag, if it combines with the model's own options; otherwise nothing."""
    try:
        solver_for(read_options({**model.options.given, name: value}))
    except SlopewiseError:
        return ""
    return f"--{name} {value}"


def logged_response(model: Model) -> str:
    response = model.design.formula.response
    if isinstance(response, Column) and model.moments.low[-1] > 0:
        return f"fit log({backticked(response.typed)})"
    return ""


def fix(*ways: str) -> str:
    return f" Fix: {', or '.join(filter(None, ways))}." if any(ways) else ""
