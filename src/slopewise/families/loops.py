"""Each family's own formulas and the tails of t, compiled."""

from slopewise.families import beta, stirling
from slopewise.families.protocol import Likelihood
from slopewise.families.registry import FAMILIES
from slopewise.linalg.kernels.loops.declaring import Doubles, borrowed, inlined, loop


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


borrowed(stirling.stirling_series, stirling.stirling_rest)
borrowed(beta.f_tail, beta.incomplete_beta, beta.log_power, beta.fraction)


@loop
def t_tails(statistics: Doubles, df: Doubles, count: int, out: Doubles) -> None:
    for i in range(count):
        out[i] = beta.f_tail(statistics[i] * statistics[i], 1.0, df[i])
