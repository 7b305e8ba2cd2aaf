"""The one estimate and the one test that every question uses, against statsmodels."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from oracles import close
from statsmodels.stats.anova import anova_lm

import slopewise as sw
from slopewise.linalg.extended import as_extended
from slopewise.questions import combinations

L = np.array([[0, 1, -1, 0, 0], [1, 0, 1, 100, 30.0]])


@pytest.mark.parametrize("cov", ["classical", "hc3"])
def test_an_estimate_and_a_joint_test(houses, cov):
    model = sw.fit("price ~ town + area + age", houses, cov=cov)._model
    peer = smf.ols("price ~ town + area + age", houses.to_pandas()).fit(
        cov_type={"hc3": "HC3"}.get(cov, "nonrobust"), use_t=True
    )
    found, test = (
        combinations.estimate(model, as_extended(L)),
        combinations.test(model, as_extended(L), np.array([-25, 310])),
    )
    close(found.value, peer.t_test(L).effect)
    close(found.se, peer.t_test(L).sd)
    close([test.f, test.p], [(want := peer.f_test((L, [-25, 310]))).fvalue, want.pvalue], 9)


def test_what_depends_on_an_aliased_term_is_not_estimable(houses):
    model = sw.fit("price ~ area + age + I(area + age)", houses)._model
    found = combinations.estimate(model, as_extended(np.array([[0, 1, 0, 0], [0, 1, 0, 1], [0, 1, -1, 0.0]])))
    assert np.isnan(found.value).tolist() == np.isnan(found.se).tolist() == [True, False, False]


def test_anova_with_an_empty_cell_is_the_gain_of_each_term(houses):
    rows = houses.filter((houses["town"] != "east") | (houses["heat"] != "gas"))
    table = sw.fit("price ~ town * heat + area", rows).anova()

    def gain(small, large):
        return anova_lm(
            *[smf.ols(f"price ~ {each}", rows.to_pandas()).fit() for each in (small, large)]
        ).iloc[1]

    pairs = [
        ("heat + area", "town + heat + area"),
        ("town + area", "town + heat + area"),
        ("town * heat", "town * heat + area"),
        ("town + heat + area", "town * heat + area"),
    ]
    close(table["sum_sq"][:-1], [gain(*pair)["ss_diff"] for pair in pairs], 8)
    assert table["df"][:-1].to_list() == [gain(*pair)["df_diff"] for pair in pairs]
