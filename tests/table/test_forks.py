"""A forked child works, or is refused. It never hangs."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")

SCRIPT = """
import json, os, signal, sys
import numpy as np, polars as pl

x = np.arange(50.0)
y, words = 2 * x + np.sin(x), ["north", "south"] * 25
if sys.argv[1] == "used Polars":
    pl.read_csv(sys.argv[2])
elif sys.argv[1] == "planned a query":
    pl.LazyFrame().explain()
else:
    import slopewise as sw
    print(sw.fit_xy(x, y), file=sys.stderr)
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

signal.alarm(60)
import slopewise as sw

def attempt(call):
    try:
        call()
    except sw.SlopewiseError as error:
        return str(error)

calls = {
    "arrays": lambda: str(sw.fit_xy(x, y, cluster=np.arange(50) % 7)) + str(sw.fit_xy(x, y).predict(x)),
    "lists": lambda: sw.fit("y ~ x", {"x": list(x), "y": list(y)}).to_dict(),
    "text": lambda: sw.fit("y ~ side", {"side": words, "y": y}),
    "file": lambda: sw.fit("price ~ area", sys.argv[2]),
    "lazy": lambda: sw.fit("price ~ area", pl.scan_csv(sys.argv[2])),
}
print(json.dumps({name: attempt(call) for name, call in calls.items()}))
"""


@pytest.mark.parametrize("parent", ["used Polars", "planned a query", "used arrays"])
def test_a_forked_child(houses_csv, parent):
    run = subprocess.run([sys.executable, "-c", SCRIPT, parent, houses_csv], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    refusals = {name: words for name, words in json.loads(run.stdout).items() if words}
    assert set(refusals) == (set() if parent == "used arrays" else {"text", "file", "lazy"})
    assert all("forked" in words and "spawn" in words for words in refusals.values())
