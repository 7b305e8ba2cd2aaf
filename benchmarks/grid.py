"""Every operation on every shape through every interface: `python benchmarks/grid.py [SEED [PATTERN]]`.

Sizes are drawn from the seed. A plain fit is set against the fastest peer, and all else against that
plain fit. The worst cells come first: those under 1x their peer, or over 5 plain fits.
"""

import contextlib
import io
import re
import sys
import time
import warnings
from dataclasses import dataclass, field

import data
import numpy as np
import polars as pl

import slopewise as sw
from slopewise.cli.main import run
from slopewise.support.phrases import as_flags

MOST_FITS = 5
OPTIONS = {
    **{kind: {"cov": kind} for kind in ("hc1", "hc3", "hac")},
    "cluster": {"cluster": "firm"},
    "absorb": {"absorb": "firm"},
    "weights": {"weights": "w"},
    "logistic": {"family": "logistic"},
    "poisson": {"family": "poisson"},
    "poisson, absorb": {"family": "poisson", "absorb": "firm"},
    "gamma": {"family": "gamma"},
    "huber": {"loss": "huber"},
    "quantile": {"loss": "quantile"},
    "positive": {"positive": True},
    "gd": {"method": "gd"},
    "ridge": {"penalty": "ridge"},
    "lasso": {"penalty": "lasso"},
    "lasso, alpha given": {"penalty": "lasso", "alpha": 0.05},
}
TERMS = {"spline": "spline(w, 4)", "calendar": "month(day)", "condition": "I(w > 1.5)"}
SCRATCH = data.SCRATCH / "grid"


