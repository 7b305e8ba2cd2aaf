"""`slopewise fit`."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Group, Parameter

import slopewise as sw
from slopewise.cli.arguments import File, Modelling, Positional, Reading, number, whole
from slopewise.cli.results import print_fit
from slopewise.cli.suggestion import default_formula
from slopewise.cli.words import columns_in, files_and_formulas, strays_in
from slopewise.options import PlotKind
from slopewise.support.output import check_report, check_writable, format_of
from slopewise.support.phrases import listed, quoted

_KINDS = f"What --plot draws: {listed(get_args(PlotKind), 20, 'or')}."
_RESULTS = Group("Results", sort_key=1)


@Parameter(name="*", group=_RESULTS)
@dataclass(frozen=True, kw_only=True)
class Splitting:
    """How rows are split to judge a fit.

    Parameters
    ----------
    folds
        Cross-validate with this many folds.
    groups
        Keep each level of this column on one side of every split.
    order
        The column of time: only later rows are predicted, and windows follow it.
    """

    folds: Annotated[str | None, Parameter(metavar="N")] = None
    groups: Annotated[str | None, Parameter(metavar="COLUMN")] = None
    order: Annotated[str | None, Parameter(metavar="COLUMN")] = None

    def options(self) -> dict[str, Any]:
        return asdict(self) | {"folds": None if self.folds is None else whole(self.folds)}


NO_SPLITTING = Splitting()


@Parameter(name="*", group=_RESULTS)
@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What to judge and what to write.

    Parameters
    ----------
    test
        Score on a file, or on a held-out share such as 0.2 or last:20%.
    window
        Fit every run of this many rows, or with "expanding" all the rows so far.
    by
        Fit each group of these columns separately.
    output
        Save the table as .csv, .tsv, .parquet or .xlsx.
    save
        Save the model, for predict, explain, ask, show and export.
    plot
        Save a plot as .png, .svg or .pdf, or the learning as .gif.
    report
        Save a report as one HTML file.
    json
        Print the results as JSON.
    """

    test: Annotated[str | None, Parameter(metavar="FILE|SHARE")] = None
    window: Annotated[str | None, Parameter(metavar="N", alias="--rolling")] = None
    by: Annotated[list[str] | None, Parameter(consume_multiple=1, metavar="COLUMN...")] = None
    output: File = None
    save: File = None
    plot: File = None
    plot_kind: Annotated[PlotKind | None, Parameter(help=_KINDS, metavar="KIND", show_choices=False)] = None
    report: File = None
    json: bool = False

    @property
    def animates(self) -> bool:
        return self.plot is not None and self.plot.lower().endswith(".gif")


def fit(
    *file_and_formula: Positional,
    wishes: Wishes = Wishes(),
    splitting: Splitting = NO_SPLITTING,
    modelling: Modelling = Modelling(),
    reading: Reading = Reading(),
) -> None:
    """Fit a formula to a file.

    Example: slopewise fit houses.csv "price ~ area + district" --report report.html

    Parameters
    ----------
    file_and_formula
        A file, a glob or - for standard input, then the formula. A file of two columns needs none.
    """
    files, formulas = files_and_formulas([*file_and_formula, *modelling.strays, *strays_in(wishes.by)])
    if len(formulas) > 1 or "~" in file_and_formula[1:]:
        raise sw.SlopewiseError(
            'fit takes one formula, in quotes, as in "y ~ x + z". To weigh several, use slopewise compare.'
        )
    source = reading.open(files)
    options, by = modelling.options(source), columns_in(wishes.by, source)
    taken = [*by, *modelling.columns(source), *filter(None, [splitting.groups])]
    formula = formulas[0] if formulas else default_formula(source, files, taken)
    share = _as_share(wishes.test)
    other = reading.open_beside(wishes.test, source) if wishes.test is not None and share is None else None
    _check_targets(wishes, source.paths + (other.paths if other else ()))
    if by or wishes.window is not None:
        _fit_each(formula, source, options, by, wishes, splitting)
        return
    try:
        result = sw.fit_and_score(formula, source, other or share, **splitting.options(), **options)
    except sw.DivergenceError as error:
        raise _with_steps_saved(error, wishes) from None
    if wishes.plot_kind == "forecast" and result.predictors[1:]:
        raise sw.SlopewiseError(
            "--plot-kind forecast needs a fit whose only predictor is a date. For any other, use --save, "
            "and give the other predictors to slopewise forecast with --data."
        )
    # Pictures go first: they are what can still be refused, and then nothing has been written.
    if wishes.plot and wishes.animates:
        result.animate(wishes.plot)
    elif wishes.plot:
        result.plot(wishes.plot_kind or "fit", path=wishes.plot)
    if wishes.report:
        result.report(wishes.report)
    if wishes.output:
        sw.write(result.table(), wishes.output)
    if wishes.save:
        result.save(wishes.save)
    print_fit(result, wishes.json)


def _with_steps_saved(error: "sw.DivergenceError", wishes: Wishes) -> "sw.SlopewiseError":
    if wishes.plot is None:
        return error
    if wishes.animates:
        error.animate(wishes.plot)
    else:
        error.plot("path" if wishes.plot_kind == "path" else "loss", wishes.plot)
    reason = error.message.parts[:-3]  # without the advice to plot
    return sw.SlopewiseError(*reason, f" Its first steps are in {quoted(wishes.plot, 200)}.")


def _as_share(test: str | None) -> float | str | None:
    if test is not None and test.startswith("last:"):
        return test
    if test is None or os.path.exists(test) or isinstance(value := number(test.removesuffix("%")), str):
        return None
    return float(value) / (100 if test.endswith("%") else 1)


def _check_targets(wishes: Wishes, inputs: tuple[Path, ...]) -> None:
    """Before the work, so that a slip in a name costs nothing."""
    targets = [
        check_writable(path, inputs)
        for path in (wishes.output, wishes.save, wishes.plot, wishes.report)
        if path is not None
    ]
    if len(set(targets)) < len(targets):
        raise sw.SlopewiseError("Two results would be written to the same file. Give each its own name.")
    if wishes.output:
        format_of(wishes.output, "a table")
    if wishes.report:
        check_report(wishes.report)
    if wishes.plot_kind and (not wishes.plot or wishes.animates):
        raise sw.SlopewiseError(
            "--plot-kind applies only with --plot and a .png, .svg or .pdf file, as in --plot picture.png."
        )
    if wishes.plot and not wishes.animates:
        format_of(wishes.plot, "a plot")


def _fit_each(
    formula: str,
    source: "sw.Source",
    options: dict[str, Any],
    by: list[str],
    wishes: Wishes,
    splitting: Splitting,
) -> None:
    """Each group, or each window."""
    given, window = asdict(wishes) | asdict(splitting), wishes.window
    for_one = ("test", "folds", "groups", "save", "plot", "report", *["order"] * (window is None))
    if single := [f"--{name}" for name in for_one if given[name] is not None]:
        flag, each = ("--by", "group") if window is None else ("--window", "window")
        raise sw.SlopewiseError(
            f"{flag} makes many fits, and {listed(single)} can take only one. "
            f"Use --output, or fit one {each}."
        )
    if window is None:
        fits = sw.fit_groups(formula, source, by, **options)
    else:
        length = None if window == "expanding" else whole(window)
        fits = sw.fit_windows(formula, source, length, splitting.order, by or None, **options)
    if wishes.output:
        sw.write(fits.table(), wishes.output)
    print(fits.table().write_json() if wishes.json else fits)
