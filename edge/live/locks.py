"""One process for each job in a data folder. The kernel frees a lock however its holder dies."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from edge.store.procedures import Store
from engines.errors import BoxError

JOBS = ("box", "video", "scorer")  # those that can be in the middle of a procedure


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_running(data: Path, jobs: tuple[str, ...] = JOBS) -> bool:
    for path in filter(Path.exists, (data / f"{job}.lock" for job in jobs)):
        with path.open() as file:
            if not _try_lock(file, fcntl.LOCK_SH):
                return True
    return False


@contextmanager
def hold(data: Path, job: str) -> Iterator[None]:
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (data / f"{job}.lock").open("a") as file:
        deadline = time.monotonic() + 0.5  # `is_running` holds it for an instant
        while not _try_lock(file, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise BoxError(f"{data}: a box is already running there. Stop it, or use another.")
            time.sleep(0.02)
        yield


def close_abandoned(store: Store) -> None:
    """Mark as interrupted whatever was being recorded by a box that is no longer there."""
    for procedure in store.unfinished():
        if not is_running(store.data):
            store.end(procedure, "interrupted")
