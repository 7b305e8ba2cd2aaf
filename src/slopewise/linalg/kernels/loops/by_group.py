"""Each row with its own group's numbers. The columns lie one to a line, and the groups' likewise."""

from slopewise.linalg.kernels.loops.declaring import Doubles, Integers, loop
from slopewise.linalg.kernels.loops.vectors import address_of, onwards
from slopewise.linalg.kernels.loops.words import two_product, two_sum

LONGEST_RUN = 256  # rows of a group that are summed before they join its totals


@loop
def products_by_group(
    columns: Doubles,
    width: int,
    rows: int,
    weights: Doubles,
    codes: Integers,
    centres: Doubles,
    row: Doubles,
    pending: Integers,
    running: Doubles,
    totals: Doubles,
) -> None:
    """`running` and `totals` add up to each group's sums about its centres, and then their upper triangle."""
    cells = width * (width + 3) // 2
    for i in range(rows):
        group, weight = codes[i], weights[i] if address_of(weights) else 1.0
        line, at = onwards(running, cells * group), width
        for j in range(width):
            row[j] = columns[j * rows + i] - centres[group * width + j]
        for j in range(width):
            weighted = weight * row[j]
            line[j] += weighted
            for k in range(j, width):
                line[at + k - j] += weighted * row[k]
            at += width - j
        pending[group] += 1
        if pending[group] == LONGEST_RUN:
            pending[group] = 0
            for at in range(cells):
                totals[group * cells + at] += line[at]
                line[at] = 0.0


@loop
def residuals_by_group(
    columns: Doubles, width: int, rows: int, codes: Integers, b: Doubles, out: Doubles
) -> None:
    """The last column less the fitted values, worked out in two words. `b` starts with the constant."""
    for i in range(rows):
        own = onwards(b, width * codes[i])
        total, lost = two_sum(columns[(width - 1) * rows + i], -own[0])
        for j in range(1, width):
            product, of_product = two_product(columns[(j - 1) * rows + i], -own[j])
            total, of_sum = two_sum(total, product)
            lost += of_sum + of_product
        out[i] = total + lost
