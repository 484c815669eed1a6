"""One process for each job in a data folder. The kernel frees a lock however its holder dies."""

from contextlib import AbstractContextManager
from pathlib import Path

from endoscore.disk import is_locked, locked
from endoscore.edge.live.shared import Shared
from endoscore.edge.store.procedures import Store
from endoscore.errors import BoxError

JOBS = ("box", "video", "scorer")  # those that can be in the middle of a procedure


def is_running(data: Path, jobs: tuple[str, ...] = JOBS) -> bool:
    return any(is_locked(data / f"{job}.lock") for job in jobs)


def hold(data: Path, job: str) -> AbstractContextManager[None]:
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    busy = BoxError(f"{data}: a box is already running there. Stop it, or use another.")
    return locked(data / f"{job}.lock", busy)


def _is_abandoned(data: Path, procedure: int) -> bool:
    if not is_running(data):
        return True
    # After a power cut the box runs again, but no scorer remembers the procedure.
    status = Shared.open(data).status
    return not status.engine and status.procedure != procedure


def close_abandoned(store: Store) -> None:
    """Mark as interrupted whatever was being recorded by a box that is no longer there."""
    for procedure in store.unfinished():
        if _is_abandoned(store.data, procedure):
            store.end(procedure, "interrupted")
