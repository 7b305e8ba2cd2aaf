"""Any source as re-readable batches of typed columns. Knows nothing of formulas."""