@dataclass
class Shape:
    X: object  # the numbers
    y: np.ndarray
    levels: dict = field(default_factory=dict)  # columns of words
    always: dict = field(default_factory=dict)  # options that its plain fit needs

    def __post_init__(self):
        random, rows = np.random.default_rng(0), len(self.y)
        yes = 1.0 * (self.y + np.nanstd(self.y) * random.logistic(size=rows) > np.nanmedian(self.y))
        mean = np.exp(np.nan_to_num((self.y - np.nanmean(self.y)) / np.nanstd(self.y)) / 2)
        self.responses = {
            "logistic": yes,
            "poisson": 1.0 * random.poisson(mean),
            "gamma": random.gamma(4, mean / 4),
        }
        self.extras = {"w": random.uniform(1, 2, rows), "firm": random.integers(0, max(5, rows // 200), rows)}
        self.formula = " + ".join([data.formula(self.X.shape[1]), *self.levels])

    def frame(self):
        numbers = pl.DataFrame(self.X, data.names(self.X.shape[1]), orient="row")
        lever = self.X[:, 0] + np.random.default_rng(1).normal(size=len(self.y))
        others = {"y": self.y, "lever": lever, **self.responses, **self.levels, **self.extras}
        others["day"] = (np.arange(len(self.y)) % 4_000).astype("M8[D]")
        return numbers.with_columns(**others).fill_nan(None)


def shapes(seed):
    random = np.random.default_rng(seed)

    def about(size):
        return int(size * random.uniform(0.7, 1.4))

    def with_blanks():
        X, y = data.arrays(about(500_000), about(8))
        X[random.random(len(X)) < 0.05, 0] = np.nan
        return Shape(X, y)

    def many_levels():
        frame = data.with_categories(about(400_000), 4, {"a": about(8), "b": about(250)})
        return Shape(frame[data.names(4)].to_numpy(), frame["y"].to_numpy(), frame["a", "b"].to_dict())

    yield "tiny", Shape(*data.arrays(about(150), about(4)))
    yield "long", Shape(*data.arrays(about(700_000), about(10)))
    yield "wide", Shape(*data.arrays(about(15_000), about(250)))
    yield (
        "more columns than rows",
        Shape(*data.correlated(about(150), about(2_000)), always={"penalty": "ridge"}),
    )
    yield "many levels", many_levels()
    yield "sparse", Shape(*data.sparse_arrays(about(60_000), about(500), 0.01))
    yield "blanks", with_blanks()
    yield "noise-free", Shape(*data.arrays(about(500_000), about(8), noise=0.0))


def on_arrays(shape):
    def fit(**options):
        columns = {name: shape.extras[value] for name, value in options.items() if value in shape.extras}
        return sw.fit_xy(
            shape.X, shape.responses.get(options.get("family"), shape.y), **shape.always | options | columns
        )

    return fit, (shape.X,), (shape.X, shape.y)


def on_table(shape, rows):
    def fit(**options):
        formula = shape.formula.replace("y ~", f"{options.get('family', 'y')} ~")
        return sw.fit(formula, rows, **shape.always | options)

    return fit, (rows,), (rows,)


def library_work(shape, fit, new, judged):
    plain = fit()
    work = {"fit": lambda: fit().se} | {
        name: lambda options=options: fit(**options).se for name, options in OPTIONS.items()
    }
    work |= {
        "fit and print": lambda: str(fit()),
        "predict": lambda: plain.predict(*new),
        "augment": lambda: plain.augment(*new),
        "anova": plain.anova,
        "influence": plain.influence,
        "update": lambda: plain.update(*judged),
        "save": lambda: plain.save(SCRATCH / "model.json"),
        "report": lambda: plain.report(SCRATCH / "report.html"),
    }
    if len(judged) == 1:
        work["folds"] = lambda: sw.cross_validate(shape.formula, *new, **shape.always)
        for name, term in TERMS.items():
            work[name] = lambda term=term: sw.fit(f"{shape.formula} + {term}", *new, **shape.always).se
        work["where"] = lambda: fit(where="x2 > -1").se
        work["fill"] = lambda: fit(missing="fill").se
        work["instruments"] = lambda: sw.fit(f"{shape.formula} | x1 ~ lever", *new, **shape.always).se
        if not shape.levels and shape.X.shape[1] < 50:  # or each group would have more columns than rows
            work["groups"] = lambda: sw.fit_by(shape.formula, *new, "firm")
    return work


def through_class(shape):
    from slopewise.sklearn import LinearRegression

    plain = LinearRegression(**shape.always).fit(shape.X, shape.y)
    return {
        "fit": lambda: LinearRegression(**shape.always).fit(shape.X, shape.y),
        "predict": lambda: plain.predict(shape.X),
    }


def on_the_command_line(shape, path):
    """In this process, so without the time that Python takes to start. A command also checks and prints."""

    def command(*words):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            assert run([str(word) for word in words]) == 0

    fit = ("fit", path, shape.formula, *as_flags(shape.always))
    command(*fit, "--save", SCRATCH / "saved.json")
    return {
        "fit": lambda: sw.fit(shape.formula, path, **shape.always).se,
        "command": lambda: command(*fit),
        "test": lambda: command(*fit, "--test", "0.2"),
        "predict": lambda: command("predict", SCRATCH / "saved.json", path, "--output", SCRATCH / "out.csv"),
    }


def interfaces(shape):
    """Each with its operations, and how the peer would come by the rows."""
    if not shape.levels:
        yield "arrays", lambda: library_work(shape, *on_arrays(shape)), None
        if np.isfinite(shape.X.sum()):
            yield "class", lambda: through_class(shape), None
    if isinstance(shape.X, np.ndarray):
        frame, path = shape.frame(), SCRATCH / "rows.csv"
        yield "frame", lambda: library_work(shape, *on_table(shape, frame)), lambda: frame
        frame.write_csv(path, float_precision=None if np.isfinite(shape.X.sum()) else 6)
        yield "file", lambda: on_the_command_line(shape, path), lambda: pl.read_csv(path)


def peer(shape, read):
    """The fastest that we know for the shape."""
    from sklearn import linear_model

    if shape.levels:
        import glum

        names, regressor = (
            [*data.names(shape.X.shape[1]), *shape.levels],
            glum.GeneralizedLinearRegressor(alpha=0, drop_first=True),
        )
        return lambda: regressor.fit(
            read()[names].to_pandas().astype(dict.fromkeys(shape.levels, "category")), shape.y
        )
    if shape.always:
        regressor = linear_model.RidgeCV(np.geomspace(1e-3, 1e6, 100))
    elif len(shape.y) < 5_000 or not isinstance(shape.X, np.ndarray):
        regressor = linear_model.LinearRegression()
    else:
        from sklearnex.linear_model import LinearRegression

        regressor = LinearRegression()
    has_blanks = not np.isfinite(shape.X.sum())

    def work():
        X = shape.X if read is None else read()[data.names(shape.X.shape[1])].to_numpy()
        whole = ~np.isnan(X).any(axis=1) if has_blanks else slice(None)
        return regressor.fit(X[whole], shape.y[whole])

    return work


def seconds(work):
    """The best of a few calls, or None if the work does not apply."""
    times = []
    while len(times) < 20 and sum(times) < (0.15 if times[1:] else 0.5):  # one may meet the garbage collector
        started = time.perf_counter()
        try:
            work()
        except sw.SlopewiseError:
            return None
        times.append(time.perf_counter() - started)
    return min(times)


def cells(seed, pattern):
    for name, shape in shapes(seed):
        for interface, operations, read in interfaces(shape):
            names = [
                *OPTIONS,
                "fit",
                "fit and print",
                "predict",
                "augment",
                "anova",
                "influence",
                "update",
                "save",
                "report",
                "folds",
                "groups",
                "instruments",
                "where",
                "fill",
                *TERMS,
                "command",
                "test",
            ]
            if not any(re.search(pattern, f"{name}, {interface}, {each}") for each in names):
                continue
            work = operations()
            plain, size = seconds(work["fit"]), "{:,}×{:,}".format(*shape.X.shape)
            for operation, call in work.items():
                cell = f"{name}, {interface}, {operation}"
                if re.search(pattern, cell) and (ours := plain if operation == "fit" else seconds(call)):
                    if operation == "fit":
                        ratio = seconds(peer(shape, read)) / ours
                        yield 1 / ratio, cell, size, f"{ratio:.2g}x the peer", ours
                    else:
                        yield ours / plain / MOST_FITS, cell, size, f"{ours / plain:.3g} fits", ours


def main(seed=0, pattern=""):
    SCRATCH.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    found = sorted(cells(int(seed), pattern), reverse=True)
    print("| shape, interface, operation | size | takes | ms | |\n| --- | --- | --: | --: | --- |")
    for badness, cell, size, words, ours in found:
        print(f"| {cell} | {size} | {words} | {1000 * ours:.3g} | {'**over**' * (badness > 1)} |")
    print(f"\n{sum(each[0] > 1 for each in found)} of {len(found)} cells are over.")


if __name__ == "__main__":
    main(*sys.argv[1:])
