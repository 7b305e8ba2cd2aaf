"""Quantile regression: the line with a share τ of the rows below it."""

from slopewise.solvers.quantile.solver import SOLVER

__all__ = ["SOLVER"]
