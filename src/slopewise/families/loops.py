"""Each family's own formulas, compiled."""

from slopewise.families.protocol import Likelihood
from slopewise.families.registry import FAMILIES
from slopewise.linalg.kernels.loops.declaring import Doubles, inlined, loop


def _declare(family: Likelihood) -> None:
    formulas = inlined(family.formulas)

    def working_values(
        y: Doubles, linear: Doubles, count: int, u: Doubles, w: Doubles, losses: Doubles
    ) -> None:
        for i in range(count):
            u[i], w[i], losses[i] = formulas(y[i], linear[i])

    working_values.__name__ = working_values.__qualname__ = family.loop_name
    loop(working_values)


for each in FAMILIES.values():
    if isinstance(each, Likelihood):
        _declare(each)
