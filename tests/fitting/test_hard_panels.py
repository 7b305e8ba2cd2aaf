"""Absorbed effects that dwarf what is left, against the same model with a dummy for each level."""

import numpy as np
import pytest
from oracles import close

import slopewise as sw


@pytest.mark.parametrize(
    "n, digits, kernel", [(600, 13, "blas"), (17_000, 10, "compiled")], indirect=["kernel"]
)
@pytest.mark.parametrize("absorb", [["f"], ["f", "t"]], ids=len)
@pytest.mark.parametrize("trouble", ["far slopes", "large effects", "far predictor"])
def test_robust_errors_keep_their_digits(kernel, n, digits, absorb, trouble):
    random = np.random.default_rng(0)
    f, t, g, (x, z, noise) = *(random.integers(0, size, n) for size in (7, 5, 3)), random.normal(size=(3, n))
    effects = random.normal(size=7)[f] + (len(absorb) - 1) * random.normal(size=5)[t]
    data = {"f": f, "t": t, "g": g, "z": z, "s": np.arange(n) % 40, "w": random.uniform(0.5, 2, n)}
    data["x"] = {"far slopes": x + 1e6, "far predictor": x + 1e8 * effects}.get(trouble, x)
    data["y"] = 4_000 * x + z + noise + (1e9 if trouble == "large effects" else 1) * effects
    formula = "y ~ z + " + ("x:C(g)" if trouble == "far slopes" else "x")
    for options in {"cluster": "s", "weights": "w"}, {"cov": "hc1"}, {"cov": "hac"}:
        ours = sw.fit(formula, data, absorb=absorb, **options)
        dummies = sw.fit(formula + "".join(f" + C({name})" for name in absorb), data, **options)
        close(ours.coef, [dummies.coef[term] for term in ours.coef], digits)
        close(ours.se, [dummies.se[term] for term in ours.se], digits)
