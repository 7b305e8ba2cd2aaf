"""The entry point, which turns every way of stopping into one message and an exit status.

It imports next to nothing, so that it is listening for Ctrl-C before the slow imports begin.
"""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO

REFUSED, INTERRUPTED = 2, 130
NEEDING_NO_LIBRARY = {"--help", "-h", "--version", "completion"}


def run(arguments: Sequence[str]) -> int:
    from slopewise.cli.app import dispatch

    try:
        reason = dispatch(arguments)
        sys.stdout.flush()
    except MemoryError:
        reason = "There is not enough memory for this. Use fewer columns or levels."
    except BrokenPipeError:  # the reader has all that it wants
        reason = ""
    except OSError as error:
        reason = f"Cannot go on: {error.strerror or error}."
    if reason:
        with suppress(OSError):
            print(f"slopewise: {reason}", file=sys.stderr)
    return REFUSED if reason else 0


class Interrupts:
    """Answers Ctrl-C and SIGTERM. It is installed once, because Polars later puts its own handler over it."""

    def __init__(self) -> None:
        self.is_working = self.came = False
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:  # as it is for a job in the background
                signal.signal(number, self.handle)
        sys.unraisablehook = self.raise_again

    def handle(self, number: int, frame: object) -> None:
        if not self.is_working:  # there is nothing to clear away, and a library would report a broken import
            os._exit(INTERRUPTED)
        self.came = True
        raise KeyboardInterrupt

    def raise_again(self, lost: "sys.UnraisableHookArgs") -> None:
        """Python prints and then drops an exception that comes during a finaliser."""
        if isinstance(lost.exc_value, KeyboardInterrupt):
            import threading

            threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
        elif not self.came:
            sys.__unraisablehook__(lost)


def _ready(stream: "TextIO | None") -> "TextIO":
    stream = stream or open(os.devnull, "w")  # noqa: SIM115 - it was closed by the caller
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    return stream


def _abandon(stream: "TextIO") -> None:
    """Drop what is still unwritten, or Python would try again as it left, and complain or wait."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main() -> None:
    interrupts, arguments = Interrupts(), sys.argv[1:]
    sys.stdout, sys.stderr = _ready(sys.stdout), _ready(sys.stderr)
    gc.disable()  # what is imported lives to the end, so the collector need never visit it
    import slopewise.cli.app

    if arguments and NEEDING_NO_LIBRARY.isdisjoint(arguments):
        dir(slopewise)  # loads the library
    gc.freeze()
    gc.enable()
    try:
        interrupts.is_working = True
        status = run(arguments)
        interrupts.is_working = False
    except BaseException as error:  # a library may have turned the interrupt into an error of its own
        interrupts.is_working = False
        if not (interrupts.came or isinstance(error, KeyboardInterrupt)):
            raise
        status = INTERRUPTED
        _abandon(sys.stdout)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            _abandon(stream)
    sys.exit(INTERRUPTED if interrupts.came else status)
