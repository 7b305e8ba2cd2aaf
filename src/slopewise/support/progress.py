"""A progress bar on standard error, for work that turns out to be long, on terminals only."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

PATIENCE_SECONDS = 0.7


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the amount done so far."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda done: None
        return
    started = time.monotonic()
    with ExitStack() as stack:
        show: Callable[[float], None] | None = None

        def advance(done: float) -> None:
            nonlocal show
            if show is None and time.monotonic() - started > PATIENCE_SECONDS:
                show = stack.enter_context(_bar(label, total))
            if show is not None:
                show(done)

        yield advance


@contextmanager
def _bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda done: bar.update(task, completed=done)
