"""The solution that a pseudo-inverse gives, where some terms are aliased."""

import numpy as np

from slopewise.model.model import Model


def minimum_norm(model: Model) -> dict[str, float]:
    """Move along the null directions until the slopes are shortest. The intercept is free."""
    line = model.reported
    coefficients = line.coefficients.high
    if line.null is not None:
        basis, triangle = np.linalg.qr(line.null.high[1:])
        coefficients = coefficients - line.null.high @ np.linalg.solve(triangle, basis.T @ coefficients[1:])
    values = coefficients.tolist()
    return {term: values[at] for term, at in model.terms.items()}
