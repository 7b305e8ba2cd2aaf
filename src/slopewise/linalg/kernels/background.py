"""Have the loops compiled by a child process that nobody waits for."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from slopewise.linalg.kernels import cache, library

SECONDS_FOR_A_BUILD = 15 * 60  # after this, a child that has said nothing is taken to have been killed
SECONDS_AFTER_A_FAILURE = 7 * 24 * 3600

_first_request = threading.Lock()  # never released


def log_path() -> Path:
    """Whoever creates this file builds. It takes the child's errors, and goes when the build succeeds."""
    return cache.path().with_suffix(".log")


def request() -> None:
    """Start a build, unless one is done, is under way or has lately failed. It never raises."""
    # In a frozen or embedding program, `sys.executable` would start that program again.
    is_python = Path(sys.executable or "").name.lower().startswith("python") and not hasattr(sys, "frozen")
    if is_python and library.is_allowed() and _first_request.acquire(blocking=False):
        with suppress(OSError, RuntimeError):
            if cache.read() is None:
                _start()


def _start() -> None:
    folder, log = cache.make_folder(), log_path()
    with suppress(FileNotFoundError):
        status = log.stat()
        patience = SECONDS_AFTER_A_FAILURE if status.st_size else SECONDS_FOR_A_BUILD
        if abs(time.time() - status.st_mtime) > patience:
            log.unlink()
    settings = {
        "SLOPEWISE_CACHE_DIR": str(folder),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    detached: dict[str, Any]
    if sys.platform == "win32":
        detached = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.IDLE_PRIORITY_CLASS}
    else:
        detached = {"process_group": 0}  # in a new session, Linux would give it a full share of the processor
    with log.open("xb") as errors:
        child = subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", "-m", f"{__package__}.build"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd=folder,
            env=os.environ | settings,
            **detached,
        )
    threading.Thread(target=child.wait, name="slopewise-build", daemon=True).start()  # leaves no zombie
    if sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, child.pid, 19)
