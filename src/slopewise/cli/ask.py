"""`slopewise ask`."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Group, Parameter

import slopewise as sw
from slopewise.cli.arguments import Positional, Reading, whole
from slopewise.cli.commands import Json, Saved
from slopewise.cli.fit import File
from slopewise.cli.words import UnknownFlag, typed_row
from slopewise.options import Question
from slopewise.support.output import check_targets
from slopewise.support.phrases import listed, quoted

_QUESTIONS = f"One of {listed(get_args(Question), 20, 'or')}."


@Parameter(name="*", group=Group("The question", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Asking:
    """The options of the questions.

    Parameters
    ----------
    at
        Set a variable to some values, as in age=30,50. May be repeated.
    by
        For contrasts and effects: answer within each level of this column.
    against
        For contrasts: compare every level with this one.
    adjust
        For contrasts: tukey, holm or none.
    over
        For means and contrasts: rows, or balanced to weigh levels alike.
    variable
        For invert: the predictor to solve for.
    replicates
        For invert: how many readings each response is the mean of.
    type
        For anova: 1, 2 or 3.
    """

    at: Annotated[list[str] | None, Parameter(metavar="NAME=VALUE,...")] = None
    by: Annotated[str | None, Parameter(metavar="COLUMN")] = None
    against: Annotated[str | None, Parameter(metavar="LEVEL", allow_leading_hyphen=True)] = None
    adjust: Annotated[str | None, Parameter(metavar="METHOD")] = None
    over: Annotated[str | None, Parameter(metavar="rows|balanced")] = None
    variable: Annotated[str | None, Parameter(metavar="COLUMN")] = None
    replicates: Annotated[str | None, Parameter(metavar="N")] = None
    type: Annotated[str | None, Parameter(metavar="N")] = None

    def options(self) -> dict[str, Any]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        counts = {name: whole(given[name]) for name in ("replicates", "type") if name in given}
        return given | counts | ({"at": _values_by_name(self.at)} if self.at else {})


def ask(
    model: Saved,
    question: Annotated[Question | str, Parameter(help=_QUESTIONS, show_choices=False)],
    /,
    *argument: Positional,
    data: File = None,
    output: File = None,
    plot: File = None,
    as_json: Json = False,
    asking: Asking = Asking(),
    reading: Reading = Reading(),
) -> None:
    """Ask a saved model a question.

    Example: slopewise ask model.json contrasts district

    Parameters
    ----------
    argument
        Expressions, hypotheses or variables. For invert, a file of readings or NAME=VALUE.
    data
        The rows to average over, where the saved model's summary is not enough.
    output
        Save the table as .csv, .tsv, .parquet or .xlsx.
    plot
        Save a plot as .png, .svg or .pdf.
    """
    for word in argument:
        if word.startswith("--"):
            raise UnknownFlag(word.partition("=")[0])
    fit, options, words = sw.load(model), asking.options(), list(argument)
    if data is not None:
        options["data"] = reading.open([data])
    if question == "invert":
        if bool(words) == (data is not None):
            raise sw.SlopewiseError("Give invert its readings once: a file, or NAME=VALUE for the response.")
        if words:
            are_values = all("=" in word and not os.path.exists(word) for word in words)
            options["data"] = (
                sw.read(typed_row(words), **reading.options()) if are_values else reading.open(words)
            )
        words = []
    elif reading.options() and data is None:
        raise sw.SlopewiseError("The flags for reading a file apply only with --data.")
    if question == "anova" and words:
        raise sw.SlopewiseError("anova tests every term, and takes no names. Choose its kind with --type.")
    if question == "contrasts" and len(words) != 1:
        raise sw.SlopewiseError("contrasts takes the name of one variable. Name a second with --by.")
    inputs = [Path(model).expanduser(), *(options["data"].paths if "data" in options else ())]
    check_targets({"a table": output, "a plot": plot}, inputs)
    answer = fit.ask(question, *words, **options)  # type: ignore[arg-type]
    if plot is not None:
        answer.plot(plot)
    if output is not None:
        sw.write(answer.table(), output)
    print(answer.table().write_json() if as_json else answer)


def _values_by_name(words: list[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for word in words:
        name, sign, typed = word.partition("=")
        if not sign:
            raise sw.SlopewiseError(f"--at takes NAME=VALUE, as in age=30,50, not {quoted(word)}.")
        values.setdefault(name.strip(), []).extend(next(csv.reader([typed])) or [""])
    return values
