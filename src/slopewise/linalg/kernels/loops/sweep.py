"""The sweep of a small matrix, one column at a time, and the sizes of what it combines."""

from slopewise.linalg.kernels.loops.declaring import Doubles, loop
from slopewise.linalg.kernels.loops.vectors import onwards


@loop
def sweep_columns(gram: Doubles, floor: Doubles, size: int, combinations: Doubles) -> None:
    """`combinations` goes from the identity to the residuals' rows, and `gram`'s diagonal to the pivots."""
    for j in range(size):
        pivot = gram[j * size + j]
        for k in range(j + 1, size if pivot > floor[j] else 0):
            slope = gram[j * size + k] / pivot
            for i in range(k, size):
                gram[k * size + i] -= slope * gram[j * size + i]
            for i in range(j + 1):
                combinations[k * size + i] -= slope * combinations[j * size + i]


@loop
def add_squares(matrix: Doubles, rows: int, columns: int, scales: Doubles, totals: Doubles) -> None:
    """Down each column, with each row scaled."""
    for i in range(rows):
        row, scale = onwards(matrix, i * columns), scales[i]
        for j in range(columns):
            totals[j] += (scale * row[j]) ** 2
