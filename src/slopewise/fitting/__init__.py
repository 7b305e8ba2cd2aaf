"""The order of work: first pass, solver, covariance, model."""
