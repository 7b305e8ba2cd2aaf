"""Every family, by name."""

from slopewise.families import gaussian, logistic
from slopewise.families.protocol import Family

FAMILIES: dict[str, Family] = {module.FAMILY.name: module.FAMILY for module in (gaussian, logistic)}
