"""What a check is. Each check's file ends with one of these, and `registry` lists them."""

from collections.abc import Callable
from dataclasses import dataclass

from slopewise.checks.residuals import Remainder, Residuals
from slopewise.model.model import Model
from slopewise.model.verdict import Check

# Each check raises a false alarm at most this often, so that six together stay under 5%.
FALSE_ALARM = 0.008


@dataclass(frozen=True, slots=True, eq=False)
class Finding:
    check: Check
    remainder: Remainder | None = None  # without the fault, where that would mislead the other checks
    is_of_sample: bool = True  # of a long input; false where the message says itself what was read


@dataclass(frozen=True, slots=True)
class ModelCheck:
    """One that needs no rows, and suits any fit with standard errors."""

    name: str
    title: str
    run: Callable[[Model], Check]


@dataclass(frozen=True, slots=True)
class ResidualCheck:
    """One that reads the residuals of a least-squares fit."""

    name: str
    title: str
    run: Callable[[Residuals, Remainder], Finding]
    explains_others: bool = False  # then it runs first, and gives a remainder


@dataclass(frozen=True, slots=True)
class SpecialCheck:
    """One for some kinds of fit alone. It gives None for the others."""

    name: str
    title: str
    run: Callable[[Model], Check | None]


def not_checked(reason: str, statistic: float | None = None, p: float | None = None) -> Check:
    return Check(True, statistic, p, reason, "not checked")


def all_explained(statistic: float | None, p: float | None) -> Finding:
    return Finding(not_checked("Another fault explains the residuals, so fix that first.", statistic, p))
