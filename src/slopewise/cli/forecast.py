"""`slopewise forecast`."""

import sys
import warnings
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import slopewise as sw
from slopewise.cli.arguments import Reading, whole
from slopewise.cli.commands import Saved
from slopewise.cli.fit import File
from slopewise.support.notes import note_lines
from slopewise.support.output import check_targets


def forecast(
    model: Saved,
    periods: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    total: bool = False,
    data: File = None,
    output: File = None,
    plot: File = None,
    reading: Reading = Reading(),
) -> None:
    """Predict the periods after a saved model's last date, as CSV with intervals.

    Example: slopewise forecast model.json 12 --plot next.png

    Parameters
    ----------
    periods
        How many, at the data's own spacing.
    total
        Give one row, for their sum.
    data
        The other predictors: a row for each period, or one for all.
    output
        Write to a .csv, .tsv, .parquet or .xlsx file.
    plot
        Save a chart as .png, .svg or .pdf.
    """
    if reading.options() and data is None:
        raise sw.SlopewiseError("The flags for reading a file apply only with --data.")
    fit, others = sw.load(model), None if data is None else reading.open([data])
    inputs = [Path(model).expanduser(), *(others.paths if others else ())]
    check_targets({"a table": output, "a plot": plot}, inputs)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", sw.SlopewiseWarning)
        rows = fit.forecast(whole(periods), total, others)
    if plot is not None:
        needs_others = set(fit.predictors) - {rows.columns[0]}
        fit.plot("forecast", others if needs_others else None, plot, periods=whole(periods))
    sw.write(rows, sys.stdout.buffer if output is None else output)
    for line in note_lines(str(each.message) for each in caught if each.category is sw.SlopewiseWarning):
        print(line, file=sys.stderr)
