"""How often the checks raise alarms and the intervals cover: `python benchmarks/simulations.py`."""

import sys
import warnings
from pathlib import Path

import numpy as np

import slopewise as sw

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated import FAULTS, alarms, coverage, simulated

warnings.simplefilter("ignore", sw.SlopewiseWarning)
for rows, trials in [(25, 3_000), (300, 2_000), (1_000_000, 60)]:
    share = np.mean([bool(alarms(sw.fit("y ~ x + z + g", simulated(seed, rows)))) for seed in range(trials)])
    print(f"any alarm on {rows:,} clean rows: {share:.1%} of {trials:,}")
for fault in FAULTS:
    share = np.mean(
        [fault in alarms(sw.fit("y ~ x + z", simulated(seed, 150, fault))) for seed in range(500)]
    )
    print(f"{fault} found on 150 rows: {share:.1%} of 500")
for rows, options in [
    (15, {}),
    (2_000, {"cov": "hc3"}),
    (2_000, {"cluster": "g"}),
    (2_000, {"cov": "hac"}),
    (2_000, {"loss": "huber", "cov": "hc1"}),
    (2_000, {"loss": "quantile", "cov": "hc1"}),
]:
    print(f"coverage on {rows:,} rows with {options}: {coverage(rows, options, 20_000):.1%} of 20,000")
