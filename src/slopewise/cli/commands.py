"""The commands other than `fit`."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Annotated, Literal

from cyclopts import Parameter

import slopewise as sw
from slopewise.cli.arguments import File, Json, Modelling, Positional, Reading, Saved, whole
from slopewise.cli.fit import NO_SPLITTING, Splitting
from slopewise.cli.results import inputs_of, print_fit, print_notes
from slopewise.cli.words import are_values, files_and_formulas, own_words, refuse_flags, strays_in, typed_row
from slopewise.options import SqlDialect
from slopewise.support.output import check_targets, check_writable
from slopewise.support.phrases import did_you_mean, named, printable, quoted, wrapped


def show(model: Saved, /, *, as_json: Json = False) -> None:
    """Print a saved model.

    Example: slopewise show model.json
    """
    print_fit(sw.load(model), as_json)


def predict(
    model: Saved, /, *file_or_values: Positional, output: File = None, reading: Reading = Reading()
) -> None:
    """Predict from a saved model, with intervals and a status for each row.

    A terminal gets a table, and a pipe gets CSV.

    Example: slopewise predict model.json area=120 district=north

    Parameters
    ----------
    file_or_values
        A file of new rows, or NAME=VALUE for each predictor.
    output
        Write to a .csv, .tsv, .parquet or .xlsx file.
    """
    refuse_flags(file_or_values)
    fit = sw.load(model)
    is_typed = are_values(file_or_values)
    rows = _typed_rows(fit, file_or_values, reading) if is_typed else reading.open(file_or_values)
    if output is not None:
        check_writable(output, inputs_of(model))
    notes = fit.write_predictions(rows, sys.stdout.buffer if output is None else output)
    # A person is told what a program would find in the columns.
    statuses = fit.augment(rows)["status"].to_list() if is_typed else []
    if len(statuses) == 1 and (sys.stderr.isatty() or statuses == ["extrapolated"]):
        print("\n" + wrapped(fit.in_words(rows)), file=sys.stderr)
    print_notes(note.message for note in notes)


def _typed_rows(fit: "sw.Fit", pairs: Sequence[str], reading: Reading) -> "sw.Source":
    rows, needed = sw.read(typed_row(pairs) or {"row": [0]}, **reading.options()), fit.predictors
    if needed and not pairs:
        raise sw.SlopewiseError(f"Give a file of new rows, or NAME=VALUE for {named(needed)}.")
    known = {rows.find(name) for name in fit.columns}
    for name in rows.names if pairs else ():
        if name not in known:
            raise sw.SlopewiseError(
                f"The model does not use {quoted(name)}.{did_you_mean(name, needed)} It needs "
                f"{named(needed) or 'nothing'}."
            )
    if missing := [name for name in needed if rows.find(name) is None]:
        raise sw.SlopewiseError(f"The model also needs {named(missing)}. Add NAME=VALUE for each.")
    return rows


def explain(model: Saved, /, *values: str, as_json: Json = False, reading: Reading = Reading()) -> None:
    """Say why a prediction is above or below the average.

    Example: slopewise explain model.json area=120 district=north

    Parameters
    ----------
    values
        NAME=VALUE for each predictor.
    """
    fit = sw.load(model)
    explanation = fit.explain(_typed_rows(fit, values, reading))
    print(json.dumps(explanation.to_dict()) if as_json else explanation)


def describe(*file: Positional, output: File = None, plot: File = None, reading: Reading = Reading()) -> None:
    """List a file's columns, blanks, ranges and correlations.

    Example: slopewise describe houses.csv --plot pairs.png

    Parameters
    ----------
    file
        A file, a glob or - for standard input.
    output
        Save the table of columns as .csv, .tsv, .parquet or .xlsx.
    plot
        Save a scatter matrix as .png, .svg or .pdf.
    """
    refuse_flags(file)
    source = reading.open(file)
    check_targets({"a table": output, "a plot": plot}, source.paths)
    description = sw.describe(source)
    if plot:
        description.plot(plot)
    if output:
        sw.write(description.columns, output)
    print(description)


def compare(
    *file_and_formulas: Positional,
    to: Annotated[Literal["text", "markdown", "html", "latex"], Parameter(alias="--format")] = "text",
    names: Annotated[list[str] | None, Parameter(consume_multiple=1, metavar="NAME...")] = None,
    keep: Annotated[list[str] | None, Parameter(consume_multiple=1, metavar="TERM...")] = None,
    digits: Annotated[str | None, Parameter(metavar="N")] = None,
    stars: bool = False,
    output: File = None,
    splitting: Splitting = NO_SPLITTING,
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
        The form of the table that is printed.
    names
        A heading for each model.
    keep
        Show only these terms. The name of a category stands for all its levels.
    digits
        Show this many decimal places.
    stars
        Mark p below 0.05, 0.01 and 0.001.
    output
        Save the table as .csv, .tsv, .parquet, .xlsx, .tex, .md or .html.
    """
    files, formulas = files_and_formulas([*file_and_formulas, *modelling.strays, *strays_in(names, keep)])
    if len(formulas) < 2:
        raise sw.SlopewiseError(
            'compare takes two or more formulas, each in quotes, as in "y ~ x" "y ~ x + z".'
        )
    source = reading.open(files)
    check_targets({"a comparison": output}, source.paths)
    options = modelling.options(source)
    if splitting == NO_SPLITTING:
        fits = sw.fit_many(formulas, source, **options)
    else:
        fits = [sw.fit_and_score(formula, source, **splitting.options(), **options) for formula in formulas]
    comparison = sw.compare(
        *fits,
        names=_listed(names),
        keep=_listed(keep),
        digits=None if digits is None else whole(digits),
        stars=stars,
    )
    if output:
        comparison.write(output)
    print(getattr(comparison, f"to_{to}")())
    print_notes(dict.fromkeys(note.message for fit in fits for note in fit.notes))


def _listed(words: list[str] | None) -> list[str] | None:
    """Several words, or one with commas between the names. A comma within brackets is part of a name."""
    if words is None or len(words := own_words(words)) != 1:
        return words
    return [name.strip() for name in re.split(r",(?![^([]*[])])", words[0])]


def export(model: Saved, /, *, to: Literal["sql"] = "sql", dialect: SqlDialect | None = None) -> None:
    """Print a saved model as one SQL expression.

    Example: slopewise export model.json --to sql --dialect postgres

    Parameters
    ----------
    to
        The language.
    dialect
        The database. Without one, the SQL runs on PostgreSQL, DuckDB and SQLite. MariaDB takes mysql.
    """
    code = sw.load(model).to_sql(dialect)
    print("\n".join(map(printable, code.split("\n"))) if sys.stdout.isatty() else code)
