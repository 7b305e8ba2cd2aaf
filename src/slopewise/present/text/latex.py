"""Text as LaTeX prints it, with no package loaded."""

import re
import unicodedata

from slopewise.support.phrases import printable

_SIGNS = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after \\ these would be its arguments
    **{sign: f"$^{unicodedata.digit(sign)}$" for sign in "⁰¹²³⁴⁵⁶⁷⁸⁹"},
    **{sign: f"$_{unicodedata.digit(sign)}$" for sign in "₀₁₂₃₄₅₆₇₈₉"},
    "\\": r"\textbackslash{}",
    "~": r"$\sim$",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "–": "--",
    "−": "$-$",
    "×": r"$\times$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≠": r"$\neq$",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return f"$\\{name.title() if letter.isupper() else name.lower()}$"


_TRANSLATION = str.maketrans(_SIGNS | {letter: _greek(letter) for letter in _GREEK})


def escaped(text: str) -> str:
    """A hyphen before a number is a minus, and two hyphens are no dash."""
    text = re.sub(r"(?<![\w-])-(?=\d)", "−", printable(text))
    return "-{}".join(part.translate(_TRANSLATION) for part in re.split("-(?=-)", text))
