"""One verdict on how far to trust a fit, and the cautions behind it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from slopewise.model.model import Model
from slopewise.model.scoring import Score
from slopewise.model.verdict import Check
from slopewise.present.text.quality import CHANCE, on_dropped_variables, overall_p, share_of_variation
from slopewise.present.text.verdicts import titled, why_unchecked
from slopewise.support.notes import on_dropped_rows
from slopewise.support.phrases import counted, listed

LITTLE, NOTHING = 0.1, 0.005  # shares explained
OVERFITTED, FEW_ROWS_LEFT = 0.2, 10


class Trust(NamedTuple):
    level: Literal["sound", "careful", "poor"]
    headline: str
    reason: str


def trust_in(model: Model, checks: Mapping[str, Check], scores: Mapping[str, Score]) -> Trust:
    if reason := _why_poor(model, scores):
        return Trust("poor", "Do not rely on this fit.", reason)
    if (p := overall_p(model)) is not None and p >= CHANCE:
        beyond = ", beyond the absorbed effects" * bool(model.effects)
        reason = (
            f"Its predictors explain no more than chance would{beyond}, so do not rely on them to predict."
        )
        return Trust("poor", "This fit finds no clear effect.", reason)
    if doubts := _doubts(model, checks, scores):
        text = "; ".join(doubts)
        return Trust("careful", "Use this fit with care.", f"{text[0].upper()}{text[1:]}.")
    passed = sum(check.verdict == "passed" for check in checks.values())
    reason = f"It explains more than chance would, and {counted(passed, 'check')} found no fault."
    return Trust("sound", "This fit looks sound, within the range of its data.", reason)


def _explained(model: Model) -> float | None:
    return share_of_variation(model) if "r2" in model.statistics else model.statistics.get("pseudo_r2")


def _why_poor(model: Model, scores: Mapping[str, Score]) -> str:
    explained, p = _explained(model), overall_p(model)
    if not model.converged:
        return "It stopped short of the best line."
    if model.statistics.get("df_resid") == 0:
        return "It has as many terms as rows, so it would fit anything."
    if model.moments.low[-1] == model.moments.high[-1]:
        return "The response never varies, so there is nothing to explain."
    if not (model.predictor.coefficients.high[1:].any() or model.effects or model.design.formula.offset):
        return "No predictor plays a part, so it predicts the same for every row."
    if any(_is_useless(score) for score in scores.values()):
        return "On rows that it had not seen, it does no better than guessing."
    if explained is None or model.first_stage_f:  # instruments are for a slope, and not for a close fit
        return ""
    if p is None and explained < NOTHING:
        return "It explains next to nothing."
    if explained < 0 and not model.design.formula.intercept:
        return "It has no intercept, and predicts worse than the response's mean would."
    return ""


def _is_useless(score: Score) -> bool:
    return (score.r2 is not None and score.r2 <= 0) or (score.auc is not None and score.auc <= 0.5)


def _doubts(model: Model, checks: Mapping[str, Check], scores: Mapping[str, Score]) -> list[str]:
    explained, r2 = _explained(model), share_of_variation(model)
    doubts = []
    if failed := [title.lower() for title, check in titled(checks) if not check.ok]:
        doubts.append(f"the checks found {listed(failed)}")
    if explained is not None and explained < LITTLE and not model.first_stage_f:
        doubts.append("it explains little, so it says little of any one row")
    if r2 is not None and any(each.r2 is not None and each.r2 < r2 - OVERFITTED for each in scores.values()):
        doubts.append("it does much worse on rows that it had not seen")
    if (model.statistics.get("df_resid") or FEW_ROWS_LEFT) < FEW_ROWS_LEFT:
        doubts.append("it rests on very few rows")
    serious = [note for note in model.notes if note.serious]
    if lost := on_dropped_rows(serious):
        doubts.append("many rows were left out")
    if len(serious) > len(lost):
        doubts.append("a caution below changes how it must be read")
    if not checks:
        doubts.append("no checks were run")
    elif not _has_checked_errors(checks):
        doubts.append("its errors were not checked")
    if not doubts and overall_p(model) is None:
        doubts.append("it could not be tested against chance")
    return doubts


def _has_checked_errors(checks: Mapping[str, Check]) -> bool:
    return any(each.basis != "not checked" for name, each in checks.items() if name != "collinearity")


def cautions(model: Model, checks: Mapping[str, Check]) -> list[str]:
    """Beside the failed checks."""
    lost = on_dropped_rows(model.notes)
    unchecked = "No check looked at the errors, so a bend or an outlier would have gone unnoticed."
    unchecked = unchecked if checks else f"No checks were run, since {why_unchecked(model)}."
    return [
        *[note.message for note in model.notes if note.serious or note in lost],
        *on_dropped_variables(model),
        *([] if _has_checked_errors(checks) else [unchecked]),
    ]
