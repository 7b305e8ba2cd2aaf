"""Every transform, by name."""

from slopewise.formula.transforms import conditions, cycle, elementary, operators, power, spline, standardise
from slopewise.formula.transforms.protocol import Transform
from slopewise.formula.tree import Call, Expression


def _by_name(*transforms: Transform) -> dict[str, Transform]:
    return {transform.name: transform for transform in transforms}


FUNCTIONS = _by_name(*elementary.TRANSFORMS, *standardise.TRANSFORMS, *cycle.TRANSFORMS, *spline.TRANSFORMS)
TRANSFORMS = FUNCTIONS | _by_name(*operators.TRANSFORMS, *power.TRANSFORMS, *conditions.TRANSFORMS)


def outermost(expression: Expression) -> Transform | None:
    return TRANSFORMS[expression.function] if isinstance(expression, Call) else None
