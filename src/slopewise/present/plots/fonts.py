"""Installed fonts for the characters that Matplotlib's own lacks."""

from collections.abc import Iterable
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from slopewise.support.phrases import quoted


def fonts_for(text: str) -> tuple[list[str], frozenset[str]]:
    """The families to fall back on, and the characters that none of them has."""
    wanted = frozenset(sign for sign in text if not sign.isascii() and not sign.isspace())
    lacking = _lacking(font_manager.findfont(font_manager.FontProperties()), wanted) if wanted else wanted
    return _search(lacking) if lacking else ([], lacking)


def _lacking(path: str, signs: frozenset[str]) -> frozenset[str]:
    font = FT2Font(path)
    return frozenset(sign for sign in signs if not font.get_char_index(ord(sign)))


@cache
def _search(lacking: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    families = []
    for path in _installed():
        try:
            if (left := _lacking(path, lacking)) != lacking:
                font_manager.fontManager.addfont(path)  # its own list may be older than the font
                families.append(font_manager.ttfFontProperty(FT2Font(path)).name)
                lacking = left
        except (OSError, RuntimeError):  # a font of coloured bitmaps, which Matplotlib cannot draw
            continue
        if not lacking:
            break
    return families, lacking


@cache
def _installed() -> list[str]:
    """Plain faces first. A font of last resort has every character, as a box."""

    def rank(path: str) -> tuple[bool, bool, str]:
        name = path.lower()
        is_styled = any(word in name for word in ("bold", "italic", "oblique", "light", "thin", "black"))
        return is_styled, "sans" not in name and "gothic" not in name, name

    return sorted(
        (each for each in font_manager.findSystemFonts() if "lastresort" not in each.lower()), key=rank
    )


def on_lacking(signs: Iterable[str]) -> str:
    return (
        f"No installed font has {quoted(''.join(sorted(signs)), 8)}, so the pictures show boxes. "
        "Install a font for that script, such as one of the Noto fonts."
    )
