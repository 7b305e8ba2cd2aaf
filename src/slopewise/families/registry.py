"""Every family, by name."""

from slopewise.families import gamma, gaussian, logistic, poisson
from slopewise.families.protocol import Family

FAMILIES: dict[str, Family] = {
    module.FAMILY.name: module.FAMILY for module in (gaussian, logistic, poisson, gamma)
}
