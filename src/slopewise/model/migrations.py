"""Bring the model files of earlier releases up to date, one version at a time."""

from collections.abc import Callable
from typing import Any

Plain = dict[str, Any]


def _from_1(old: Plain) -> Plain:
    def extended(words: Any) -> Plain | None:
        return words and {"words": words}

    def summary(moments: Plain | None) -> Plain | None:
        return moments and moments | {"gram": extended(moments["gram"]), "residualiser": moments["swept"]}

    def check(plain: Plain) -> Plain:
        words = plain["message"]
        if " allow for " in words:
            basis = "allowed for"
        else:
            basis = "not checked" if plain["statistic"] is None else "tested"
        return plain | {"message": [words], "basis": basis}

    design = old["design"]
    learned = [[call, [*mean, spread]] for call, mean, spread in design["standards"]]
    weights = design["weights"]
    added = {"extras": {"weights": ["column", weights, weights]} if weights else {}, "filling": {}}
    predictor = {name: extended(old[name]) for name in ("coefficients", "null", "whitener")}
    predictor |= {
        "kept": old["kept"],
        "precision": old["precision"][0],
        "residual_precision": old["precision"][1],
    }
    return old | {
        "coefficients": predictor["coefficients"],
        "notes": [note | {"message": [note["message"]]} for note in old["notes"]],
        "checks": {name: check(each) for name, each in old["checks"].items()},
        "design": design | {"outcomes": design["outcomes"] or [], "learned": learned, "centres": []} | added,
        "predictor": predictor,
        "spread": None,
        "marginals": None,
        "summary": summary(old["summary"]),
        "within": summary(old["within"]),
    }


MIGRATIONS: dict[int, Callable[[Plain], Plain]] = {1: _from_1}  # each from its version to the next
