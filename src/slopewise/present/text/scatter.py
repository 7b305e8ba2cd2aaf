"""The scatter and the line, drawn in a terminal."""

import numpy as np

from slopewise.model.model import Model
from slopewise.present.plot_data import kept_rows, plot_data
from slopewise.support.phrases import printable

MOST_POINTS = 300


def text_plot(model: Model, width: int, height: int, colour: bool) -> str:
    import uniplot

    if model.training is None or not model.design.variables:
        return ""
    shown = plot_data(model, kept_rows(model.training, MOST_POINTS))
    known = np.isfinite(shown.x)
    curves = [(series.x, series.curve["prediction"]) for series in shown.series] or [
        (np.sort(shown.x[known]),) * 2
    ]
    if not known.any() or np.ptp(shown.x[known]) == 0 or np.ptp(shown.y) == 0:
        return ""
    xs, ys = zip(*curves, (shown.x[known], shown.y[known]), strict=True)
    picture = uniplot.plot_to_string(
        xs=[x.astype(np.float64) for x in xs],
        ys=list(ys),
        lines=[True] * len(curves) + [False],
        color=["red"] * len(curves) + ["blue"] if colour else False,
        character_set="braille",
        width=width,
        height=height,
        x_gridlines=[],
        y_gridlines=[],
    )
    along = shown.x_label + (
        " (days since 1970)"
        if shown.x_is_date
        else f" ({', '.join(shown.x_levels)})"
        if shown.x_levels
        else ""
    )
    return printable(f"{shown.y_label} against {along}")[: width + 10] + f"\n{picture}"
