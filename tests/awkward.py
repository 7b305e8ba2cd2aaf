"""Data that are hard on a loss with corners, and a count of what fitting them costs."""

import numpy as np

from slopewise.linalg.sources import RowsInMemory
from slopewise.solvers.kept_rows import KeptRows

FORMULA = "y ~ a + b + C(g)"
KINDS = (
    "normal",
    "cauchy",
    "skewed",
    "fan",
    "counts",
    "ties",
    "zeros",
    "few_zeros",
    "tenths",
    "tiny_levels",
    "uneven_levels",
    "wild_y",
    "far_x",
    "sorted",
    "weights",
)


def awkward(kind, n, seed=0):
    """Data for `FORMULA` with weights `w`, and its design matrix."""
    random = np.random.default_rng(seed)
    (a, b, e), g, w = random.normal(size=(3, n)), np.arange(n) % 3, np.ones(n)
    if kind in ("ties", "tenths"):
        a, b = random.integers(0, 4, (2, n)).astype(float)
    elif kind in ("tiny_levels", "uneven_levels"):
        g[random.choice(n, 10, replace=False)] = [3, 4, 4, 5, 5, 5, 6, 6, 6, 6]
    elif kind == "far_x":
        a[n // 2], b = 1e9, np.exp(2 * b)
    elif kind == "weights":
        w = np.exp(2 * random.normal(size=n))
    line = 1 + 2 * a - b + g
    y = {
        "cauchy": line + random.standard_cauchy(n),
        "skewed": line + np.exp(e),
        "fan": line + e * np.exp(np.minimum(a, 5)),
        "counts": random.poisson(np.exp(np.minimum(a, 5) / 2)),
        "ties": np.round(line + e),
        "zeros": np.where(random.random(n) < 0.85, 0, np.exp(e)),
        "few_zeros": np.maximum(line + e, 0),
        "tenths": np.round(line + e / 2) / 10,
        "tiny_levels": line + e * np.where(g > 2, 100, 1),
        "uneven_levels": np.where(g == 0, 0, e * 10.0 ** g.clip(0, 3)),
        "wild_y": np.where(np.arange(n) % 23 == 1, 1e6, line + e),
    }.get(kind, line + e)
    order = np.argsort(y) if kind == "sorted" else np.arange(n)
    data = {name: each[order] for name, each in {"y": 1.0 * y, "a": a, "b": b, "g": g, "w": w}.items()}
    return data, np.column_stack([np.ones(n), a, b, g[:, None] == np.unique(g)[1:]])[order]


def costs(monkeypatch):
    """Filled in by the next fit: its passes after the first, and the most rows that it kept."""
    found, fold, keep = {"passes": 0, "kept": 0}, RowsInMemory.fold, KeptRows.of

    def counted_fold(*arguments):
        found["passes"] += 1
        return fold(*arguments)

    def counted_keep(rows, whitening):
        found["kept"] = max(found["kept"], rows.count)
        return keep(rows, whitening)

    monkeypatch.setattr(RowsInMemory, "fold", counted_fold)
    monkeypatch.setattr(KeptRows, "of", counted_keep)
    return found
