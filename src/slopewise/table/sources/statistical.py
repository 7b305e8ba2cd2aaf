"""The files of Stata, SPSS and SAS, which ReadStat reads. Their missing codes arrive as blanks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
import pyreadstat

from slopewise.support.errors import SlopewiseError
from slopewise.support.level import level_label
from slopewise.support.notes import Note
from slopewise.support.phrases import named, quoted
from slopewise.table.sources.memory import MemoryTable
from slopewise.table.sources.stored import StoredFile
from slopewise.table.values.periods import period_starts

# Stata counts months, quarters and half years from 1960.
_MONTHS_IN = {"%tm": 1, "%tq": 3, "%th": 6}


class StatisticalTable(MemoryTable):
    """A column whose every value has a label is a category, in the order of its codes."""

    def __init__(self, file: StoredFile, ending: str, encoding: str | None) -> None:
        """`encoding` overrules the one that the file declares, which is not always the one that it has."""
        frame, about = _read(file, ending, encoding)
        columns, self._labels_unused = frame.to_dict(), dict[str, list[str]]()
        for name, form in about.original_variable_types.items():
            if months := _MONTHS_IN.get(str(form).replace("-", "")[:3]):
                columns[name] = period_starts(columns[name].cast(pl.Int64) * months - 120, "M").cast(pl.Date)
        for name in about.variable_value_labels.keys() & columns.keys():
            labels, codes = about.variable_value_labels[name], frame[name].drop_nulls().unique().sort()
            if known := {code: labels[code].strip() for code in codes if labels.get(code, "").strip()}:
                if len(known) == len(codes) or codes.dtype == pl.String:
                    columns[name] = _labelled(frame[name], {code: known.get(code, code) for code in codes})
                else:
                    self._labels_unused[name] = [f"{level_label(code)} = {known[code]}" for code in known]
        super().__init__(columns)
        self.title, self.paths = file.title, file.inputs

    def notes(self, names: Sequence[str]) -> list[Note]:
        partly = [
            Note(
                "partly_labelled",
                f"{quoted(name)} was read as numbers, since only some of its values have labels: "
                f"{named(self._labels_unused[name])}.",
            )
            for name in names
            if name in self._labels_unused
        ]
        return [*super().notes(names), *partly]


def _read(file: StoredFile, ending: str, encoding: str | None) -> tuple[pl.DataFrame, Any]:
    beside = [each for path in file.inputs for each in (path, path.with_name("formats"))]
    catalogues = [each for path in beside if (each := path.with_suffix(".sas7bcat")).is_file()]
    try:
        read = getattr(pyreadstat, f"read_{ending}")
        frame, about = read(str(file.plain_path()), output_format="polars", encoding=encoding)
        if ending == "sas7bdat" and catalogues:  # SAS keeps its labels in a file of their own
            catalogue = pyreadstat.read_sas7bcat(str(catalogues[0]), output_format="dict", encoding=encoding)
            formats = catalogue[1].value_labels
            about.variable_value_labels = {
                name: formats[each] for name, each in about.variable_to_label.items() if each in formats
            }
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise SlopewiseError(f"Cannot read {file.title}: {error}. It may be damaged or incomplete.") from None
    return frame, about


def _labelled(values: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """Two codes that share a label stay two levels."""
    uses = Counter(labels.values())
    names = [text if uses[text] == 1 else f"{text} ({level_label(code)})" for code, text in labels.items()]
    return values.replace_strict(list(labels), names, default=None, return_dtype=pl.Enum(names))
