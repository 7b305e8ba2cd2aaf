"""Every check, in the order in which they are shown."""

from slopewise.checks import autocorrelation, collinearity, curvature, non_normal, outliers, unequal_spread
from slopewise.checks.protocol import ModelCheck, ResidualCheck

_MODULES = (curvature, unequal_spread, outliers, collinearity, autocorrelation, non_normal)
CHECKS: dict[str, ModelCheck | ResidualCheck] = {module.CHECK.name: module.CHECK for module in _MODULES}
