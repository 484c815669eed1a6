"""Writes that a power cut leaves either whole or undone, and locks that it leaves free."""

import errno
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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


@contextmanager
def locked(path: Path, busy: Exception | None = None) -> Iterator[None]:
    """Wait for the lock or, if `busy` is given, raise that."""
    import fcntl  # only a box needs locks, and Windows has no such module

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if busy else 0))
        except BlockingIOError as error:
            raise busy or error from None
        yield
