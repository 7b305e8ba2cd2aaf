"""Terms that must be worked out from a column: a spline, and the parts of a date."""

import data
import numpy as np
from harness import Race, case

import slopewise as sw

ROWS, PEER = 2_000_000, "formulaic with statsmodels"


def race(ours, theirs, frame):
    """The two bases differ, but span the same columns, so the slope of x2 must agree."""
    import formulaic
    import statsmodels.api as sm

    def peer():
        fit = sm.OLS(*formulaic.model_matrix(theirs(), frame)).fit()
        return [fit.params["x2"], fit.bse["x2"]]

    def own():
        fit = sw.fit(ours, frame)
        return [fit.coef["x2"], fit.se["x2"]]

    return Race(own, peer)


def beside_plain(make, columns):
    frame = data.frame(ROWS, columns).to_pandas()
    return Race(make().ours, lambda: sw.fit(data.formula(columns), frame).se, None)


def spline():
    frame = data.frame(ROWS, 2).to_pandas()

    def theirs():
        knots = np.quantile(frame["x1"], [0.2, 0.4, 0.6, 0.8]).tolist()
        return f"y ~ x2 + cr(x1, knots={knots}, constraints='center')"

    return race("y ~ x2 + spline(x1, 5)", theirs, frame)


def calendar():
    frame = data.frame(ROWS, 2).to_pandas()
    frame["d"] = np.random.default_rng(1).integers(10**9, 2 * 10**9, ROWS).astype("M8[s]")
    return race(
        "y ~ x2 + month(d) + weekday(d)", lambda: "y ~ x2 + C(d.dt.month) + C(d.dt.day_of_week)", frame
    )


case("spline of 5 columns, 2M rows", PEER, 2, spline)
case("month and weekday, 2M rows", PEER, 2, calendar)
case("spline of 5 columns, beside as many numbers", "ourselves", 1 / 3, beside_plain, spline, 6)
case("month and weekday, beside as many numbers", "ourselves", 1 / 3, beside_plain, calendar, 18)
