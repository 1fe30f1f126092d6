"""Work on every core. Threads suffice, since the kernels, the decoders and the network all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def core_count(workers: int | None = None) -> int:
    """That many, or else as many as this process may use."""
    return workers or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def ordered_map(function: Callable[[A], B], items: Iterable[A], workers: int | None = None) -> Iterator[B]:
    """Like `map`. It works only a little ahead of the caller, so memory stays bounded and Ctrl-C is prompt."""
    workers = core_count(workers)
    yield from map(function, items) if workers == 1 else map_ahead(function, items, workers)


def map_ahead(function: Callable[[A], B], items: Iterable[A], workers: int = 1) -> Iterator[B]:
    """The same, always on other threads. One of them takes the items in order, as a video's decoder needs."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[B]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
