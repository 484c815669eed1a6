"""Back a store up to one file, and restore it."""

import os
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from endoscore.disk import sync_folder
from endoscore.edge.scoring.site import ACTIVE_PROFILE
from endoscore.edge.settings import FILE_NAME as SETTINGS
from endoscore.edge.store.database import FILE_NAME as DATABASE
from endoscore.edge.store.encryption import decrypt, encrypting, is_encrypted, read_key
from endoscore.edge.store.procedures import Store
from endoscore.edge.store.retention import free_gb
from endoscore.edge.store.withdrawals import withdraw_again
from endoscore.errors import StoreError


def back_up(store: Store, out: Path, actor: str, recipient: str | None) -> int:
    """Write one whole file, also while the box runs. Its signed cases then count as sent."""
    if out.exists():
        raise StoreError(f"{out}: already exists. Name a new file.")
    with (
        TemporaryDirectory(dir=out.parent, prefix=".") as beside,
        TemporaryDirectory(dir=store.data, prefix=".") as private,
    ):
        draft = Path(beside, "backup")
        snapshot = Path(private, DATABASE)
        store.copy_to(snapshot)
        with closing(sqlite3.connect(snapshot)) as copy:
            files = [file for [file] in copy.execute("SELECT file FROM pictures")]
            signatures = copy.execute("SELECT coalesce(max(id), 0) FROM signatures").fetchone()[0]
            cases = copy.execute("SELECT count(*) FROM procedures").fetchone()[0]
        draft.touch(0o600)
        with draft.open("wb") as file:
            with (
                encrypting(file, [recipient]) if recipient else nullcontext(file) as plain,
                zipfile.ZipFile(plain, "w", strict_timestamps=False) as archive,
            ):
                archive.write(snapshot, DATABASE, zipfile.ZIP_DEFLATED, 1)
                for name in (SETTINGS, ACTIVE_PROFILE, *files):
                    with suppress(FileNotFoundError):  # never set, or pruned in the meantime
                        archive.write(store.data / name, name)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(out)
    sync_folder(out.parent)
    with store.transaction():
        latest = "SELECT max(id) FROM signatures WHERE procedure = procedures.id"
        query = f"UPDATE procedures SET sent = 1 WHERE review = 'signed' AND ({latest}) <= ?"
        store.rows(query, signatures)
        store.audit(actor, "exported a backup")
    return cases


@contextmanager
def _opened(backup: Path, key: Path | None, scratch: Path) -> Iterator[IO[bytes]]:
    if not is_encrypted(backup):
        with backup.open("rb") as file:
            yield file
    elif key is None:
        raise StoreError(f"{backup}: encrypted. Give its key with --key.")
    else:
        with TemporaryFile(dir=scratch) as plain:
            decrypt(backup, plain, read_key(key))
            yield plain


def is_backup(path: Path) -> bool:
    return path.is_file() and (is_encrypted(path) or path.suffix.lower() == ".zip")


def restore(backup: Path, data: Path, actor: str, key: Path | None = None) -> None:
    """Unpack a backup into a data folder that holds no case. The database comes last."""
    data.mkdir(0o700, parents=True, exist_ok=True)
    with closing(Store(data)) as store:
        if store.rows("SELECT 1 FROM procedures UNION SELECT 1 FROM signatures LIMIT 1"):
            raise StoreError(f"{data}: holds cases, which a restore would lose. Name a new folder.")
    with TemporaryDirectory(dir=data) as name:
        folder = Path(name)
        try:
            with _opened(backup, key, data) as file, zipfile.ZipFile(file) as archive:
                archive.getinfo(DATABASE)
                if sum(member.file_size for member in archive.infolist()) > 1e9 * free_gb(data):
                    raise StoreError(f"{backup}: too large for the disk. Free some space.")
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, KeyError) as error:
            raise StoreError(f"{backup}: not a whole backup. Copy it again.") from error
        with closing(Store(folder)) as restored:
            restored.audit(actor, "restored a backup")
            for part in ("pictures", SETTINGS, ACTIVE_PROFILE):
                if (folder / part).exists():
                    (folder / part).replace(data / part)
            os.sync()
            restored.copy_to(data / DATABASE)
    with closing(Store(data)) as store:
        withdraw_again(store)
