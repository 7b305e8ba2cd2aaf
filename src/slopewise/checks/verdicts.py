"""Run the checks that make sense for a model, in the order in which faults explain one another."""

from contextlib import nullcontext
from dataclasses import replace

from slopewise.checks.protocol import ModelCheck, ResidualCheck, not_checked
from slopewise.checks.registry import CHECKS, SPECIAL_CHECKS
from slopewise.checks.residuals import FEWEST_DEGREES_OF_FREEDOM, Remainder, Residuals
from slopewise.model.model import Model
from slopewise.model.verdict import Check

ON_A_SAMPLE = " (Judged on a sample of "


def run_checks(model: Model) -> dict[str, Check]:
    if model.checks is not None:
        return dict(model.checks)
    if model.predictor.whitener is None or not model.converged:
        return {}
    with model.training.observations.between_passes() if model.training else nullcontext():
        checks = {name: each.run(model) for name, each in CHECKS.items() if isinstance(each, ModelCheck)}
        if model.is_least_squares and model.training is not None:
            checks |= _of_residuals(Residuals(model, model.training))
        special = {name: check for name, each in SPECIAL_CHECKS.items() if (check := each.run(model))}
    return {name: checks[name] for name in CHECKS if name in checks} | special


def _of_residuals(residuals: Residuals) -> dict[str, Check]:
    wanted = {name: each for name, each in CHECKS.items() if isinstance(each, ResidualCheck)}
    influence = residuals.influence
    if min(influence.df_resid, residuals.rows.count - 2) < FEWEST_DEGREES_OF_FREEDOM:
        return dict.fromkeys(wanted, not_checked("There are too few rows to check this."))
    if influence.rss**0.5 <= influence.rounding:
        return dict.fromkeys(wanted, not_checked("The fit is exact, so there are no errors to check."))
    checks, remainder = {}, Remainder.of(residuals)
    for each in sorted(wanted.values(), key=lambda each: not each.explains_others):
        finding = each.run(residuals, remainder)
        check, remainder = finding.check, finding.remainder or remainder
        if finding.is_of_sample and not residuals.is_whole and check.basis == "tested":
            check = replace(check, message=check.message + f"{ON_A_SAMPLE}{residuals.rows.count:,} rows.)")
        checks[each.name] = check
    return checks
