"""A table of text, laid out for each medium. Users' text stays text in all of them."""

import html
import re
import unicodedata
from dataclasses import dataclass

from slopewise.present.text.latex import escaped
from slopewise.support.phrases import printable


@dataclass(frozen=True, slots=True)
class Grid:
    """The first column holds names, and the others figures."""

    head: list[str]
    rows: list[list[str]]
    foot: str = ""

    def text(self) -> str:
        lines = [[printable(cell) for cell in row] for row in (self.head, *self.rows)]
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

        def padded(at: int, cell: str) -> str:
            gap = " " * (widths[at] - _width(cell))
            return gap + cell if at else cell + gap

        return self._footed(
            ["  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in lines],
            printable(self.foot),
        )

    @property
    def width(self) -> int:
        """Of the `text`, in the cells of a terminal."""
        return _width(self.text().partition("\n")[0])

    def markdown(self) -> str:
        def plain(text: str) -> str:
            return re.sub(r"[\\`*_\[\]|~^$]", r"\\\g<0>", html.escape(printable(text), quote=False))

        lines = ["| " + " | ".join(map(plain, row)) + " |" for row in (self.head, *self.rows)]
        lines.insert(1, "| --- |" + " ---: |" * (len(self.head) - 1))
        # What opens a line could make it a heading or a list.
        foot = re.sub(r"^\s*(\d*)([#+.)-])", r"\1\\\2", plain(self.foot))
        return self._footed(lines, foot and "\n" + foot)

    def html(self) -> str:
        def cells(row: list[str], tag: str) -> str:
            return (
                "<tr>" + "".join(f"<{tag}>{html.escape(printable(cell))}</{tag}>" for cell in row) + "</tr>"
            )

        lines = [
            f"<table><thead>{cells(self.head, 'th')}</thead><tbody>",
            *[cells(row, "td") for row in self.rows],
            "</tbody></table>",
        ]
        return self._footed(lines, self.foot and f"<p>{html.escape(printable(self.foot))}</p>")

    def latex(self) -> str:
        head, *rows = [" & ".join(map(escaped, row)) + r" \\" for row in (self.head, *self.rows)]
        begin = r"\begin{tabular}{l" + "r" * (len(self.head) - 1) + "}"
        return self._footed(
            [begin, r"\hline", head, r"\hline", *rows, r"\hline", r"\end{tabular}"],
            self.foot and "\n\\smallskip\\noindent " + escaped(self.foot),
        )

    @staticmethod
    def _footed(lines: list[str], foot: str) -> str:
        return "\n".join([*lines, foot] if foot else lines)


def _width(text: str) -> int:
    """In the cells of a terminal."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(sign) else 2 if unicodedata.east_asian_width(sign) in "WF" else 1
        for sign in text
    )
