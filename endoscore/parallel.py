"""Keep every core busy, with results in order and memory flat."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import cv2

CORES_VARIABLE = "ENDOSCORE_CORES"

Task = TypeVar("Task")
Result = TypeVar("Result")


def cores() -> int:
    """Return how many cores this process may use."""
    if (given := os.environ.get(CORES_VARIABLE, "")).isdecimal():
        return max(int(given), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ahead(
    start: Callable[[Task], Result], items: Iterable[Task], count: int
) -> Iterator[tuple[Task, Result]]:
    """Yield each item with its started work, having started no more than `count` beyond it."""
    pending: deque[tuple[Task, Result]] = deque()
    for item in items:
        pending.append((item, start(item)))
        if len(pending) > count:
            yield pending.popleft()
    yield from pending


@contextmanager
def _opencv_on_one_thread() -> Iterator[None]:
    """Whole frames are the unit of work, and OpenCV's threads would only compete."""
    threads = cv2.getNumThreads()
    if threads == 1:  # another caller has set it, and may be in the middle of its work
        yield
        return
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


def in_order(
    work: Callable[[Task], Result], items: Iterable[Task], workers: int | None = None
) -> Iterator[tuple[Task, Result]]:
    """Like `Executor.map`, which would read all the items, a whole video, before it starts."""
    workers = workers or cores()
    with _opencv_on_one_thread(), ThreadPoolExecutor(workers) as pool:
        for item, future in ahead(lambda item: pool.submit(work, item), items, workers + 2):
            yield item, future.result()
