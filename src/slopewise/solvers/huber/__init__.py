"""Huber regression: squared loss for ordinary residuals, absolute loss for far ones."""

from slopewise.solvers.huber.solver import SOLVER

__all__ = ["SOLVER"]
