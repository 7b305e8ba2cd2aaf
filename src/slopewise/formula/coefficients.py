"""Parse arithmetic on a model's coefficients. Each is a `Column` that bears its term's name."""

import re
from collections.abc import Callable, Collection

from slopewise.formula import arithmetic
from slopewise.formula.tokens import Token, Tokens
from slopewise.formula.tree import COMPARISONS, PLAIN_NAME, Expression
from slopewise.support.errors import SlopewiseError

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_FACTOR = rf"{PLAIN_NAME}(?:\([^()]*\))?(?:\[[^\]]*\])?"
# What can only be meant as a term: it has a level, or it is an interaction.
_LIKE_A_TERM = rf"{_FACTOR}(?::{_FACTOR})+|{PLAIN_NAME}(?:\([^()]*\))?\[[^\]]*\]"


class _TermTokens(Tokens):
    """A term's name is one token, whatever signs it holds, and the longest name wins."""

    def __init__(self, text: str, terms: Collection[str]) -> None:
        self.text, found = text, dict[int, str]()
        typed = _squeezed(text)
        names = [name for name in terms if _squeezed(name) in typed and not re.fullmatch(_NUMBER, name)]
        names.sort(key=lambda name: (-len(_squeezed(name)), name not in text))
        spellings = "".join(f"({_spelling(name)})|" for name in names)

        def masked(match: re.Match[str]) -> str:
            if match.lastindex is None:
                return match[0]
            found[match.start()] = [*names, match[0]][match.lastindex - 1]
            return "_" * len(match[0])

        pattern = rf"`(?:[^`]|``)+`|{spellings}({_LIKE_A_TERM})|{_NUMBER}|{PLAIN_NAME}"
        super().__init__(re.sub(pattern, masked, text), "expression")
        self.tokens = [
            Token("backticked", found[each.place], each.place) if each.place in found else each
            for each in self.tokens
        ]

        for at, token in enumerate(self.tokens):
            if token.kind == "==":
                self.tokens[at] = Token("=", token.text, token.place)
            elif token.kind in (*COMPARISONS, "&", "|", "!"):
                raise self.refusal("coefficients can only be said to be equal, as in a = b", token.place)

    def refusal(self, problem: str, place: int | None = None) -> SlopewiseError:
        self.formula = self.text  # as it was typed, and not masked
        return super().refusal(problem, place)


def _squeezed(text: str) -> str:
    return "".join(text.replace("**", "^").split())


def _spelling(name: str) -> str:
    """With any spacing around its signs, and inside I() or not."""
    pieces = [r"(?:\^|\*\*)" if each == "^" else re.escape(each) for each in re.findall(r"[\w.]+|\S", name)]
    spaced = r"\s*".join(pieces)
    return rf"I\(\s*{spaced}\s*\)|{spaced}(?![\w.\[:]|\s*\()"


def sides_of(text: str, terms: Collection[str], resolve: Callable[[str], str]) -> list[Expression]:
    """The expressions between any equals signs."""
    tokens = _TermTokens(text, terms)
    sides = [arithmetic.expression(tokens, resolve, 0)]
    while tokens.take("="):
        sides.append(arithmetic.expression(tokens, resolve, 0))
    tokens.expect("end", "an operator or the end")
    return sides
