"""Peak memory beside the input's, each job in a fresh process: `python benchmarks/memory.py`. Linux only."""

import contextlib
import subprocess
import sys
import warnings

import data
import harness
import numpy as np

import slopewise as sw


def wide(penalty):
    X, y = data.arrays(60, 1_000_000)
    path = data.SCRATCH / "wide.json"
    return X.nbytes, lambda: sw.fit_xy(X, y, penalty=penalty, alpha=50).save(path)


def clusters():
    frame = data.frame(500_000, 4, levels=200).with_columns(firm=np.arange(500_000) // 3)
    return frame.estimated_size(), lambda: sw.fit(data.formula(4) + " + g", frame, cluster="firm")


def folds():
    frame = data.frame(20_000, 300)
    return frame.estimated_size(), lambda: sw.cross_validate(data.formula(300), frame, 1_000)


def refusal():
    frame = data.frame(500_000, 1, levels=10_001)

    def work():
        with contextlib.suppress(sw.SlopewiseError):
            assert not sw.fit("y ~ x1 + g", frame)

    return frame.estimated_size(), work


JOBS = {
    "ridge, 60 × 1,000,000, and saving it": lambda: wide("ridge"),
    "lasso, the same": lambda: wide("lasso"),
    "167,000 clusters and 200 levels, 500k rows": clusters,
    "1,000 folds of 20k × 300": folds,
    "refusing 10,001 levels": refusal,
}

if __name__ == "__main__":
    if sys.argv[1:]:
        warnings.simplefilter("ignore")
        data.SCRATCH.mkdir(exist_ok=True)
        size, work = JOBS[sys.argv[1]]()
        added = harness.added_megabytes(work)
        print(f"| {sys.argv[1]} | {size / 2**20:.0f} | {added:.0f} | {added * 2**20 / size:.2g} |")
    else:
        print("| work | input, MB | added, MB | ratio |\n| --- | --: | --: | --: |", flush=True)
        for name in JOBS:
            subprocess.run([sys.executable, __file__, name], check=True)
