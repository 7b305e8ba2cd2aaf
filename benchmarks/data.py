"""Generated inputs."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

SCRATCH = Path(tempfile.gettempdir()) / "slopewise-benchmarks"


def arrays(rows, columns, noise=1.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns))
    return X, X @ random.uniform(-2, 2, columns) + noise * random.standard_normal(rows)


def correlated(rows, columns):
    """Predictors that share a common factor, of which a fifth matter, with heavy-tailed errors."""
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns)) + 0.5 * random.standard_normal((rows, 1))
    signal = X[:, : columns // 5] @ random.uniform(-0.7, 0.7, columns // 5)
    return X, signal + random.standard_t(4, rows)


def names(columns):
    return [f"x{at + 1}" for at in range(columns)]


def formula(columns):
    return "y ~ " + " + ".join(names(columns))


def frame(rows, columns, levels=0, seed=0):
    X, y = arrays(rows, columns, seed=seed)
    table = pl.DataFrame({"y": y, **{name: X[:, at].copy() for at, name in enumerate(names(columns))}})
    if not levels:
        return table
    codes = np.random.default_rng(seed + 1).integers(0, levels, rows)
    return table.with_columns(g=pl.Series([f"level{at}" for at in range(levels)]).gather(codes))


def saved(rows, suffix, columns=9, levels=5):
    """A file of numbers and a category, written once and kept in the temporary folder."""
    path = SCRATCH / f"{rows}x{columns}-{levels}.{suffix}"
    if not path.exists():
        SCRATCH.mkdir(exist_ok=True)
        block = frame(min(rows, 1_000_000), columns, levels).with_columns(pl.col(pl.Float64).round(5))
        whole, draft = pl.concat([block.lazy()] * max(1, rows // 1_000_000)), path.with_suffix(".draft")
        whole.sink_csv(draft) if suffix == "csv" else whole.sink_parquet(draft)
        draft.rename(path)
    return path


def sparse_arrays(rows, columns, share=0.005):
    from scipy import sparse

    random = np.random.default_rng(0)
    X = sparse.random_array((rows, columns), density=share, rng=random, format="csr")
    return X, X @ random.uniform(-2, 2, columns) + random.standard_normal(rows)


def with_categories(rows, columns, levels):
    """`levels` has the number for each category, by name."""
    random, table = np.random.default_rng(1), frame(rows, columns)
    for name, count in levels.items():
        codes = random.integers(0, count, rows)
        words = pl.Series(name, [f"{name}{at}" for at in range(count)]).gather(codes)
        table = table.with_columns(words, y=pl.col("y") + random.normal(size=count)[codes] / 2)
    return table
