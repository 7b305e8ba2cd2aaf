"""Sizes past which input is refused, before the memory is spent."""

DESIGN_COLUMNS = 10_000
WIDE_COLUMNS = 1_000_000  # of a penalised fit with more columns than rows
GROUP_LEVELS = 20_000_000
FORMULA_LENGTH = 200_000
FORMULA_NESTING = 100
POWER = 100
LINE_BYTES = 16 * 2**20
MODEL_FILE_BYTES = 8 * 2**30
FOLDS = 1_000
# Squares of values outside this range, summed and split into slices, would leave float64.
SMALLEST_MAGNITUDE, LARGEST_MAGNITUDE = 1e-110, 1e110
