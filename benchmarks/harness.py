"""Time one piece of work beside its peer, and check that their answers agree."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import data
import numpy as np

CASES: dict[str, "Case"] = {}


@dataclass(frozen=True)
class Race:
    """Both sides return their answers. With `digits` of None they answer different questions."""

    ours: Callable
    peer: Callable
    digits: float | None = 8
    is_loss: bool = False  # the answers are losses, and ours may be the smaller
    judge: Callable = lambda answer: answer  # turns an answer into numbers, off the clock


@dataclass(frozen=True)
class Case:
    peer: str
    reach: float | None  # the ratio aimed at: the peer's time over ours
    prepare: Callable[[], Race]


def case(name, peer, reach, prepare, *arguments, **keywords):
    CASES[name] = Case(peer, reach, lambda: prepare(*arguments, **keywords))


class Command:
    """A whole process, as one side of a race."""

    def __init__(self, *arguments):
        self.arguments, self.megabytes = [str(each) for each in arguments], 0.0

    def __call__(self):
        with subprocess.Popen(self.arguments, stdout=subprocess.PIPE) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, self.arguments
        self.megabytes = usage.ru_maxrss / 1024
        return output.decode()


class InR:
    """One R expression of the data frame `rows`, as one side of a race. R has read the rows beforehand."""

    def __init__(self, frame, package, expression, beforehand=""):
        if shutil.which("Rscript") is None:
            raise ImportError("Rscript is not on PATH")
        data.SCRATCH.mkdir(exist_ok=True)
        frame.write_csv(path := data.SCRATCH / "rows.csv")
        (script := data.SCRATCH / "peer.R").write_text(
            f"""suppressMessages(library({package})); if ("{package}" == "fixest") setFixest_nthreads(0)
            rows <- data.table::fread("{path}"); {beforehand}
            requests <- file("stdin", "r"); cat("ready\\n")
            while (length(readLines(requests, 1))) cat(format({expression}, digits = 15), "\\n")"""
        )
        self.r = subprocess.Popen(
            ["Rscript", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.r.stdout.readline()

    def __call__(self):
        print(file=self.r.stdin, flush=True)
        return self.r.stdout.readline().split()


def _megabytes(field):
    return (
        next(
            int(line.split()[1])
            for line in Path("/proc/self/status").read_text().splitlines()
            if line.startswith(field)
        )
        / 1024
    )


def added_megabytes(work):
    Path("/proc/self/clear_refs").write_text("5")
    before = _megabytes("VmRSS")
    work()
    return _megabytes("VmHWM") - before


def _timed(work):
    started = time.perf_counter()
    answer = work()
    return time.perf_counter() - started, answer


def measure(work):
    """The first calls' times, the median of later ones, the peak memory added by a call, and the answer."""
    # A virtual machine is slow to back fresh memory, which only the first side would otherwise pay for.
    subprocess.run([sys.executable, "-c", "import numpy; numpy.ones(2**26)"], check=True)
    time.sleep(0.3)  # lets the other side's threads stop spinning
    cold, answer = _timed(work)
    times, deadline = [], time.perf_counter() + 0.7
    while cold < 2.5 and (len(times) < (4 if cold < 0.5 else 1) or time.perf_counter() < deadline):
        times.append(_timed(work)[0])
    if isinstance(work, Command):
        return [cold], float(np.median(times or cold)), work.megabytes, answer
    memory = None
    if times and cold < 1 and Path("/proc/self/clear_refs").exists():
        memory = added_megabytes(work)
    return [cold, *times[:4]], float(np.median(times[len(times) // 2 :] or cold)), memory, answer


def run(name):
    race = CASES[name].prepare()
    (cold, warm, memory, ours), (peer_cold, peer_warm, peer_memory, theirs) = (
        measure(race.ours),
        measure(race.peer),
    )
    agrees = None
    if race.digits is not None:
        ours, theirs = (np.asarray(race.judge(each), dtype=float) for each in (ours, theirs))
        gap = ours - theirs if race.is_loss else abs(ours - theirs)
        agrees = bool(gap.max() <= 10.0**-race.digits * abs(theirs).max())
    return {
        "name": name,
        "seconds": warm,
        "ratio": peer_warm / warm,
        "cold": peer_cold[0] / cold[0],
        "early": min(theirs / ours for ours, theirs in zip(cold, peer_cold, strict=False)),
        "memory": memory,
        "peer_memory": peer_memory,
        "agrees": agrees,
    }
