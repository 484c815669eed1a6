"""The memory that a box's processes share. It holds whole screens, so it is never on disk."""

import mmap
import os
import time
from pathlib import Path

import numpy as np

from endoscore.edge.live import mailbox, ring
from endoscore.edge.live.status import Signal, Status
from endoscore.engines.bundle import digest
from endoscore.errors import BoxError

HEADER_BYTES = 1 << 16  # a whole number of pages of any size
SIZE = HEADER_BYTES + ring.SLOTS * ring.SLOT_BYTES
SIGNAL_STALE_AFTER_S = 2.0


def shared_path(data: Path) -> Path:
    return Path("/dev/shm") / f"endoscore-{digest(os.fsencode(data.resolve()))[:16]}"


class Shared:
    """The memory that a box's processes share: the ring and their statuses."""

    def __init__(self, memory: mmap.mmap | None = None) -> None:
        """Lay the parts out in `memory`, or in new memory that is private to this process."""
        everything = np.frombuffer(memory or mmap.mmap(-1, SIZE), np.uint8)
        status, signal, header = np.split(
            everything[:HEADER_BYTES], [mailbox.SIZE, 2 * mailbox.SIZE]
        )
        self._status = mailbox.Mailbox(status)
        self._signal = mailbox.Mailbox(signal)
        self.ring = ring.Ring(header[: ring.HEADER_BYTES], everything[HEADER_BYTES:])

    @classmethod
    def open(cls, data: Path) -> "Shared":
        path = shared_path(data)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            found = os.fstat(descriptor)
            if found.st_uid not in (os.geteuid(), data.stat().st_uid) or found.st_mode & 0o077:
                raise BoxError(f"{path}: another user can read it. Remove it, and start again.")
            os.ftruncate(descriptor, SIZE)
            return cls(mmap.mmap(descriptor, SIZE))
        finally:
            os.close(descriptor)

    @property
    def status(self) -> Status:
        return Status(*self._status.get() or ())

    @status.setter
    def status(self, status: Status) -> None:
        self._status.put(status)

    @property
    def signal(self) -> Signal:
        signal = Signal(*self._signal.get() or ())
        return signal if time.monotonic() - signal.beat < SIGNAL_STALE_AFTER_S else Signal()

    @signal.setter
    def signal(self, signal: Signal) -> None:
        self._signal.put(signal)
