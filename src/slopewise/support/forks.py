"""Polars' threads do not survive a fork, and work handed to them then waits for ever."""

import os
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

    before = _threads(process)
    pl.thread_pool_size()  # starts the threads, unless Polars believes that it has them
    after = _threads(process)
    return after.keys() <= before.keys() and not any(
        name.removeprefix(b"polars-").isdigit() for name in after.values()
    )


def _threads(process: int) -> dict[str, bytes]:
    names = {}
    for thread in Path(f"/proc/{process}/task").iterdir():
        with suppress(OSError):  # it has just ended
            names[thread.name] = (thread / "comm").read_bytes().strip()
    return names
