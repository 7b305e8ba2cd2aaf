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

Item = TypeVar("Item")
Result = TypeVar("Result")


def fold(
    work: Callable[[Item], Result], combine: Callable[[Result, Result], Result], items: Iterable[Item]
) -> Result:
    """Combine the results of `work` in the items' order, so that thread count changes nothing."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) == 1:
        return work(first[0])
    with borrowed():
        return reduce(combine, in_order(work, chain((first.pop(0) for _ in range(2)), items)))


def each(work: Callable[[Item], Result], items: Iterable[Item], is_heavy: bool = True) -> list[Result]:
    """Every result, on threads unless the work is so light that they would only wait on Python."""
    if not is_heavy:
        return list(map(work, items))
    with borrowed():
        return list(in_order(work, items))


def in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map lazily on threads, with only a few items in memory at a time."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    threads = _blas.allowed()
    # A pool for each call costs microseconds, and leaves nothing for a fork to inherit.
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in chain((first.pop(0) for _ in range(2)), items):
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@cache
def find_libraries() -> Any:
    from threadpoolctl import ThreadpoolController  # a fit of one batch never needs it

    return ThreadpoolController().select(user_api="blas")


def _allowed_threads() -> int:
    limits = [library.num_threads for library in find_libraries().lib_controllers]
    limits.append(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        limits.append(int(asked))
    return max(1, int(min(limits)))


class _BlasThreads:
    """Lends BLAS's threads to our own pools. Where fits overlap, the first to come holds the loan.

    Only the thread that set OpenBLAS's limit may lift it, so the loan is never handed on.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.lent = 0
        self.limit: Any = None

    def allowed(self) -> int:
        return self.lent or _allowed_threads()

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        if not (lock := self.lock).acquire(blocking=False):
            yield
            return
        try:
            self.lent = _allowed_threads()
            with find_libraries().limit(limits=1) as self.limit:
                yield
        finally:
            self.lent, self.limit = 0, None
            lock.release()

    def forget_parent(self) -> None:
        if self.limit is not None:
            self.limit.restore_original_limits()
        self.lock, self.lent, self.limit = threading.Lock(), 0, None


_blas = _BlasThreads()
allowed, borrowed = _blas.allowed, _blas.borrowed
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas.forget_parent)
