"""Encrypt a backup in the age format, to a key that is kept off the box."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import pyrage
from pyrage.x25519 import Identity, Recipient

from endoscore.disk import read_limited, write_whole
from endoscore.errors import InputError, StoreError

MARK = b"age-encryption.org/"


def make_key(path: Path) -> str:
    """Write a new key as `age-keygen` does, and return its public half."""
    if path.exists():
        raise InputError(f"{path}: already exists. Name a new file.")
    identity = Identity.generate()
    write_whole(path, f"# public key: {identity.to_public()}\n{identity}\n".encode(), private=True)
    return str(identity.to_public())


def read_key(path: Path) -> Identity:
    for word in read_limited(path).decode(errors="replace").split():
        with suppress(pyrage.IdentityError):
            return Identity.from_str(word)
    raise InputError(f"{path}: not an age key. Name the file that `endoscore backup-key` wrote.")


def is_encrypted(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MARK)) == MARK


@contextmanager
def encrypting(out: IO[bytes], recipients: list[str]) -> Iterator[IO[bytes]]:
    """Yield a stream whose bytes reach `out` only encrypted."""
    try:
        keys = list(map(Recipient.from_str, recipients))
    except pyrage.RecipientError as error:
        raise StoreError("backup.recipient is not an age key. Copy it again.") from error

    def encrypt(descriptor: int) -> None:
        with os.fdopen(descriptor, "rb") as plain:
            pyrage.encrypt_io(plain, out, keys)

    reading, writing = os.pipe()
    with ThreadPoolExecutor(1) as pool:
        encrypted = pool.submit(encrypt, reading)
        try:
            with os.fdopen(writing, "wb") as plain:
                yield plain
        finally:
            if failure := encrypted.exception():
                raise StoreError(f"the backup failed ({failure}). Check the disk.") from failure


def decrypt(path: Path, out: IO[bytes], key: Identity) -> None:
    try:
        with path.open("rb") as file:
            pyrage.decrypt_io(file, out, [key])
    except (pyrage.DecryptError, OSError) as error:
        raise StoreError(f"{path}: not a whole backup for this key ({error}).") from error
