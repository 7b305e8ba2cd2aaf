"""What a check found."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from slopewise.support.advice import Advice, Message

Basis: TypeAlias = Literal["tested", "allowed for", "not checked"]
Verdict: TypeAlias = Literal["passed", "failed", "allowed for", "not checked"]


@dataclass(frozen=True, slots=True)
class Check:
    """One verdict on whether to trust a fit.

    `ok` is false only for an alarm. `verdict` also tells a pass from a fault that was not looked for.
    """

    ok: bool
    statistic: float | None
    p: float | None
    message: str
    basis: Basis = "tested"

    @property
    def verdict(self) -> Verdict:
        """One of "passed" (looked for, and absent), "failed", "allowed for" and "not checked"."""
        if not self.ok:
            return "failed"
        return "passed" if self.basis == "tested" else self.basis

    @property
    def advice(self) -> tuple[Advice, ...]:
        """The options that the message names, each with its `option` and `value`."""
        return Message(self.message).advice
