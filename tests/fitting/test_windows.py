"""Rolling and expanding fits, each against the fit of its own rows."""

import numpy as np
import polars as pl
import pytest

import slopewise as sw
from slopewise.fitting import windows

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.SlopewiseWarning")


def series(count, seed=0):
    rng = np.random.default_rng(seed)
    x, z, e = rng.normal(size=(3, count))
    columns = {"x": x, "z": z, "y": 1 + x - z + e, "w": rng.uniform(1, 3, count), "t": rng.permutation(count)}
    return pl.DataFrame(
        columns | {"g": rng.choice(["a", "b", "c"], count, p=[0.6, 0.3, 0.1])}
    ).with_row_index("at")


def changed(rows, name, places, value):
    return rows.with_columns(pl.when(pl.col("at").is_in(places)).then(value).otherwise(name).alias(name))


def assert_own_fits(found, formula, rows, window, ends, tolerance, **options):
    for end in ends:
        own = sw.fit(formula, rows[0 if window is None else end + 1 - window : end + 1], **options)
        mine = found.filter(pl.col("row") == rows["at"][end])
        assert mine["term"].to_list() == list(own.coef)
        for term, coef, se in mine.select("term", "coef", "se").iter_rows():
            if own.se[term] is None:
                assert se is None and coef == (own.coef[term] and pytest.approx(own.coef[term], tolerance))
                continue
            assert coef == pytest.approx(own.coef[term], tolerance, tolerance * se)
            assert se == pytest.approx(own.se[term], tolerance, 0)
        assert mine["n"][0] == own.n and mine["r2"][0] == pytest.approx(
            own.to_dict().get("r2"), abs=tolerance
        )


@pytest.fixture
def in_turn(monkeypatch):
    """The windows that went through the whole pipeline."""
    calls, results_of = [], windows.results_of
    monkeypatch.setattr(windows, "results_of", lambda *given: calls.append(1) or results_of(*given))
    return calls


@pytest.mark.parametrize("window", [25, None])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ 1", {}),
        ("y ~ x + z - 1", {"weights": "w"}),
        ("y ~ x * z + log(w)", {"weights": "w", "cov": "hc3"}),
        ("y ~ x - 1", {"cov": "hc1"}),
        ("y ~ x + g", {}),
        ("y ~ scale(x)", {"cov": "hac", "lags": 2}),
    ],
)
def test_small_windows_with_blanks(kernel, formula, options, window):
    rows = changed(series(50), "y", [0, 24, 30, 31], None)
    found = sw.fit_rolling(formula, rows, window, **options)
    assert_own_fits(found, formula, rows, window, range(24, 50, 5), 1e-13, **options)
    assert found.columns == ["row", "term", "coef", "se", "n", "r2", "status"] and found["row"].is_sorted()


@pytest.mark.parametrize("window", [100, None])
@pytest.mark.parametrize("name", ["x", "y"])
def test_an_outlier_leaves_no_trace(name, window, in_turn):
    rows = changed(series(30_000), name, [0, 499, 1_234], 1e14).with_columns(pl.col("z") + 1e9)
    found = sw.fit_rolling("y ~ x + z", rows, window)
    assert_own_fits(found, "y ~ x + z", rows, window, [99, 100, 499, 598, 599, 1_333, 1_334, 29_999], 1e-10)
    assert len(in_turn) < 10


@pytest.mark.parametrize("cov", ["classical", "hc2"])
def test_hard_windows_are_still_fitted_together(cov, in_turn):
    rows = series(6_000).with_columns(z=pl.col("x") + pl.col("z") / 1e3, y=pl.col("x") + pl.col("y") / 1e3)
    found = sw.fit_rolling("y ~ x + z", rows, 40, cov=cov)
    assert_own_fits(found, "y ~ x + z", rows, 40, range(39, 6_000, 997), 1e-10, cov=cov)
    assert len(in_turn) < 60


def test_constant_columns_and_absent_levels(in_turn):
    rows = changed(changed(series(6_000), "z", range(100, 200), 0.1), "g", range(300, 400), pl.lit("a"))
    found = sw.fit_rolling("y ~ x + z + g", rows, 60)
    assert_own_fits(found, "y ~ x + z + g", rows, 60, [158, 159, 199, 200, 358, 359, 400], 1e-10)
    assert found.filter(status="singular")["row"].unique().sort().to_list() == [*range(159, 200)]
    assert not in_turn


@pytest.mark.parametrize("window", [30, None])
def test_by_group_in_order(window):
    rows = changed(changed(series(9_000), "t", [5], None), "g", [6], None)
    fits = sw.fit_windows("y ~ x", rows, window, order="t", by="g", where="w > 1.2")
    kept = rows.drop_nulls().filter(pl.col("w") > 1.2).sort("t")
    for (level,), own in kept.partition_by("g", as_dict=True).items():
        mine = fits.table().filter(g=level)
        assert mine["row"][::2].to_list() == own["at"][(window or 3) - 1 :].to_list()
        assert_own_fits(mine, "y ~ x", own, window, [29, 30, own.height - 1], 1e-10)
    assert "with a blank in 'g' or 't'" in str(fits)


def test_other_solvers_and_exact_lines():
    rows = series(34).with_columns(line=2 * pl.col("at") + 1)
    found = sw.fit_rolling("y ~ x", rows, 30, loss="quantile")
    assert_own_fits(found, "y ~ x", rows, 30, [29, 33], 1e-10, loss="quantile")
    assert sw.fit_rolling("line ~ at", rows, 30)["coef"].to_list() == [1.0, 2.0] * 5


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"window": 51}, "there are 50 rows"),
        ({"window": 2.5}, "window must be"),
        ({"window": 9, "order": "g"}, "dates or numbers"),
        ({"window": 9, "level": 0.9}, "no intervals"),
    ],
)
def test_refusals(asked, message):
    with pytest.raises(sw.SlopewiseError, match=message):
        sw.fit_rolling("y ~ x", series(50), **asked)
