"""How well a fit does, in sentences."""

import math

import numpy as np

from slopewise.formula.tree import Column, columns_in, label, term_label
from slopewise.model.augmentation import logarithm_of_response
from slopewise.model.model import Model
from slopewise.model.quality import total_squares
from slopewise.model.scoring import Score
from slopewise.present.text.naming import original, percentile
from slopewise.questions.combinations import tests_of_dropping
from slopewise.support.phrases import counted, figure, listed, named

CHANCE, MOST_TESTED = 0.05, 500


def p_value(p: float | None) -> str:
    return "<0.0001" if p is not None and p < 1e-4 else figure(p, 2)


def percent(share: float) -> str:
    """Never rounded up to a perfect score."""
    if 0.995 <= share < 1:
        return "over 99.9%" if share >= 0.9995 else f"{100 * share:.1f}%"
    return f"{100 * share:z.0f}%"


def quality(model: Model) -> list[str]:
    numbers, sentences = model.statistics, [_share_explained(model)]
    if (within := numbers.get("within_r2")) is not None:
        sentences.append(
            f"Of what the absorbed effects leave, it explains {percent(within)} (within R² {figure(within)})."
        )
    if (p := overall_p(model)) is not None and p >= CHANCE:
        sentences.append(f"Chance alone could explain what the predictors add (p {p_value(p)}).")
    if model.first_stage_f:
        instruments = listed([term_label(term) for term in model.design.formula.instruments])
        strengths = listed(
            [f"{term} (first-stage F {figure(f, 3)})" for term, f in model.first_stage_f.items()]
        )
        sentences.append(f"It instruments {strengths} by {instruments}.")
    # Corrected for the terms fitted, as sigma is, so that an unfinished line cannot look the better.
    count = model.moments.count
    unbiased = (count / (numbers.get("df_resid") or count)) ** 0.5
    if typical := (numbers.get("rmse") or 0.0) * unbiased or numbers.get("scale"):
        # Both are for a weight of 1, which may be nothing like any row's.
        miss = _miss(model, typical * math.sqrt(count / model.moments.weight))
        weighted = ", counting rows by their weights" * bool(model.design.weights)
        sentences.append(f"Its predictions typically miss {miss}{weighted}.")
    return [*sentences, *_telling_apart(model)]


def share_of_variation(model: Model) -> float | None:
    """About the response's mean. That is R², except in a fit through the origin."""
    r2 = model.statistics.get("r2")
    if r2 is None or model.design.formula.intercept or model.effects:
        return r2
    if not (total := total_squares(model.moments, centred=True)) > 0:
        return r2
    share = 1 - (model.statistics["mse"] or 0.0) * model.moments.count / total
    return r2 if abs(share - r2) < 1e-9 else share


def variation_shared(model: Model) -> str:
    """What `importance` divides up."""
    what = f"the variation in {model.design.response_name}"
    if model.effects:
        return f"{what} that the absorbed effects leave"
    return what if share_of_variation(model) == model.statistics.get("r2") else f"{what} about zero"


def _share_explained(model: Model) -> str:
    numbers, response = model.statistics, model.design.response_name
    rows = counted(model.moments.count, "row")
    if (share := share_of_variation(model)) is not None:
        what = (
            f"explains {percent(share)} of the variation in {response}"
            if share >= 0
            else f"predicts {response} worse than its mean does"
        )
        if (r2 := numbers["r2"]) != share:
            return (
                f"The fit {what} ({rows}). With no intercept, its R² of {figure(r2)} is measured from zero."
            )
        return f"The fit {what} (R² {figure(r2)}, {rows})."
    if (pseudo := numbers.get("pseudo_r2")) is not None and not model.family.takes_labels:
        return f"The fit explains {percent(pseudo)} of the deviance of {response} ({rows})."
    if pseudo is not None:
        return (
            f"The fit removes {percent(pseudo)} of the uncertainty about {response} (McFadden's R², {rows})."
        )
    if (share := numbers.get("quantile")) is not None:
        return (
            f"The fit is the {percentile(model)} of {original(model).name}: about {100 * share:g}% of the "
            f"{rows} lie below it."
        )
    return f"Fitted on {rows}."


