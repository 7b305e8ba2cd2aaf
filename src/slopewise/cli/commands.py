"""The commands other than `fit`."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from cyclopts import Parameter

from slopewise import api
from slopewise.cli.arguments import Modelling, Positional, Reading
from slopewise.cli.fit import show_fit
from slopewise.cli.words import files_and_formulas, refuse_flags, typed_row
from slopewise.model import prediction
from slopewise.model.augmentation import augment
from slopewise.model.matching import roles_to_predict
from slopewise.model.model import Model
from slopewise.model.prediction import Status, unpredicted
from slopewise.present.export.tables import write_table
from slopewise.present.text.screens import explanation_text, note_lines
from slopewise.support.errors import SlopewiseError
from slopewise.support.output import check_writable
from slopewise.support.phrases import did_you_mean, figure, named, printable, quoted, wrapped
from slopewise.table.base import Table

Json = Annotated[bool, Parameter(name="--json", help="Print the results as JSON.")]
Saved = Annotated[str, Parameter(help="A file made by fit --save.")]


def show(model: Saved, /, *, as_json: Json = False) -> None:
    """Print a saved model.

    Example: slopewise show model.json
    """
    show_fit(api.load(model), as_json)


def predict(
    model: Saved, /, *file_or_values: Positional, output: str | None = None, reading: Reading = Reading()
) -> None:
    """Predict from a saved model, as CSV with intervals and a status for each row.

    Example: slopewise predict model.json area=120 district=north

    Parameters
    ----------
    file_or_values
        A file of new rows, or NAME=VALUE for each predictor.
    output
        Write to a .csv, .tsv or .parquet file.
    """
    refuse_flags(file_or_values)
    fitted = api.load(model)._model
    are_values = all("=" in word and not os.path.exists(word) for word in file_or_values)
    table = _row_for(fitted, file_or_values, reading) if are_values else reading.open(file_or_values)
    is_text = output is None or not output.lower().endswith(".parquet")
    counts, frames = [0] * len(Status), list[pl.DataFrame]()

    def watched(frame: pl.DataFrame) -> pl.DataFrame:
        for status, count in frame["status"].value_counts().iter_rows():
            counts[Status[status]] += count
        frames[:] = [frame.head(1)]
        return frame

    write_table(map(watched, augment(fitted, table, verbatim=is_text)), output, (Path(model), *table.paths))
    # A person is told what a program would find in the columns.
    if sum(counts) == counts[Status.ok] + counts[Status.extrapolated] == 1 and sys.stderr.isatty():
        print(_in_words(frames[0].row(0, named=True), fitted), file=sys.stderr)
    read = table.notes([table.resolve(name) for name in roles_to_predict(fitted)])
    failed = prediction.predict(fitted, table)[1] if are_values else unpredicted(counts)
    _print_notes(note.message for note in (*read, *failed))


def _print_notes(messages: Iterable[str]) -> None:
    for line in note_lines(messages):
        print(line, file=sys.stderr)


def _in_words(row: dict[str, float | None], model: Model) -> str:
    text = (
        f"The predicted {'probability' if model.is_logistic else model.design.response_name} is "
        f"{figure(row['prediction'])}"
    )
    if row["lower"] is not None:
        text += (
            f" ({model.options.level_in_percent} interval {figure(row['lower'])} to {figure(row['upper'])})"
        )
    if "median_lower" in row:
        text += f": in the original units, a median of {figure(row['median'])}"
    return "\n" + wrapped(text + ".")


def _row_for(model: Model, pairs: Sequence[str], reading: Reading) -> Table:
    table, needed = typed_row(pairs), list(roles_to_predict(model))
    table.conventions = reading.conventions()
    if needed and not pairs:
        raise SlopewiseError(f"Give a file of new rows, or NAME=VALUE for {named(needed)}.")
    known = {table.find(name) for name in (*needed, *model.design.roles)}
    for name in table.names if pairs else ():
        if name not in known:
            raise SlopewiseError(
                f"The model does not use {quoted(name)}.{did_you_mean(name, needed)} It needs "
                f"{named(needed) or 'nothing'}."
            )
    if missing := [name for name in needed if table.find(name) is None]:
        raise SlopewiseError(f"The model also needs {named(missing)}. Add NAME=VALUE for each.")
    return table


def explain(model: Saved, /, *values: str, as_json: Json = False) -> None:
    """Say why a prediction is above or below the average.

    Example: slopewise explain model.json area=120 district=north

    Parameters
    ----------
    values
        NAME=VALUE for each predictor.
    """
    fit = api.load(model)
    explanation = fit.explain(_row_for(fit._model, values, Reading()))
    print(json.dumps(explanation.to_dict()) if as_json else explanation_text(explanation))


def describe(*file: Positional, plot: str | None = None, reading: Reading = Reading()) -> None:
    """List a file's columns, blanks, ranges and correlations.

    Example: slopewise describe houses.csv --plot pairs.png

    Parameters
    ----------
    file
        A file, a glob or - for standard input.
    plot
        Save a scatter matrix as .png, .svg or .pdf.
    """
    refuse_flags(file)
    table = reading.open(file)
    if plot:
        check_writable(plot, table.paths)
    description = api.describe(table)
    if plot:
        description.plot(plot)
    print(description)


def compare(
    *file_and_formulas: Positional,
    to: Annotated[Literal["text", "markdown", "html", "latex"], Parameter(alias="--format")] = "text",
    modelling: Modelling = Modelling(),
    reading: Reading = Reading(),
) -> None:
    """Fit several formulas to a file and show them side by side.

    Example: slopewise compare houses.csv "price ~ area" "price ~ area + district"

    Parameters
    ----------
    file_and_formulas
        A file, then two or more formulas.
    to
        The form of the table.
    """
    files, formulas = files_and_formulas([*file_and_formulas, *modelling.strays])
    if len(formulas) < 2:
        raise SlopewiseError('compare takes two or more formulas, each in quotes, as in "y ~ x" "y ~ x + z".')
    table = reading.open(files)
    options = modelling.options(table)
    fits = [api.fit(formula, table, **options) for formula in formulas]
    print(getattr(api.compare(*fits), f"to_{to}")())
    _print_notes(dict.fromkeys(note.message for fit in fits for note in fit.notes))


def export(model: Saved, /, *, to: Literal["sql"] = "sql") -> None:
    """Print a saved model as one SQL expression.

    Example: slopewise export model.json --to sql

    Parameters
    ----------
    to
        The language.
    """
    code = api.load(model).to_sql()
    print("\n".join(map(printable, code.split("\n"))) if sys.stdout.isatty() else code)
