"""Sort the loose words of a command into files, formulas, columns and values."""

import os
import re
from collections.abc import Sequence

import slopewise as sw
from slopewise.support.phrases import quoted


def strays_in(*lists: list[str] | None) -> list[str]:
    """A file or formula that came after a flag which takes several words."""
    return [
        word
        for words in lists
        for word in (words or [])[1:]
        if "~" in word or word == "-" or os.path.isfile(word)
    ]


def own_words(words: list[str] | None) -> list[str]:
    strays = strays_in(words)
    return [word for word in words or [] if word not in strays]


def columns_in(words: list[str] | None, source: "sw.Source") -> list[str]:
    return [name for word in own_words(words) for name in ([word] if source.find(word) else word.split(","))]


def files_and_formulas(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The shell may have expanded a glob into many files, so formulas are known by their look."""
    refuse_flags(words)

    def is_file(at: int, word: str) -> bool:
        looks_like_path = word.startswith("~/") or ("~" not in word and not {" ", "+", "="} & set(word))
        return os.path.exists(word) or looks_like_path or (at == 0 and "~" not in word)

    files = [word for at, word in enumerate(words) if is_file(at, word)]
    known = set(files)
    return files, [word for word in words if word not in known]


def refuse_flags(words: Sequence[str]) -> None:
    for word in words:
        if word.startswith("-") and word != "-" and "~" not in word and not os.path.exists(word):
            raise UnknownFlag(word.partition("=")[0])


class UnknownFlag(Exception):
    """Raised where the command's own flags are not known, for `dispatch` to word."""


def are_values(words: Sequence[str]) -> bool:
    """Whether these are NAME=VALUE, and not files."""
    return all("=" in word and not os.path.exists(word) for word in words)


def are_numbers(words: Sequence[str]) -> bool:
    """Whether these are plain numbers, and not files."""
    plain = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
    return all(re.fullmatch(plain, word) and not os.path.exists(word) for word in words)


def values_by_name(words: Sequence[str], refusal: str) -> dict[str, list[str]]:
    """Of NAME=VALUE words. `refusal` has {} for a word that is not one."""
    values: dict[str, list[str]] = {}
    for word in words:
        name, sign, value = word.partition("=")
        if not sign:
            raise sw.SlopewiseError(refusal.format(quoted(word)))
        values.setdefault(name.strip(), []).append(value)
    return values


def typed_row(words: Sequence[str]) -> dict[str, list[str]]:
    """NAME=VALUE words as columns. A name given several times makes several rows."""
    columns = values_by_name(words, "{} is neither a file nor NAME=VALUE.")
    rows = max(map(len, columns.values()), default=1)
    return {name: values * rows if len(values) == 1 else values for name, values in columns.items()}
