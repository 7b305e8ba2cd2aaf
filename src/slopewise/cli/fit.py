"""`slopewise fit`."""

import json
import os
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cyclopts import Group, Parameter

from slopewise.cli.arguments import Modelling, Positional, Reading, Words
from slopewise.cli.suggestion import default_formula
from slopewise.cli.words import columns_in, files_and_formulas, strays_in
from slopewise.fitting import groups, validation
from slopewise.fitting.pipeline import fit_model, request_for
from slopewise.model.scoring import Score, score
from slopewise.options import read_options, share
from slopewise.present.export import tables
from slopewise.present.text.scatter import text_plot
from slopewise.present.text.screens import groups_text
from slopewise.result import Fit
from slopewise.support.errors import SlopewiseError
from slopewise.support.output import check_writable
from slopewise.support.phrases import as_flags, listed
from slopewise.table.base import Table


@Parameter(name="*", group=Group("Results", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What to judge and what to write.

    Parameters
    ----------
    test
        Score on a file, or on a held-out share such as 0.2.
    folds
        Cross-validate with this many folds.
    by
        Fit each group of these columns separately.
    output
        Save the table as .csv, .tsv or .parquet.
    save
        Save the model, for predict, explain, show and export.
    plot
        Save a plot as .png, .svg or .pdf, or the learning as .gif.
    plot_kind
        fit, distances, diagnostics, coefficients, loss, path, penalty or roc.
    report
        Save a report as one HTML file.
    json
        Print the results as JSON.
    """

    test: str | None = None
    folds: int | None = None
    by: Words = None
    output: str | None = None
    save: str | None = None
    plot: str | None = None
    plot_kind: str | None = None
    report: str | None = None
    json: bool = False

    @property
    def animates(self) -> bool:
        return self.plot is not None and self.plot.lower().endswith(".gif")


def fit(
    *file_and_formula: Positional,
    wishes: Wishes = Wishes(),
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
        raise SlopewiseError(
            'fit takes one formula, in quotes, as in "y ~ x + z". To weigh several, use slopewise compare.'
        )
    table = reading.open(files)
    options, by = modelling.options(table), columns_in(wishes.by, table)
    formula = (
        formulas[0]
        if formulas
        else default_formula(
            table, files, [*by, *options["cluster"], *options["absorb"], *filter(None, [options["weights"]])]
        )
    )
    test_share = _as_share(wishes.test)
    test = reading.open_beside(wishes.test, table) if wishes.test and test_share is None else None
    inputs = table.paths + (test.paths if test else ())
    _check_targets(wishes, inputs)
    if by:
        _fit_groups(formula, table, options, by, wishes)
        return
    result = replace(_fit_and_judge(formula, table, options, wishes, test_share, test), _inputs=inputs)
    # Pictures go first: they are what can still be refused, and then nothing has been written.
    if wishes.plot:
        result.animate(wishes.plot) if wishes.animates else result.plot(
            wishes.plot_kind or "fit", path=wishes.plot
        )
    if wishes.report:
        result.report(wishes.report)
    if wishes.output:
        tables.write_table([result.table()], wishes.output, inputs)
    if wishes.save:
        result.save(wishes.save)
    show_fit(result, wishes.json)


def show_fit(result: Fit, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False))
        return
    picture = ""
    if sys.stdout.isatty():
        size = shutil.get_terminal_size()
        height = min(14, max(6, size.lines - str(result).count("\n") - 8))
        picture = text_plot(
            result._model, max(20, min(66, size.columns - 14)), height, "NO_COLOR" not in os.environ
        )
    print(result._text(picture))


def _as_share(test: str | None) -> float | None:
    if test is None or os.path.exists(test):
        return None
    try:
        value = float(test.removesuffix("%")) / (100 if test.endswith("%") else 1)
    except ValueError:
        return None
    return float(share("--test", value))


def _check_targets(wishes: Wishes, inputs: tuple[Path, ...]) -> None:
    """Before the work, so that a slip in a name costs nothing."""
    targets = [
        check_writable(path, inputs)
        for path in (wishes.output, wishes.save, wishes.plot, wishes.report)
        if path
    ]
    if len(set(targets)) < len(targets):
        raise SlopewiseError("Two results would be written to the same file. Give each its own name.")
    if wishes.output:
        tables.check_format(wishes.output)
    if wishes.plot_kind and (not wishes.plot or wishes.animates):
        raise SlopewiseError("--plot-kind applies only with --plot and a .png, .svg or .pdf file.")
    if wishes.plot and not wishes.animates:
        from slopewise.present.plots.canvas import check_format

        check_format(wishes.plot)


def _fit_and_judge(
    formula: str,
    table: Table,
    options: dict[str, Any],
    wishes: Wishes,
    test_share: float | None,
    test: Table | None,
) -> Fit:
    is_split = test_share is not None or wishes.folds is not None
    seed = read_options({"seed": options["seed"]}).seed
    request = request_for(formula, table, read_options(options | {"seed": None} if is_split else options))
    if is_split:  # the one seed serves the split and, if it has a use for one, the solver
        request = replace(request, options=replace(request.options, seed=seed))
    scores: dict[str, Score] = {}
    if test_share is None:
        model = fit_model(request, table)
    else:
        model, scores["test"] = validation.fit_and_test(request, table, test_share, seed)
    if test is not None:
        scores["test"] = score(model, test)
    if wishes.folds is not None:
        for_prediction = read_options(options | dict.fromkeys(("seed", *validation.ONLY_FOR_INFERENCE)))
        scores["cv"] = validation.cross_validate(
            replace(request_for(formula, table, for_prediction), formula=request.formula),
            table,
            wishes.folds,
            seed,
        )
    flags = {"test": wishes.test, "folds": wishes.folds, "seed": seed if is_split and seed else None}
    return Fit(
        model,
        table.paths,
        (*table.arguments, *as_flags({name: value for name, value in flags.items() if value})),
        scores,
    )


def _fit_groups(formula: str, table: Table, options: dict[str, Any], by: list[str], wishes: Wishes) -> None:
    if single := [
        f"--{name}"
        for name in ("test", "folds", "save", "plot", "report")
        if getattr(wishes, name) is not None
    ]:
        raise SlopewiseError(
            f"--by makes many fits, and {listed(single)} can take only one. Use --output, or fit one group."
        )
    results, notes = groups.fit_by(formula, table, read_options(options), tuple(by))
    if wishes.output:
        tables.write_table([results], wishes.output, table.paths)
    print(results.write_json() if wishes.json else groups_text(results, [note.message for note in notes]))
