"""Time slopewise beside its peers: `python benchmarks/run.py [PATTERN]`.

Each case runs in a fresh process. The table comes out as Markdown, worst ratio first.
"""

import importlib
import json
import re
import subprocess
import sys
import warnings

import harness

for module in ("least_squares", "files", "inference", "objectives", "models", "shapes", "several", "terms"):
    importlib.import_module(module)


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
        f"{result['cold']:.2g}",
        f"{result['early']:.2g}",
        f"{result['ratio']:.2g}" if result["ratio"] < 99 else f"{result['ratio']:.0f}",
        reach,
        f"{milliseconds:.0f}" if milliseconds >= 100 else f"{milliseconds:.2g}",
        memory,
    ]
    return "| " + " | ".join([*cells, {True: "yes", False: "**no**", None: ""}[result["agrees"]]]) + " |"


def main(pattern=""):
    subprocess.run([sys.executable, "-m", "slopewise.linalg.kernels.build"], check=True, stdout=sys.stderr)
    results = []
    for name in filter(re.compile(pattern).search, harness.CASES):
        child = subprocess.run([sys.executable, __file__, "--one", name], capture_output=True, text=True)
        if child.returncode:
            print(f"{name}: not run: {child.stderr.strip().splitlines()[-1:]}", file=sys.stderr)
        else:
            results.append(json.loads(child.stdout.splitlines()[-1]))
            print(row(results[-1]), file=sys.stderr)
    print("| work | peer | first call | worst of five | later calls | reach | ms | MB, ours / peer | agree |")
    print("| --- | --- | --: | --: | --: | --- | --: | --: | --- |")
    print(*map(row, sorted(results, key=lambda result: result["ratio"])), sep="\n")
    return any(result["agrees"] is False for result in results)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        warnings.simplefilter("ignore")
        print(json.dumps(harness.run(sys.argv[2])))
    else:
        sys.exit(main(*sys.argv[1:]))
