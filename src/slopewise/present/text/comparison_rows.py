"""The rows of a comparison: each model's terms, how it was fitted, and its measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from slopewise.fitting.sandwich import default_lags
from slopewise.formula.tree import columns_in, term_label
from slopewise.model.estimates import estimates
from slopewise.model.model import Model
from slopewise.present.export.results import by_term
from slopewise.present.export.workbook import Styled
from slopewise.present.text.naming import linear_name
from slopewise.solvers.registry import SOLVERS
from slopewise.support.advice import Advice
from slopewise.support.errors import SlopewiseError
from slopewise.support.phrases import counted, did_you_mean, figure, listed, quoted

STARS = (0.05, 0.01, 0.001)
_OWN_ERRORS = {"quantile": "Powell's sandwich", "huber": "Huber's"}


class Cell(NamedTuple):
    text: str = ""
    number: Styled | None = None  # for a spreadsheet


Row: TypeAlias = tuple[str, list[Cell]]


@dataclass(frozen=True, slots=True)
class Style:
    keep: Sequence[str] | None = None
    digits: int | None = None
    stars: bool = False

    def cell(self, value: float | None, before: str = "", after: str = "", significant: int = 4) -> Cell:
        """A value that `digits` would round to zero keeps two figures of its own."""
        if value is None:
            return Cell()
        text = figure(value, significant) if self.digits is None else f"{value + 0.0:.{self.digits}f}"
        text = figure(value, 2) if value and not float(text) else text
        mantissa, _, exponent = text.partition("e")
        places = len(mantissa.partition(".")[2])
        shown = (
            f'"{before}"' * bool(before) + "0" + "." * bool(places) + "0" * places + "E+00" * bool(exponent)
        )
        return Cell(before + text + after, Styled(value, shown + f'"{after}"' * bool(after)))


def term_rows(models: Sequence[Model], terms: Sequence[str], style: Style) -> list[Row]:
    def cells(model: Model) -> dict[str, tuple[Cell, Cell]]:
        found = estimates(model)
        coef, se, p = (by_term(model, each) for each in (found.coef, found.se, found.p))
        return {
            term: (
                Cell("aliased") if coef[term] is None else style.cell(coef[term], after=stars(p[term])),
                style.cell(se[term], "(", ")"),
            )
            for term in terms
            if term in coef
        }

    def stars(p: float | None) -> str:
        return "*" * sum(p < level for level in STARS) if style.stars and p is not None else ""

    columns = list(map(cells, models))
    return [
        (title, [column[term][line] if term in column else Cell() for column in columns])
        for term in terms
        for line, title in enumerate([term, ""])
    ]


def terms_to_show(models: Sequence[Model], keep: Sequence[str] | None) -> list[str]:
    """In the order asked. A name is one coefficient's, or else stands for all that use it."""
    terms = dict.fromkeys(term for model in models for term in model.terms)
    if keep is None:
        return list(terms)
    using: dict[str, list[str]] = {}
    for model in models:
        for term, span in model.design.term_columns.items():
            for name in {term_label(term), *[each.typed for each in columns_in(*term)]}:
                using.setdefault(name, []).extend(model.design.names[span.start : span.stop])
    using |= {term: [term] for term in terms}
    for name in keep:
        if name not in using:
            raise SlopewiseError(
                Advice("keep"),
                f" names {quoted(name)}, which is in none of the models.{did_you_mean(name, using)}",
            )
    return list(dict.fromkeys(term for name in keep for term in using[name]))


def errors_of(model: Model) -> str:
    options = model.options
    if model.covariance is None:
        return "none"
    if options.cluster:
        return f"clustered by {listed(options.cluster)}"
    if options.cov == "hac":
        count = model.moments.count
        lags = default_lags(count) if options.lags is None else options.lags
        return f"HAC, {counted(lags, 'lag')}"
    return (
        _OWN_ERRORS.get(model.kind, "classical")
        if options.cov == "classical"
        else f"robust ({options.cov.upper()})"
    )


def method_of(model: Model) -> str:
    title, penalty = SOLVERS[model.kind].title, str(model.options.penalty or "").replace("_", " ")
    return title if not penalty else penalty if model.options.family == "gaussian" else f"{title} ({penalty})"


def method_rows(models: Sequence[Model], style: Style) -> list[Row]:
    """What a reader must know to set one column against another."""
    formulas = [model.design.formula for model in models]
    absorbed = dict.fromkeys(effect.name for model in models for effect in model.effects)
    words: Mapping[str, Sequence[str]] = {
        "response": list(map(linear_name, models)),
        "method": list(map(method_of, models)),
        "alpha": [figure(model.statistics.get("alpha")) if model.options.penalty else "" for model in models],
        "constraint": ["positive slopes" * model.options.positive for model in models],
        "weights": [model.design.weights or "" for model in models],
        "rows where": [model.options.where or "" for model in models],
        "rows excluded": [
            f"{count:,}" * bool(count) for count in (len({*each.options.exclude}) for each in models)
        ],
        "instrumented": [", ".join(map(term_label, each.instrumented)) for each in formulas],
        "instruments": [", ".join(map(term_label, each.instruments)) for each in formulas],
        "standard errors": list(map(errors_of, models)),
        "absorbed effects": ["none" * (not absorbed)] * len(models),
        **{
            f"{name} absorbed": ["yes" if name in model.options.absorb else "no" for model in models]
            for name in absorbed
        },
    }
    counts = [model.moments.count for model in models]
    return [
        *[(title, [Cell(each) for each in texts]) for title, texts in words.items()],
        ("rows (n)", [Cell(f"{count:,}", Styled(count, "#,##0")) for count in counts]),
        *[
            (f"first-stage F of {term}", [style.cell(model.first_stage_f.get(term)) for model in models])
            for term in dict.fromkeys(term for model in models for term in model.first_stage_f)
        ],
    ]
