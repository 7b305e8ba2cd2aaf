"""With robust errors on few rows, the interval for a new row follows the spread, or the check says not."""

import numpy as np
import pytest
from scipy.special import ndtr

import slopewise as sw


def rows(seed, n, spread):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 1, n)
    return {"x": x, "y": 3 * x + spread(x) * random.normal(size=n)}


@pytest.mark.parametrize("spread", [np.ones_like, lambda x: 0.15 + x], ids=["even", "fan"])
def test_intervals_cover_at_both_ends(spread):
    x, covered = np.array([0.1, 0.5, 0.9]), []
    for seed in range(60):
        new = sw.fit("y ~ x", rows(seed, 60, spread), cov="hc3").augment({"x": x})
        lower, upper = (ndtr((new[end].to_numpy() - 3 * x) / spread(x)) for end in ("lower", "upper"))
        covered.append(upper - lower)
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.025)


def test_a_spread_that_the_check_finds_is_followed():
    samples = [rows(seed, 36, lambda x: 0.15 + x) for seed in range(20)]
    flagged = [data for data in samples if not sw.fit("y ~ x", data).checks["unequal_spread"].ok]
    assert len(flagged) >= 5
    for data in flagged:
        new = sw.fit("y ~ x", data, cov="hc3").augment({"x": [0.1, 0.9]})
        narrow, wide = new["upper"] - new["lower"]
        assert wide > 1.5 * narrow


def test_a_spread_that_is_not_followed_is_not_allowed_for():
    x = np.arange(1.0, 19)
    data = {"x": x, "y": x + x**2 * np.resize([1, -1, -1, 1], 18)}
    check = sw.fit("y ~ x", data, cov="hc3").checks["unequal_spread"]
    assert check.verdict == "failed" and "new observations" in check.message
    assert [each.option for each in check.advice] == ["weights"]
    assert sw.fit("y ~ x", data, cov="hc3", weights="1 / x^4").checks["unequal_spread"].ok


def test_survey_weights_need_only_robust_errors():
    data = rows(0, 400, np.ones_like) | {"w": np.resize([1.0, 9.0], 400)}
    assert not sw.fit("y ~ x", data, weights="w").checks["unequal_spread"].ok
    check = sw.fit("y ~ x", data, weights="w", cov="hc1").checks["unequal_spread"]
    assert check.verdict == "allowed for" and "takes its weight" in check.message
