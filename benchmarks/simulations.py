"""How often the checks raise alarms and the intervals cover: `python benchmarks/simulations.py`."""

import argparse
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import slopewise as sw

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated import CLEAN, FAULTS, FAULTY, alarms, coverage, fitted, refitted, simulated


def false_alarms(trials: int) -> None:
    for name, design in CLEAN.items():
        raised = [alarms(fitted(design, seed)) for seed in range(trials)]
        by_check = dict(Counter(fault for each in raised for fault in each))
        share = np.mean(list(map(bool, raised)))
        print(f"any alarm on clean data, {name}: {share:.1%} of {trials:,} {by_check}")
    few = max(1, trials // 50)
    count = sum(bool(alarms(sw.fit("y ~ x + z + g", simulated(seed, 1_000_000)))) for seed in range(few))
    print(f"any alarm on clean data, a million rows: {count} of {few}")


def detection(trials: int) -> None:
    trials //= 10
    for fault in FAULTS:
        found = [fault in alarms(sw.fit("y ~ x + z", simulated(seed, 150, fault))) for seed in range(trials)]
        print(f"{fault}, plain, on 150 rows: found in {sum(found)} of {trials}")
    for fault, designs in FAULTY.items():
        for name, design in designs.items():
            checks = {seed: fitted(design, seed).checks[fault] for seed in range(trials)}
            refits = [refitted(design, seed, check) for seed, check in checks.items() if not check.ok]
            cured = sum(fit.checks[fault].ok for fit in refits)
            print(f"{fault}, {name}: found in {len(refits)} of {trials}; the fix silences {cured}")


def intervals(trials: int) -> None:
    trials *= 20
    for rows, options in [
        (15, {}),
        (2_000, {"cov": "hc3"}),
        (2_000, {"cluster": "g"}),
        (2_000, {"cov": "hac"}),
        (2_000, {"loss": "huber", "cov": "hc1"}),
        (2_000, {"loss": "quantile", "cov": "hc1"}),
    ]:
        print(
            f"coverage on {rows:,} rows with {options}: {coverage(rows, options, trials):.1%} of {trials:,}"
        )


PARTS = {part.__name__: part for part in (false_alarms, detection, intervals)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=list(PARTS))
parser.add_argument("--trials", type=int, default=1_000, help="for each kind of clean data")
arguments = parser.parse_args()
warnings.simplefilter("ignore", sw.SlopewiseWarning)
for part in [arguments.only] if arguments.only else PARTS:
    PARTS[part](arguments.trials)
