"""Every check, in the order in which they are shown."""

from slopewise.checks import (
    autocorrelation,
    calibration,
    collinearity,
    curvature,
    instruments,
    non_normal,
    outliers,
    overdispersion,
    unequal_spread,
)
from slopewise.checks.protocol import ModelCheck, ResidualCheck, SpecialCheck

_MODULES = (curvature, unequal_spread, outliers, collinearity, autocorrelation, non_normal)
CHECKS: dict[str, ModelCheck | ResidualCheck] = {module.CHECK.name: module.CHECK for module in _MODULES}
SPECIAL_CHECKS: dict[str, SpecialCheck] = {
    each.name: each for each in (overdispersion.CHECK, calibration.CHECK, *instruments.CHECKS)
}
