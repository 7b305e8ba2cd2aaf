"""What a check found."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Basis: TypeAlias = Literal["tested", "allowed for", "not checked"]


@dataclass(frozen=True, slots=True)
class Check:
    """One verdict on whether to trust a fit."""

    ok: bool
    statistic: float | None
    p: float | None
    message: str
    basis: Basis = "tested"
