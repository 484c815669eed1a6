"""Two ways of doing a thing, timed in turns, so that a busy moment hurts both alike."""

import statistics
import time
from collections.abc import Callable

from endoscore.edge.programs.registry import program_of


def in_turns(*works: Callable[[], object], rounds: int = 15) -> list[float]:
    """Return each one's median milliseconds, after a round to warm up."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, its in zip(works, times, strict=True):
            started = time.perf_counter()
            work()
            its.append(1000 * (time.perf_counter() - started))
    return [statistics.median(its[1:]) for its in times]


def reader_of(bundle):
    return program_of(bundle).reader(bundle)
