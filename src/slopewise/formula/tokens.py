"""Cut a formula into tokens, and point at the place where it goes wrong."""

import re
from dataclasses import dataclass

from slopewise.formula.tree import COMPARISONS, PLAIN_NAME
from slopewise.support import limits
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import printable

_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>{PLAIN_NAME})
      | `(?P<backticked>(?:[^`]|``)+)`
      | "(?P<text>[^"]*)" | '(?P<single>[^']*)'
      | (?P<symbol>\*\*|[=!<>]=|[-+*/^:~(),=.\[\]<>&|!])
      | (?P<end>\Z)
      | (?P<stray>\S)
    )""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Token:
    kind: str  # number, name, backticked, text, end, or the symbol itself
    text: str
    place: int


class Tokens:
    """A cursor over the tokens of one formula."""

    def __init__(self, formula: str, what: str = "formula") -> None:
        if len(formula) > limits.FORMULA_LENGTH:
            raise SlopewiseError(
                f"The formula has {len(formula):,} characters, and the limit is {limits.FORMULA_LENGTH:,}. "
                "Write . for all the other columns."
            )
        self.formula, self.what, self.at = formula, what, 0
        self.tokens = [self._token(found) for found in _TOKEN.finditer(formula.rstrip())]

    def _token(self, found: re.Match[str]) -> Token:
        kind = str(found.lastgroup)
        text, place = found[kind], found.start(kind)
        if kind == "stray":
            unclosed = text in "`'\""
            problem = f"this {text} is never closed" if unclosed else "this sign means nothing in a formula"
            raise self.refusal(problem + ("" if unclosed else ". Put `backticks` around an odd name"), place)
        if kind == "symbol":
            return Token("^" if text == "**" else text, text, place)
        text = text.replace("``", "`") if kind == "backticked" else text
        return Token("text" if kind == "single" else kind, text, place)

    @property
    def next(self) -> Token:
        return self.tokens[self.at]

    def calls(self) -> bool:
        return self.next.kind == "name" and self.tokens[self.at + 1].kind == "("

    def take(self, *kinds: str) -> Token | None:
        token = self.tokens[self.at]
        if token.kind not in kinds:
            return None
        self.at += token.kind != "end"
        return token

    def take_lone_name(self) -> str | None:
        """The next name, if it is a whole term."""
        token = self.tokens[self.at]
        if token.kind != "name" or self.tokens[self.at + 1].kind not in ("+", "end"):
            return None
        self.at += 1
        return token.text

    def expect(self, kind: str, wanted: str) -> Token:
        if (token := self.take(kind)) is not None:
            return token
        hint = (
            ". Put `backticks` around a name with spaces or signs"
            if self.next.kind in ("name", "number", "[")
            else ""
        )
        if self.next.kind in COMPARISONS or self.next.kind == "=":
            hint = ". A condition uses == and, among terms, stands inside I(), as in I(x > 10)"
        raise self.refusal(f"expected {wanted} here{hint}")

    def refusal(self, problem: str, place: int | None = None) -> SlopewiseError:
        place = self.next.place if place is None else place
        before = printable(self.formula[max(0, place - 50) : place])
        after = printable(self.formula[place:][:25])
        return SlopewiseError(
            f"Cannot read the {self.what}: {problem}.\n  {before}{after}\n  {' ' * len(before)}^"
        )
