"""Free space, and deleting cases that need no longer be kept."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

from endoscore.edge.clock import EARLIEST_YEAR
from endoscore.edge.store.procedures import Store

LOW_GB, FULL_GB = 10, 1
DISCARDED_KEPT_DAYS = 7


def free_gb(folder: Path) -> float:
    return shutil.disk_usage(folder).free / 1e9


def apply_retention(store: Store, keep_days: int | None) -> int:
    """Delete discarded cases, and old ones that are both signed and kept somewhere else."""
    now = datetime.now().astimezone()
    deleted = 0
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
