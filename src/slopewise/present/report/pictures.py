"""The report's pictures. Each is one small panel, so that it can be read on a phone and on paper."""

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator

from slopewise.formula.tree import Column
from slopewise.model.verdict import Check
from slopewise.present.plots import curves
from slopewise.present.plots.canvas import Picture, canvas, literal, say_if_sampled
from slopewise.present.plots.diagnostics import Views
from slopewise.present.plots.gallery import PLOTS, suitable
from slopewise.present.plots.periods import blocks_by_period
from slopewise.present.plots.subject import Subject
from slopewise.present.text.naming import original

WIDTH, HEIGHT, DPI = 3.6, 2.7, 180
OF_THE_FIT = ("fit", "roc", "calibration", "penalty", "loss")


@dataclass(frozen=True, slots=True)
class Image:
    png: str
    caption: str
    lacking: frozenset[str]


def image_of(picture: Picture, caption: str = "") -> Image:
    """Titles and footnotes move to the caption, where they can wrap."""
    height = HEIGHT * (1 + 0.6 * len(picture.axes[1:]))
    if footnote := picture.get_supxlabel():
        caption += f" {footnote}"
        picture.supxlabel("", fontsize=1)
    for axes in picture.axes:
        axes.set_title("", loc="left")
        for name, width in ((axes.xaxis.label, 42), (axes.yaxis.label, 30)):
            name.set(text=literal(name.get_text().replace(r"\$", "$"), width, 2), fontsize=9)
        _thin_ticks(axes)
        if legend := axes.get_legend():
            names = [each.get_text() for each in legend.texts]
            columns = 1 if max(map(len, names), default=0) > 18 else 2
            legend.remove()
            handles = axes.get_legend_handles_labels()[0]
            picture.legend(handles, names, loc="outside upper left", ncols=columns, frameon=False, fontsize=9)
            height += 0.2 * -(-len(names) // columns)
        if any(each.get_rotation() for each in axes.get_xticklabels()):
            height += 0.6
    picture.set_size_inches(WIDTH, height)
    lacking = picture.find_fonts()
    return Image(base64.b64encode(picture.png(DPI)).decode(), caption.strip(), lacking)


def _thin_ticks(axes: Axes) -> None:
    """Long numbers would run into one another."""
    if isinstance(locator := axes.xaxis.get_major_locator(), AutoLocator):
        locator.set_params(nbins=3 if max(map(abs, axes.get_xlim())) >= 1e4 else 5)


def of_effects(subject: Subject, found: list[curves.Curve]) -> list[Image]:
    """All on one scale, so that the larger effect looks the larger."""
    drawn = [canvas() for _ in found]
    for curve, (_, (axes,)) in zip(found, drawn, strict=True):
        curves.draw(axes, curve)
        axes.set_ylabel(literal(original(subject.model).predicted))
    ends = [end for _, (axes,) in drawn for end in axes.get_ylim()]
    for _, (axes,) in drawn:
        axes.set_ylim(min(ends), max(ends))
    return [image_of(picture) for picture, _ in drawn]


def of_the_fit(subject: Subject) -> dict[str, Image]:
    kinds = [kind for kind in OF_THE_FIT if kind in suitable(subject)]
    if subject.model.effects and len(blocks_by_period(subject.model)) == 1:  # an event study
        kinds.append("periods")
    return {kind: image_of(PLOTS[kind].draw(subject), PLOTS[kind].caption) for kind in kinds}


def of_residuals(subject: Subject, checks: Mapping[str, Check]) -> dict[str, Image]:
    """By the check that each shows. Two are always drawn, and the others where their check failed."""
    if "diagnostics" not in suitable(subject):
        return {}
    views, images = Views.of(subject), {}
    drawings: dict[str, Callable[[Axes], None]] = {
        "curvature": lambda axes: views.residuals(axes, _blamed(subject, checks.get("curvature"))),
        "unequal_spread": lambda axes: views.spread(axes, _blamed(subject, checks.get("unequal_spread"))),
        "outliers": views.leverage,
        "autocorrelation": views.order,
        "non_normal": views.quantiles,
    }
    for name, draw in drawings.items():
        if name in ("curvature", "non_normal") or (name in checks and not checks[name].ok):
            picture, (axes,) = canvas()
            draw(axes)
            say_if_sampled(picture, subject.shown.count, subject.rows.observations.count)
            images[name] = image_of(picture, axes.get_title("left").replace("\n", " ") + ".")
    return images


def _blamed(subject: Subject, check: Check | None) -> Column | None:
    """The number that a failed check names, since the fault may not show against the fitted values."""
    if check is None or check.ok:
        return None
    design, fault = subject.model.design, check.message.partition(", so the ")[0]
    if fault.endswith("the weights") and isinstance(design.formula.weights, Column):
        return design.formula.weights
    numbers = [each for each in design.variables if design.predictor_roles[each.name] == "number"]
    named = (each for each in numbers if re.search(rf"[ (`]{re.escape(each.typed)}[)`]?(?:$|,| at )", fault))
    return next(named, None)