def overall_p(model: Model) -> float | None:
    """That all the slopes are zero. Where the fit has no test of its own, it is Wald's."""
    numbers, slopes = model.statistics, model.predictor.kept[model.predictor.kept > 0]
    if "f_p" in numbers or "chi2_p" in numbers:
        return numbers.get("f_p", numbers.get("chi2_p"))
    if model.covariance is None or not model.design.formula.intercept or not 0 < len(slopes) <= MOST_TESTED:
        return None
    return tests_of_dropping(model, [range(1, model.design.width - 1)])[0].p


def _miss(model: Model, size: float) -> str:
    """An error in a logarithm is a share of the original."""
    logarithm, response = logarithm_of_response(model), model.design.formula.response
    if logarithm is None:
        return f"{'' if isinstance(response, Column) else label(response) + ' '}by about {figure(size, 3)}"
    undone = original(model)
    factor = float(undone.of(np.array(size))) + (not logarithm.multiplies)
    of = "" if logarithm.multiplies else f"1 + {undone.name} "
    if factor >= 1.5:
        return f"{of}by a factor of about {figure(factor, 2)}"
    return f"{of}by about {figure(100 * (factor - 1), 1 + (factor >= 1.095))}%"


def _telling_apart(model: Model) -> list[str]:
    numbers = model.statistics
    if (auc := numbers.get("auc")) is None:
        return []
    ranked, unit = int(numbers["ranked_rows"] or 0), "trial" if model.options.trials else "row"
    sampled = f" Both are from a sample of {ranked:,} rows." * (model.moments.count > ranked > 999)
    return [
        f"It ranks a {unit} with the event above one without {percent(auc)} of the time "
        f"(AUC {figure(auc, 3)}; guessing gives 0.5).",
        f"Its likelier outcome is right for {percent(numbers['accuracy'] or 0.0)} of the {unit}s (accuracy), "
        f"against {percent(numbers['baseline_accuracy'] or 0.0)} for always naming the commoner.{sampled}",
    ]


def score_sentence(model: Model, name: str, score: Score) -> str:
    title = "On the test rows" if name == "test" else f"In {len(score.folds)}-fold cross-validation"
    if score.rmse and logarithm_of_response(model):
        miss = _miss(model, score.rmse)
        return f"{title}, it typically misses {miss}. Of {model.design.response_name}: {score}."
    return f"{title}: {score}."


def dropped_variables(model: Model) -> list[str]:
    """Those that a penalty or a constraint left with no effect at all."""
    design, is_used = model.design, model.predictor.coefficients.high != 0
    if not (model.options.penalty or model.options.positive) or is_used[1:].all():
        return []
    if design.bare_columns is not None and not design.filling.flags:  # there may be a million
        return [
            name for name, used in zip(design.bare_columns, is_used[1:].tolist(), strict=True) if not used
        ]
    terms = [term for term, at in design.term_columns.items() if is_used[at.start : at.stop].any()]
    factors = [*[factor for term in terms for factor in term], *filter(None, [design.formula.offset])]
    used = {design.filling.flags.get(each.name, each.name) for each in columns_in(*factors)}
    return [each.typed for each in design.variables if each.name not in used]


def on_dropped_variables(model: Model) -> list[str]:
    if not (dropped := dropped_variables(model)):
        return []
    cause = "penalty" if model.options.penalty else "constraint"
    they = "they play" if dropped[1:] else "it plays"
    names = (
        named(dropped) if len(dropped) <= 8 else f"{len(dropped):,} variables, such as {named(dropped[:3])}"
    )
    return [f"The {cause} dropped {names}: {they} no part in the predictions."]
