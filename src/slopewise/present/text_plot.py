"""The scatter and the line, drawn in a terminal."""

import numpy as np

from slopewise.model.model import Model
from slopewise.phrases import printable
from slopewise.present.scene import kept_rows, scene_of

MOST_POINTS = 300


def text_plot(model: Model, width: int, height: int, colour: bool) -> str:
    import uniplot

    if model.origin is None or not model.design.variables:
        return ""
    scene = scene_of(model, kept_rows(model.origin, MOST_POINTS))
    known = np.isfinite(scene.x)
    curves = [(series.x, series.curve["prediction"]) for series in scene.series] or [
        (np.sort(scene.x[known]),) * 2
    ]
    if not known.any() or np.ptp(scene.x[known]) == 0 or np.ptp(scene.y) == 0:
        return ""
    xs, ys = zip(*curves, (scene.x[known], scene.y[known]), strict=True)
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
    along = scene.x_label + (
        " (days since 1970)"
        if scene.x_is_date
        else f" ({', '.join(scene.x_levels)})"
        if scene.x_levels
        else ""
    )
    return printable(f"{scene.y_label} against {along}")[: width + 10] + f"\n{picture}"
