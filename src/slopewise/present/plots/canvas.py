"""The look that all figures share."""

import io
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogLocator

from slopewise.present.plots.fonts import fonts_for, on_lacking
from slopewise.support.arrays import Array
from slopewise.support.errors import FontWarning
from slopewise.support.output import PathLike, format_of, replacing
from slopewise.support.phrases import printable, wrapped

# Okabe and Ito's colours, which stay distinct to colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
POINTS, LINE, FAINT = COLOURS[0], COLOURS[1], "#6b7480"
MOST_NUMBERED = 5


class Picture(Figure):
    """A figure that needs no pyplot, finds fonts for its users' names, and shows itself in a notebook."""

    lacking: frozenset[str] | None = None  # the characters that no font has, once that is known

    def find_fonts(self) -> frozenset[str]:
        texts = self.findobj(Text)
        families, self.lacking = fonts_for("".join(each.get_text() for each in texts))
        for each in texts if families else ():
            each.set_fontfamily([*each.get_fontfamily(), *families])
        return self.lacking

    def draw(self, renderer: RendererBase) -> None:
        if self.lacking is None and (lacking := self.find_fonts()):
            warnings.warn(on_lacking(lacking), FontWarning, stacklevel=1)
        with warnings.catch_warnings():  # Matplotlib would warn of each character, each time
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            super().draw(renderer)

    def png(self, dpi: int = 110) -> bytes:
        self.savefig(out := io.BytesIO(), format="png", dpi=dpi)
        return out.getvalue()

    _repr_png_ = png


def canvas(
    rows: int = 1,
    columns: int = 1,
    size: tuple[float, float] = (7, 4.6),
    heights: Sequence[float] | None = None,
) -> tuple[Picture, list[Axes]]:
    picture = Picture(figsize=size, layout="constrained")
    panels = list(picture.subplots(rows, columns, squeeze=False, height_ratios=heights).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(FAINT)
        axes.tick_params(color=FAINT, labelsize=9)
        axes.grid(color="#e8ebef", linewidth=0.7)
        axes.set_axisbelow(True)
    return picture, panels


def literal(text: str, width: int = 70, lines: int = 1) -> str:
    """Users' text, cut to size, and kept from being read as mathematics or as a hidden label."""
    width = width * 2 // 3 if any(ord(sign) > 0x2E7F for sign in text) else width  # these are wider
    parts = wrapped(text, width=width, lines=lines).split("\n") if lines > 1 else [printable(text)]
    cut = [line if len(line) <= width else line[: width - 1] + "…" for line in parts]
    return "\n".join(" " * line.startswith("_") + line for line in cut).replace("$", r"\$")


def plain_log_scale(axes: Axes, values: Array) -> None:
    """A logarithmic y axis where the values span enough to need one, labelled in plain numbers."""
    if values.min() > 0 and values.max() > 20 * values.min():
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if values.max() < 1e3 * values.min() else (1,))
        )
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")


def date_axis(axes: Axes) -> None:
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def mark_rows(axes: Axes, wanted: Sequence[int], rows: Array, x: Array, y: Array) -> None:
    """A ring round each of these rows, and its number beside the first few."""
    places = [at for row in wanted for at in np.flatnonzero((rows == row) & np.isfinite(x + y))]
    if places:
        axes.scatter(x[places], y[places], s=70, facecolors="none", edgecolors=LINE, linewidths=1.4, zorder=3)
        axes.margins(y=0.1)
    for at in places[:MOST_NUMBERED]:
        side = -1 if x[at] > (np.nanmin(x) + np.nanmax(x)) / 2 else 1
        axes.annotate(
            f"row {rows[at]}",
            (x[at], y[at]),
            (7 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=9,
            color=LINE,
        )


def name_axes(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(literal(title, 72, 3), loc="left", fontsize=11)
    axes.set_xlabel(literal(x))
    axes.set_ylabel(literal(y, 50))


def dots(count: int) -> dict[str, Any]:
    """Smaller and fainter as they crowd, and one image rather than thousands of shapes."""
    return {
        "s": float(np.clip(260 / (count + 1) ** 0.5, 5, 30)),
        "alpha": float(np.clip(14 / (count + 1) ** 0.5, 0.25, 0.8)),
        "linewidths": 0,
        "rasterized": count > 2_000,
    }


def say_if_sampled(picture: Picture, shown: int, total: int) -> None:
    if shown < total:
        picture.supxlabel(
            f"Showing a sample of {shown:,} of the {total:,} rows.",
            x=0.99,
            ha="right",
            fontsize=8,
            color=FAINT,
        )


def save(picture: Picture, path: PathLike, inputs: Iterable[Path]) -> None:
    suffix = format_of(path, "a plot")
    with replacing(path, inputs) as draft:
        picture.savefig(draft, format=suffix[1:], dpi=170)
