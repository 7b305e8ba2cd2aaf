"""One self-contained HTML file that gives the answer first and the evidence after."""

import base64
import shlex
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jinja2

from slopewise.checks.registry import CHECKS
from slopewise.families.protocol import Likelihood
from slopewise.model.estimates import Estimates
from slopewise.model.model import Model, TrainingData
from slopewise.model.scoring import Score
from slopewise.model.verdict import Check
from slopewise.present.plots.fonts import on_lacking
from slopewise.present.plots.gallery import PLOTS, suitable
from slopewise.present.plots.subject import Subject
from slopewise.present.report import pictures
from slopewise.present.report.drivers import MOST_BARS, Bar, drivers_of
from slopewise.present.report.meaning import meanings, on_effects
from slopewise.present.report.what_if import form_for
from slopewise.present.text.account import account_of
from slopewise.present.text.answers import anova_grid
from slopewise.present.text.grid import Grid
from slopewise.present.text.naming import original
from slopewise.present.text.screens import MOST_TERMS
from slopewise.present.text.trust import cautions, trust_in
from slopewise.present.text.verdicts import titled
from slopewise.questions.anova import anova
from slopewise.questions.inflation import vif
from slopewise.questions.likelihood import tests_terms_by_likelihood
from slopewise.support.errors import FontWarning
from slopewise.support.phrases import as_flags, figure, listed, printable

MOST_REPORTED_TERMS, MOST_TESTED_TERMS, MOST_TESTED_COLUMNS, MOST_REFITTING = 300, 40, 600, 2e7
SHOWN_BY = {"overdispersion": "fit"}  # the checks whose picture goes by another name

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("slopewise.present.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["printable"] = printable


class Anova(NamedTuple):
    of: str
    guide: str
    table: Grid | None = None


def report_html(
    model: Model,
    training: TrainingData | None,
    estimates: Estimates,
    checks: Mapping[str, Check],
    scores: Mapping[str, Score],
    arguments: Sequence[str],
) -> str:
    subject, undone = Subject(model, training, lambda: checks), original(model)
    drivers = drivers_of(subject)
    of_effects = pictures.of_effects(subject, drivers.curves)
    of_the_fit, of_residuals = pictures.of_the_fit(subject), pictures.of_residuals(subject, checks)
    inflation = _inflation(model, checks)
    figures = [*of_the_fit, *of_residuals, *["collinearity"] * bool(inflation)]
    images = [*of_effects, *of_the_fit.values(), *of_residuals.values()]
    if lacking := frozenset[str]().union(*[each.lacking for each in images]):
        warnings.warn(on_lacking(lacking), FontWarning, stacklevel=3)
    captions, sentences = meanings(model, estimates, drivers.curves)
    return _TEMPLATES.get_template("report.html").render(
        response=f"the {undone.predicted}" if "quantile" in model.statistics else undone.name,
        predicted=undone.predicted,
        trust=trust_in(model, checks, scores),
        fit=account_of(model, estimates, checks, scores, MOST_REPORTED_TERMS),
        drivers=drivers,
        on_effects=on_effects(model, drivers.curves, training is not None),
        effects=list(zip([each.variable.name for each in drivers.curves], of_effects, captions, strict=True)),
        meanings=sentences,
        cautions=cautions(model, checks),
        is_instrumented=bool(model.first_stage_f),
        form=form_for(model, training),
        checks=[(name, *pair) for name, pair in zip(checks, titled(checks), strict=True)],
        unchecked=listed([each.title.lower() for name, each in CHECKS.items() if name not in checks]),
        of_the_fit=of_the_fit,
        of_residuals=of_residuals,
        inflation=inflation,
        figures={name: number for number, name in enumerate(figures, 1)},
        pointers={name: shown for name in checks if (shown := SHOWN_BY.get(name, name)) in figures},
        lacks_rows=training is None,
        anova=_anova(model, training),
        on_fonts=on_lacking(lacking) if lacking else "",
        command=_command(model, arguments),
    )


def notebook_html(
    model: Model, estimates: Estimates, checks: Mapping[str, Check], scores: Mapping[str, Score]
) -> str:
    subject, shown = Subject(model, model.training, lambda: checks), []
    if "fit" in suitable(subject):
        png = PLOTS["fit"].draw(subject).png(dpi=120)
        shown.append({"caption": PLOTS["fit"].caption, "png": base64.b64encode(png).decode()})
    return _TEMPLATES.get_template("notebook.html").render(
        fit=account_of(model, estimates, checks, scores, MOST_TERMS),
        trust=trust_in(model, checks, scores),
        pictures=shown,
    )


def _inflation(model: Model, checks: Mapping[str, Check]) -> list[Bar]:
    if "collinearity" not in checks or checks["collinearity"].ok:
        return []
    known = [(factor, term) for term, factor in vif(model).items() if factor]
    worst = sorted(known, reverse=True)[:MOST_BARS]
    return [Bar(term, factor / worst[0][0], figure(factor, 3)) for factor, term in worst]


def _anova(model: Model, training: TrainingData | None) -> Anova:
    """A likelihood ratio takes a refit for each term, so it is for small data alone."""
    of = "deviance" if isinstance(model.family, Likelihood) else "variance"
    terms, width = len(model.design.formula.terms), model.design.width
    if model.covariance is None:
        return Anova(of, "There is none, since this fit has no standard errors.")
    if not terms:
        return Anova(of, "There is none, since this fit has no terms to test.")
    if terms > MOST_TESTED_TERMS or width > MOST_TESTED_COLUMNS:
        return Anova(of, "It is left out for so many terms. To have it, ask the fit for anova.")
    refits = training is not None and model.moments.count * width**2 * terms <= MOST_REFITTING
    table = anova(model, 2, training, refits)
    test = "likelihood ratio" if refits and tests_terms_by_likelihood(model) else "Wald's test"
    how = "" if model.is_least_squares else f", by {test}"
    guide = (
        f"Each term as a whole, added after the others{how}. A small p means that it adds more than chance."
    )
    return Anova(of, guide, anova_grid(model, table))


def _command(model: Model, arguments: Sequence[str]) -> str:
    """`arguments` name the files and any flags beyond the model's own options."""
    formula = model.formula if len(model.formula) < 20_000 else model.formula[:200] + " …"
    if not arguments:
        options = "".join(f", {name}={value!r}" for name, value in model.options.given.items())
        return f"slopewise.fit({formula!r}, data{options})"
    files = [each for each in arguments if not each.startswith("--")]
    return shlex.join(
        ["slopewise", "fit", *files, formula, *as_flags(model.options.given), *arguments[len(files) :]]
    )
