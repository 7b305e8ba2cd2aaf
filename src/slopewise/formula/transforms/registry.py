"""Every transform, by name."""

from slopewise.formula.transforms import (
    calendar,
    conditions,
    cycle,
    elementary,
    operators,
    power,
    spline,
    standardise,
)
from slopewise.formula.transforms.protocol import Transform
from slopewise.formula.tree import Call, Expression
from slopewise.support.level import Level


def _by_name(*transforms: Transform) -> dict[str, Transform]:
    return {transform.name: transform for transform in transforms}


FUNCTIONS = _by_name(
    *elementary.TRANSFORMS,
    *standardise.TRANSFORMS,
    *cycle.TRANSFORMS,
    *spline.TRANSFORMS,
    *calendar.TRANSFORMS,
)
TRANSFORMS = FUNCTIONS | _by_name(*operators.TRANSFORMS, *power.TRANSFORMS, *conditions.TRANSFORMS)


def outermost(expression: Expression) -> Transform | None:
    return TRANSFORMS[expression.function] if isinstance(expression, Call) else None


def named_levels(expression: Expression) -> dict[Level, int]:
    """The number behind each level of a transform that has levels of its own, in their order."""
    transform = outermost(expression)
    return (
        {level: at for at, level in enumerate(transform.levels, transform.first_level)} if transform else {}
    )
