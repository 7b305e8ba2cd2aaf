"""`slopewise ask`."""

import csv
from dataclasses import dataclass
from typing import Annotated, Any, get_args

from cyclopts import Group, Parameter

import slopewise as sw
from slopewise.cli.arguments import File, Json, Positional, Reading, Saved, whole
from slopewise.cli.results import inputs_of
from slopewise.cli.words import UnknownFlag, are_numbers, are_values, typed_row, values_by_name
from slopewise.options import Question
from slopewise.support.output import check_targets
from slopewise.support.phrases import listed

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
        return given | counts | ({"at": _grid(self.at)} if self.at else {})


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
        Expressions, hypotheses or variables. For invert, the readings, a file of them, or NAME=VALUE.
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
    if question == "invert" and bool(words) == (data is not None):
        raise sw.SlopewiseError(
            "Give invert its readings once: numbers, a file, or NAME=VALUE for the response."
        )
    rows: sw.Source | None = None
    if question == "invert" and words and are_numbers(words):
        options["data"], words = list(map(float, words)), []
    elif question == "invert" and words:
        rows = sw.read(typed_row(words), **reading.options()) if are_values(words) else reading.open(words)
        words = []
    else:
        rows = reading.open_data(data)
    if rows is not None:
        options["data"] = rows
    if question == "anova" and words:
        raise sw.SlopewiseError("anova tests every term, and takes no names. Choose its kind with --type.")
    if question == "contrasts" and len(words) != 1:
        raise sw.SlopewiseError("contrasts takes the name of one variable. Name a second with --by.")
    check_targets({"a table": output, "a plot": plot}, inputs_of(model, rows))
    answer = fit.ask(question, *words, **options)  # type: ignore[arg-type]
    if plot is not None:
        answer.plot(plot)
    if output is not None:
        sw.write(answer.table(), output)
    print(answer.table().write_json() if as_json else answer)


def _grid(words: list[str]) -> dict[str, list[str]]:
    lists = values_by_name(words, "--at takes NAME=VALUE, as in age=30,50, not {}.")
    return {
        name: [value for typed in each for value in next(csv.reader([typed])) or [""]]
        for name, each in lists.items()
    }
