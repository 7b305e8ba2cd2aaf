"""A named base that gives way is no fault, and is shown in its place."""

import numpy as np

import slopewise as sw

FORMULA = "y ~ treated:C(year, base=3) | unit + year"


def shops():
    unit, year = np.repeat(np.arange(12), 5), np.tile(np.arange(1, 6), 12)
    y = np.random.default_rng(0).normal(size=60) + (unit % 2) * year
    return {"unit": unit, "year": year, "treated": unit % 2, "half": unit // 6, "y": y}


def test_the_base_is_listed_among_the_periods(tmp_path):
    fit, terms = sw.fit(FORMULA, shops()), [f"treated:year[{year}]" for year in range(1, 6)]
    fit.save(tmp_path / "fit.json")
    for each in (fit, sw.load(tmp_path / "fit.json")):
        assert list(each.coef) == each.table()["term"].to_list() == terms
        assert [line.split()[0] for line in str(each).splitlines() if line.startswith("treated:")] == terms
        errors = np.array(list(each.se.values()), float)
        np.testing.assert_allclose(np.sqrt(each.covariance.diagonal()), errors)
        assert np.isnan(errors).tolist() == [False, False, True, False, False]
    gaps = (shops()["y"].reshape(6, 2, 5).mean(axis=0)).T @ [-1, 1]
    np.testing.assert_allclose([fit.coef[term] or 0 for term in terms], gaps - gaps[2], atol=1e-12)


def test_pictures_have_the_base_in_its_place():
    (axes,) = sw.fit("y ~ C(year, base=3)", shops()).plot("means").axes
    assert [each.get_text() for each in axes.get_xticklabels()] == list("12345")
    (axes,) = sw.fit("y ~ C(year, base=3)", shops()).plot().axes
    assert [each.get_text() for each in axes.get_xticklabels()] == list("12345")


def test_a_group_is_singular_only_for_other_aliased_terms():
    assert set(sw.fit_by(FORMULA, shops(), "half")["status"]) == {"ok"}
    more = FORMULA.replace("~", "~ I(2 * unit) +")
    assert set(sw.fit_by(more, shops(), "half")["status"]) == {"singular"}


def test_a_report_draws_the_periods_and_no_curve_that_leaves_the_absorbed_effects_behind(tmp_path):
    sw.fit(FORMULA, shops()).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "The effect in each period" in page
    assert "The prediction is " not in page
