"""The tails of the distributions, against mpmath and SciPy."""

import math

import mpmath
import numpy as np
import pytest
from scipy import stats

from slopewise.model.distributions import chi_squared_tail, critical_value, f_tail, two_sided


@pytest.mark.parametrize("df_resid", [1, 2, 7, 19, 300, 10**4])
@pytest.mark.parametrize("df", [1, 2, 5, 40, 999])
def test_the_f_tail(df, df_resid):
    for f in (1e-9, 0.3, 0.97, 1.0, 1.1, 2.9, 3.1, 30.0, 1e6):
        with mpmath.workdps(40):
            x = mpmath.mpf(df_resid) / (df_resid + df * mpmath.mpf(f))
            right = float(mpmath.betainc(df_resid / 2, df / 2, 0, x, regularized=True))
        assert f_tail(f, df, df_resid) == pytest.approx(
            right, rel=2e-14 * (9 - math.log(right or 1)), abs=1e-300
        )


@pytest.mark.parametrize("df", [1, 3, 30, 10**5, 10**9, None])
def test_t_and_its_inverse(df, kernel):
    t, law = np.array([0, 1e-5, -0.7, 1.7, 2, -6, 30, np.inf, np.nan]), stats.t(df) if df else stats.norm
    np.testing.assert_allclose(two_sided(t, df), 2 * law.sf(abs(t)), rtol=1e-11)
    np.testing.assert_allclose(two_sided(np.tile(t, 400), df)[:9], two_sided(t, df), rtol=1e-11)
    for level in (0.01, 0.5, 0.95, 0.999, 1 - 2**-50):
        assert critical_value(level, df) == pytest.approx(law.isf((1 - level) / 2), rel=1e-13)


@pytest.mark.parametrize("df", [1, 2, 9, 500, 10**6])
def test_the_chi_squared_tail(df):
    for statistic in df + np.sqrt(df) * np.array([-0.9, 0, 1, 4, 20]):
        right = float(mpmath.gammainc(df / 2, statistic / 2, regularized=True))
        assert chi_squared_tail(statistic, df) == pytest.approx(right, rel=1e-11)


def test_no_degrees_of_freedom_give_no_number():
    assert np.isnan([f_tail(1, 0, 5), f_tail(1, 2, 0), chi_squared_tail(0, 0), critical_value(0.9, 0)]).all()
