"""The checks' verdicts in words."""

from collections.abc import Mapping

from slopewise.checks.registry import CHECKS, SPECIAL_CHECKS
from slopewise.checks.verdicts import ON_A_SAMPLE
from slopewise.model.model import Model
from slopewise.model.verdict import Check
from slopewise.support.advice import Advice, Message
from slopewise.support.phrases import listed, wrapped

PLOT_OF = {
    **dict.fromkeys(("curvature", "unequal_spread", "outliers", "non_normal"), "diagnostics"),
    "calibration": "calibration",
}


def titled(checks: Mapping[str, Check]) -> list[tuple[str, Check]]:
    titles = {each.name: each.title for group in (CHECKS, SPECIAL_CHECKS) for each in group.values()}
    return [(titles.get(name, name), check) for name, check in checks.items()]


def on_calibration(checks: Mapping[str, Check]) -> list[str]:
    """A failure speaks for itself, among the alarms."""
    check = checks.get("calibration")
    return [f"It is well calibrated. {check.message}"] if check and check.verdict == "passed" else []


def why_unchecked(model: Model) -> str:
    if not model.converged:
        return "the fit stopped short of the best line"
    if model.options.penalty or model.options.positive:
        return "they do not apply under a " + ("penalty" if model.options.penalty else "constraint")
    return "they do not apply to this fit"


def last_word(model: Model, checks: Mapping[str, Check]) -> str:
    if not checks:
        return f"Checks: none were run, since {why_unchecked(model)}."
    failed = [name for name, check in checks.items() if not check.ok]
    if not failed:
        return _all_clear(checks)
    kind = next((PLOT_OF[name] for name in failed if name in PLOT_OF), None)
    how = Advice("plot_kind", kind, in_python=f"plot({kind!r})")
    return Message("For a picture, use ", how, ".") if kind else ""


def _all_clear(checks: Mapping[str, Check]) -> str:
    """One line for checks that raised no alarm. It counts as passed only what was looked for."""
    passed, allowed, unchecked = (
        [title.lower() for title, check in titled(checks) if check.verdict == verdict]
        for verdict in ("passed", "allowed for", "not checked")
    )
    sampled = " (some on a sample of the rows)" * any(ON_A_SAMPLE in each.message for each in checks.values())
    if len(passed) == len(CHECKS):
        return f"Checks: all {len(passed)} passed{sampled}."
    parts = [f"{len(passed)} passed{sampled}" if passed[1:] else f"no sign of {passed[0]}"] if passed else []
    parts += [f"{listed(allowed)} allowed for"] if allowed else []
    if len(passed) + len(allowed) > 1:
        unchecked += [each.title.lower() for name, each in CHECKS.items() if name not in checks]
        parts += [f"{listed(unchecked)} not checked"] if unchecked else []
        return wrapped(f"Checks: {'; '.join(parts)}.", rest="  ")
    parts.append(f"nothing {'else ' * bool(parts)}was checked")
    reason = next((f" {each.message}" for each in checks.values() if each.verdict == "not checked"), "")
    return wrapped(f"Checks: {'; '.join(parts)}.{reason.replace('check this', 'check')}", rest="  ")
