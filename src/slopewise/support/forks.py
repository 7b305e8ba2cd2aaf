"""Polars' threads do not survive a fork, and work handed to them then waits for ever."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from slopewise.support.errors import SlopewiseError

_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among the flags in proc_pid_stat(5)


def require_polars() -> None:
    if _has_lost_polars_threads(os.getpid()):
        raise SlopewiseError(
            "This process was forked from one that had used Polars, and Polars would hang in it. "
            "Start processes with multiprocessing.get_context('spawn'), or pass NumPy arrays of numbers."
        )


@cache
def _has_lost_polars_threads(process: int) -> bool:
    """Asks the system and not a fork hook, since slopewise may first be imported after the fork."""
    try:
        flags = int(Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[6])
    except OSError:  # only Linux forks by default
        return False
    if not flags & _FORKED_WITHOUT_EXEC:
        return False
    import polars as pl

    # Its two pools start apart: one for computing, and one for files and plans.
    pools = {rb"polars-\d+": pl.thread_pool_size, rb"tokio-.*": lambda: pl.LazyFrame().explain()}
    return not all(_is_running(process, name, start) for name, start in pools.items())


def _is_running(process: int, name: bytes, start: Callable[[], object]) -> bool:
    """`start` starts a pool's threads, unless Polars believes that it has them."""
    before = _threads(process).keys()
    start()
    for pause in (0, 0.2):  # a thread that has only just started has no name yet
        time.sleep(pause)
        threads = _threads(process)
        if threads.keys() - before or any(re.fullmatch(name, each) for each in threads.values()):
            return True
    return False


def _threads(process: int) -> dict[str, bytes]:
    names = {}
    for thread in Path(f"/proc/{process}/task").iterdir():
        with suppress(OSError):  # it has just ended
            names[thread.name] = (thread / "comm").read_bytes().strip()
    return names
