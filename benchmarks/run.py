"""Time slopewise beside its peers: `python benchmarks/run.py [PATTERN]`.

Each case runs in a fresh process, and a quick one in three. The table is Markdown, worst first call first.
"""

import importlib
import json
import re
import statistics
import subprocess
import sys
import time
import warnings

import harness

for module in ("least_squares", "files", "inference", "objectives", "models", "shapes", "several", "terms"):
    importlib.import_module(module)

ROUNDS, QUICK_SECONDS = 3, 8


def ratio(value):
    return f"{value:.2g}" if value < 99 else f"{value:.0f}"


def measured(name):
    """A first call happens once in a process, so only several processes can steady it."""
    rounds, started = [], time.perf_counter()
    while len(rounds) < ROUNDS:
        command = [sys.executable, __file__, "--one", name]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        rounds.append(json.loads(output.splitlines()[-1]))
        if len(rounds) == 1 and time.perf_counter() - started > QUICK_SECONDS:
            break
    medians = {
        key: statistics.median(each[key] for each in rounds) for key in ("seconds", "ratio", "cold", "early")
    }
    return next((each for each in rounds if each["agrees"] is False), rounds[0]) | medians


def row(result):
    case = harness.CASES[result["name"]]
    reach = (
        ""
        if case.reach is None
        else f"{case.reach:.2g}" + ("" if result["ratio"] >= case.reach else " **missed**")
    )
    memory = " / ".join(
        "–" if result[side] is None else f"{result[side]:.0f}" for side in ("memory", "peer_memory")
    )
    milliseconds = 1000 * result["seconds"]
    cells = [
        result["name"],
        case.peer,
        *[ratio(result[key]) for key in ("cold", "early", "ratio")],
        reach,
        f"{milliseconds:.0f}" if milliseconds >= 100 else f"{milliseconds:.2g}",
        memory,
    ]
    return "| " + " | ".join([*cells, {True: "yes", False: "**no**", None: ""}[result["agrees"]]]) + " |"


def main(pattern=""):
    subprocess.run([sys.executable, "-m", "slopewise.linalg.kernels.build"], check=True, stdout=sys.stderr)
    results = []
    for name in filter(re.compile(pattern).search, harness.CASES):
        try:
            results.append(measured(name))
        except subprocess.CalledProcessError as error:
            print(f"{name}: not run: {error.stderr.strip().splitlines()[-1:]}", file=sys.stderr)
        else:
            print(row(results[-1]), file=sys.stderr)
    print("| work | peer | first call | worst of five | later calls | reach | ms | MB, ours / peer | agree |")
    print("| --- | --- | --: | --: | --: | --- | --: | --: | --- |")
    print(*map(row, sorted(results, key=lambda result: result["cold"])), sep="\n")
    return any(result["agrees"] is False for result in results)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        warnings.simplefilter("ignore")
        print(json.dumps(harness.run(sys.argv[2])))
    else:
        sys.exit(main(*sys.argv[1:]))
