"""`slopewise forecast`."""

import sys
import warnings
from typing import Annotated

from cyclopts import Parameter

import slopewise as sw
from slopewise.cli.arguments import File, Reading, Saved, whole
from slopewise.cli.results import inputs_of, print_notes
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
    """Predict the periods after a saved model's last date, with intervals.

    A terminal gets a table, and a pipe gets CSV.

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
    fit, others = sw.load(model), reading.open_data(data)
    check_targets({"a table": output, "a plot": plot}, inputs_of(model, others))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", sw.SlopewiseWarning)
        rows = fit.forecast(whole(periods), total, others)
    if plot is not None:
        needs_others = set(fit.predictors) - {rows.columns[0]}
        fit.plot("forecast", others if needs_others else None, plot, periods=whole(periods))
    sw.write(rows, sys.stdout.buffer if output is None else output)
    print_notes(str(each.message) for each in caught if each.category is sw.SlopewiseWarning)
