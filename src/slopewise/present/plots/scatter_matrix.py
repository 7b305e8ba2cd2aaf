"""Every column of numbers against every other."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from slopewise.present.plots.canvas import POINTS, Picture, canvas, dots, literal, say_if_sampled
from slopewise.questions.overview import Overview
from slopewise.support.errors import SlopewiseError

MOST_COLUMNS, MOST_POINTS = 6, 2_000


def scatter_matrix(overview: Overview) -> Picture:
    names = overview.correlation["column"].to_list()[:MOST_COLUMNS]
    if not names:
        raise SlopewiseError("There is no column of numbers to plot.")
    batch, size = overview.sample.batch(), len(names)
    values = np.array([batch.numbers(name) for name in names], dtype=np.float64)[
        :, :: batch.count // MOST_POINTS + 1
    ]
    values[np.isinf(values)] = np.nan
    picture, panels = canvas(size, size, (max(4.5, 1.7 * size + 0.6),) * 2)
    for index, axes in enumerate(panels):
        row, column = divmod(index, size)
        if row == column:
            axes.hist(
                values[row][np.isfinite(values[row])],
                bins=15,
                color=POINTS,
                alpha=0.7,
                edgecolor="white",
                linewidth=0.5,
            )
        else:
            axes.scatter(values[column], values[row], color=POINTS, **dots(4 * values.shape[1]))
            correlation = overview.correlation[row, 1 + column]
            axes.set_title("" if correlation is None else f"r = {correlation:z.2f}", fontsize=8, pad=2)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.tick_params(labelsize=7, labelbottom=row == size - 1, labelleft=column == 0 and row != 0)
        axes.set_xlabel(literal(names[column], 20) if row == size - 1 else "", fontsize=9)
        axes.set_ylabel(literal(names[row], 20) if column == 0 else "", fontsize=9)
    if overview.correlation.height > size:
        picture.suptitle(
            f"The first {size} of {overview.correlation.height:,} columns of numbers", fontsize=10
        )
    say_if_sampled(picture, values.shape[1], overview.rows)
    return picture
