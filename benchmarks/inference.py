"""Robust errors, panels, groups and more than one machine."""

import data
import numpy as np
import polars as pl
from harness import InR, Race, case

import slopewise as sw

ROWS, FORMULA = 2_000_000, data.formula(3)


def panel():
    random = np.random.default_rng(1)
    firm, year = random.integers(0, 100_000, ROWS), random.integers(0, 1_000, ROWS)
    effects = random.normal(size=100_000)[firm] + random.normal(size=1_000)[year]
    return data.frame(ROWS, 3).with_columns(pl.col("y", "x1") + pl.Series(effects), firm=firm, year=year)


def groups():
    import polars_ds

    frame = data.frame(ROWS, 3).with_columns(firm=np.random.default_rng(1).permutation(ROWS) // 20)
    peer = polars_ds.lin_reg(*data.names(3), target="y", add_bias=True)

    def first_slopes(result):
        return (
            result.filter(term="x1")["coef"]
            if "term" in result.columns
            else result.sort("firm")[:, 1].list.first()
        )

    return Race(
        lambda: sw.fit_by(FORMULA, frame, by="firm"),
        lambda: frame.group_by("firm").agg(peer),
        6,
        judge=first_slopes,
    )


def absorbed(peer):
    frame = panel()

    def ours():
        return list(sw.fit(FORMULA, frame, absorb=["firm", "year"], cluster=["firm"]).se.values())

    if peer == "pyfixest":
        import pyfixest

        pandas = frame.to_pandas()
        return Race(
            ours, lambda: pyfixest.feols(FORMULA + " | firm + year", pandas, vcov={"CRV1": "firm"}).se(), 5
        )
    return Race(ours, InR(frame, "fixest", f"se(feols({FORMULA} | firm + year, rows, ~firm))"), 5)


def robust(kind):
    import statsmodels.api as sm

    X, y = data.arrays(ROWS, 3)
    with_ones, lags = sm.add_constant(X), 8 if kind == "hac" else None
    settings = {"maxlags": lags, "use_correction": True} if lags else None
    return Race(
        lambda: list(sw.fit_xy(X, y, cov=kind, lags=lags).se.values()),
        lambda: sm.OLS(y, with_ones).fit(cov_type=kind.upper(), cov_kwds=settings).bse,
    )


def two_workers():
    """The rows are already on the workers, as they would be on a cluster."""
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    def on(workers):
        client = Client(
            LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None),
            set_as_default=False,
        )
        X = da.random.default_rng(0).standard_normal((1_200_000, 300), chunks=(150_000, 300))
        X, y = client.persist([X, X[:, 0] + X[:, 1] ** 2])
        with client.as_current():
            wait([X, y])

        def fit():
            with client.as_current():
                return list(sw.fit_xy(X, y).coef.values())

        return fit

    return Race(on(2), on(1))


def effects(beside_the_fit):
    import statsmodels.api as sm

    X, y = data.correlated(1_000_000, 20)
    fit = sw.fit_xy(X, y > 0, family="logistic")
    if beside_the_fit:
        return Race(fit.effects, lambda: sw.fit_xy(X, y > 0, family="logistic"), None)
    theirs = sm.Logit(y > 0, sm.add_constant(X)).fit(disp=False)
    return Race(lambda: fit.effects()["se"], lambda: theirs.get_margeff().margeff_se, 6)


case("effects of a logistic fit, 1M×20", "statsmodels", 2, effects, False)
case("effects of a logistic fit, beside the fit", "ourselves", 1, effects, True)
case("100,000 groups, 2M×3", "polars-ds", 2, groups)
case("two absorbed effects, clustered", "pyfixest", 3, absorbed, "pyfixest")
case("two absorbed effects, clustered, against R", "fixest", 2, absorbed, "fixest")
case("HC3 2M×3", "statsmodels", 10, robust, "hc3")
case("Newey-West 2M×3", "statsmodels", None, robust, "hac")
case("Dask, two workers, 1.2M×300", "ourselves, one worker", None, two_workers)
