"""Writes that a power cut leaves either whole or undone, and locks that it leaves free."""

import errno
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def read_limited(path: Path, max_bytes: int = 1_000_000) -> bytes:
    if path.stat().st_size > max_bytes:
        raise OSError(errno.EFBIG, f"over the limit of {max_bytes / 10**6:g} MB", str(path))
    return path.read_bytes()


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # elsewhere a folder cannot be opened
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_whole(path: Path, content: bytes, private: bool = False) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        draft.touch(0o600 if private else 0o666)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def _try_lock(file: IO[str], shared: bool) -> bool:
    import fcntl  # only a box needs locks, and Windows has no such module

    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_locked(path: Path) -> bool:
    try:
        with path.open() as file:
            return not _try_lock(file, shared=True)
    except FileNotFoundError:
        return False


@contextmanager
def locked(path: Path, busy: Exception | None = None) -> Iterator[None]:
    """Wait for the lock or, if `busy` is given, soon raise that."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        deadline = time.monotonic() + 0.5  # `is_locked` holds it for an instant
        while not _try_lock(file, shared=False):
            if busy and time.monotonic() > deadline:
                raise busy
            time.sleep(0.02)
        yield
