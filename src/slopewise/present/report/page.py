"""One self-contained HTML file that gives the answer first and the evidence after."""

import base64
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

import jinja2

from slopewise.model.estimates import Estimates
from slopewise.model.model import Model, TrainingData
from slopewise.model.scoring import Score
from slopewise.model.verdict import Check
from slopewise.present.plots.canvas import Subject
from slopewise.present.plots.gallery import PLOTS, suitable
from slopewise.present.report.meaning import meanings
from slopewise.present.report.what_if import form_for
from slopewise.present.text.naming import predicted_name
from slopewise.present.text.screens import MOST_TERMS
from slopewise.present.text.terms import told
from slopewise.present.text.verdicts import titled
from slopewise.support.phrases import as_flags, printable

MOST_REPORTED_TERMS = 300
IN_REPORT = ("fit", "coefficients", "roc", "penalty", "loss", "diagnostics")

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("slopewise.present.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["printable"] = printable


def report_html(
    model: Model,
    training: TrainingData | None,
    estimates: Estimates,
    checks: Mapping[str, Check],
    scores: Mapping[str, Score],
    arguments: Sequence[str],
) -> str:
    subject = Subject(model, training)
    account = told(model, estimates, checks, scores, MOST_REPORTED_TERMS)
    return _TEMPLATES.get_template("report.html").render(
        response=model.design.response_name,
        predicted=predicted_name(model),
        formula=model.formula[:300],
        # The template cuts each alarm short, which only plain text allows.
        fit=replace(account, alarms=[(title, str(message)) for title, message in account.alarms]),
        meanings=meanings(model, estimates),
        holds_others_fixed=len(model.design.variables) + len(model.effects) > 1,
        cautions=[note.message for note in model.notes if note.serious],
        checks=titled(checks),
        pictures=[_picture(subject, kind) for kind in IN_REPORT if kind in suitable(subject)],
        form=form_for(model, training.sample.batch() if training else None),
        command=_command(model, arguments),
    )


def notebook_html(
    model: Model, estimates: Estimates, checks: Mapping[str, Check], scores: Mapping[str, Score]
) -> str:
    subject = Subject(model, model.training)
    pictures = [_picture(subject, "fit")] if "fit" in suitable(subject) else []
    return _TEMPLATES.get_template("notebook.html").render(
        fit=told(model, estimates, checks, scores, MOST_TERMS), pictures=pictures
    )


def _picture(subject: Subject, kind: str) -> dict[str, str]:
    png = PLOTS[kind].draw(subject).png(dpi=120)
    return {"caption": PLOTS[kind].caption, "png": base64.b64encode(png).decode()}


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
