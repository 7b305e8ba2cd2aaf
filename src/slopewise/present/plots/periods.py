"""An event study: one term's coefficients along its periods, with the base period at zero."""

import math

from slopewise.design.design import Block
from slopewise.design.levels import in_place
from slopewise.formula.tree import label
from slopewise.model.estimates import estimates
from slopewise.model.model import Model
from slopewise.present.plots.canvas import FAINT, POINTS, Picture, canvas, literal, name_axes
from slopewise.present.plots.subject import Subject
from slopewise.support.level import level_label

MOST_TICKS, MOST_PANELS = 16, 4


def blocks_by_period(model: Model) -> list[Block]:
    """The terms of one category whose base was named. If some are products, only those."""
    named = [each for each in model.design.categories if each.base is not None]
    blocks = [each for each in model.design.blocks if len(each.categories) == 1]
    blocks = [each for each in blocks if each.categories[0] in named]
    return [each for each in blocks if each.numbers] or blocks


def periods(subject: Subject) -> Picture:
    model = subject.model
    blocks = blocks_by_period(model)[:MOST_PANELS]
    picture, panels = canvas(len(blocks), 1, (7, 1.2 + 3.2 * len(blocks)))
    found = estimates(model)
    for axes, block in zip(panels, blocks, strict=True):
        category = block.categories[0]
        base, levels = model.design.levels[category][0], in_place(category, model.design.levels[category])
        column = dict(zip(block.levels[0], block.columns, strict=True))
        is_zero = base not in column or column[base] in model.bases
        shown = [each for each in levels if each != base or not is_zero]
        places, columns = list(map(levels.index, shown)), [column[each] for each in shown]
        axes.axhline(0, color=FAINT, linewidth=1)
        axes.vlines(places, found.lower[columns], found.upper[columns], color=POINTS, linewidth=2)
        axes.plot(places, found.coef[columns], "o", color=POINTS)
        if is_zero:
            axes.axvline(levels.index(base), color=FAINT, linewidth=1, linestyle="--")
            axes.plot(levels.index(base), 0, "o", color=POINTS, markerfacecolor="white")
        names = [literal(level_label(each), 16) for each in levels]
        step = math.ceil(len(levels) / MOST_TICKS)
        ticks = range(levels.index(base) % step, len(levels), step)
        slant, align = (45, "right") if len(ticks) * max(map(len, names)) > 60 else (0, "center")
        axes.set_xticks(ticks, [names[at] for at in ticks], rotation=slant, ha=align)
        title = block.name + f", measured from {level_label(base)}" * is_zero
        title += f", with {model.options.level_in_percent} intervals" if model.covariance else ""
        scale = f"change in {model.family.linear_name(model.design.response)}"
        name_axes(axes, title, label(category), scale)
    return picture
