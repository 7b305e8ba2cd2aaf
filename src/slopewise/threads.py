"""Run work on batches side by side, within the process's usual thread limits."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def fold(
    work: Callable[[Item], Result], combine: Callable[[Result, Result], Result], items: Iterable[Item]
) -> Result:
    """Combine the results of `work` in the items' order, so that thread count changes nothing."""
    return reduce(combine, in_order(work, items))


def in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map lazily on threads, with only a few items in memory at a time."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    # A pool for each call costs microseconds, and leaves nothing for a fork to inherit.
    with _blas.borrowed() as threads, ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        items = chain((first.pop(0) for _ in range(2)), items)
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _allowed_threads() -> int:
    limits = [library.num_threads for library in _libraries().lib_controllers]
    limits.append(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        limits.append(int(asked))
    return max(1, int(min(limits)))


class _BlasThreads:
    """Lends BLAS's threads to our own pools. Counted, because fits may overlap."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.borrowers = 0
        self.threads = 1
        self.limit: Any = None

    @contextmanager
    def borrowed(self) -> Iterator[int]:
        with self.lock:
            if self.borrowers == 0:
                self.threads = _allowed_threads()
                self.limit = _libraries().limit(limits=1)
            self.borrowers += 1
        try:
            yield self.threads
        finally:
            with self.lock:
                self.borrowers -= 1
                if self.borrowers == 0:
                    self.limit.restore_original_limits()

    def forget_parent(self) -> None:
        if self.borrowers:
            self.limit.restore_original_limits()
        self.lock, self.borrowers = threading.Lock(), 0


_blas = _BlasThreads()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas.forget_parent)
