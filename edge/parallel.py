"""Keep every core busy, with results in order and memory flat."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

CORES_VARIABLE = "ENDOSCORE_CORES"

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """Return how many cores this process may use."""
    if (given := os.environ.get(CORES_VARIABLE, "")).isdecimal():
        return max(int(given), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ahead(
    start: Callable[[Item], Result], items: Iterable[Item], count: int
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its started work, having started no more than `count` beyond it."""
    pending: deque[tuple[Item, Result]] = deque()
    for item in items:
        pending.append((item, start(item)))
        if len(pending) > count:
            yield pending.popleft()
    yield from pending


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Iterator[tuple[Item, Result]]:
    """Like `Executor.map`, which would read all the items, a whole video, before it starts."""
    workers = workers or cores()
    cv2.setNumThreads(1)  # whole frames are the unit of work, and OpenCV's threads only compete
    with ThreadPoolExecutor(workers) as pool:
        for item, future in ahead(lambda item: pool.submit(work, item), items, workers + 2):
            yield item, future.result()
