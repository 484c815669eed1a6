"""Free space, retention, backup and restore."""

import os
import shutil
import sqlite3
import zipfile
import zlib
from contextlib import closing, suppress
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.clock import EARLIEST_YEAR
from edge.scoring.site import ACTIVE_PROFILE
from edge.settings import FILE_NAME as SETTINGS
from edge.store.database import FILE_NAME as DATABASE
from edge.store.procedures import Store
from engines.disk import sync_folder
from engines.errors import StoreError

LOW_GB, FULL_GB = 10, 1
DISCARDED_KEPT_DAYS = 7


def free_gb(folder: Path) -> float:
    return shutil.disk_usage(folder).free / 1e9


def apply_retention(store: Store, keep_days: int | None) -> int:
    """Delete discarded cases, and old ones that are both signed and kept somewhere else."""
    now, deleted = datetime.now().astimezone(), 0
    if not store.clock_is_trusted() and keep_days:
        return 0
    pending = "SELECT procedure FROM outbox WHERE state != 'sent'"
    removable = f"review = 'discarded' OR (review = 'signed' AND sent AND id NOT IN ({pending}))"
    for case in store.rows(f"SELECT id, review, reviewed FROM procedures WHERE {removable}"):
        days = keep_days if case["review"] == "signed" else DISCARDED_KEPT_DAYS
        since = datetime.fromisoformat(case["reviewed"])
        if days is None or since.year < EARLIEST_YEAR or (now - since) / timedelta(1) < days:
            continue
        with store.transaction():
            files = [store.data / picture.file for picture in store.pictures(case["id"])]
            query = f"DELETE FROM procedures WHERE id = ? AND ({removable}) RETURNING id"
            if not store.rows(query, case["id"]):
                continue  # someone has just opened it again
            store.audit("retention", "deleted", case["id"])
        for folder in {file.parent for file in files}:
            shutil.rmtree(folder, ignore_errors=True)
        deleted += 1
    return deleted


def back_up(store: Store, out: Path, actor: str) -> int:
    """Write one whole file, also while the box runs. Its signed cases then count as sent."""
    if out.exists():
        raise StoreError(f"{out}: already exists. Name a new file.")
    with TemporaryDirectory(dir=out.parent, prefix=".") as folder:
        draft, snapshot = Path(folder, "backup"), Path(folder, DATABASE)
        store.copy_to(snapshot)
        with closing(sqlite3.connect(snapshot)) as copy:
            files = [file for [file] in copy.execute("SELECT file FROM pictures")]
            signatures = copy.execute("SELECT coalesce(max(id), 0) FROM signatures").fetchone()[0]
            cases = copy.execute("SELECT count(*) FROM procedures").fetchone()[0]
        draft.touch(0o600)
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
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


def restore(backup: Path, data: Path, actor: str) -> None:
    """Unpack a backup into a data folder that holds no case. The database comes last."""
    data.mkdir(0o700, parents=True, exist_ok=True)
    with closing(Store(data)) as store:
        if store.rows("SELECT 1 FROM procedures UNION SELECT 1 FROM signatures LIMIT 1"):
            raise StoreError(f"{data}: holds cases, which a restore would lose. Name a new folder.")
    with TemporaryDirectory(dir=data) as name:
        folder = Path(name)
        try:
            with zipfile.ZipFile(backup) as archive:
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
