"""Slow work that no tap and no frame ever waits for. Each job has a thread of its own."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from endoscore.edge.settings import read_settings
from endoscore.edge.store import outbox
from endoscore.edge.store.procedures import Store
from endoscore.edge.store.retention import apply_retention
from endoscore.edge.store.withdrawals import withdrawn_patients
from endoscore.errors import EndoscoreError

if TYPE_CHECKING:
    from endoscore.edge.records.dimse import WorklistItem

FIRST_RETRY_S, LAST_RETRY_S = 1.0, 300.0
HOUR_S = 3600.0
WORKLIST_EVERY_S = 30.0

log = logging.getLogger(__name__)


class BackgroundJob:
    """Runs its work again and again. After a failure it waits twice as long each time."""

    def __init__(self, name: str, work: Callable[[], bool], every_s: float) -> None:
        self._name = name
        self._work = work
        self._every_s = every_s
        self._woken = threading.Event()
        self.trouble = ""

    def start(self) -> None:
        threading.Thread(target=self._run, name=self._name, daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    def _attempt(self) -> bool:
        try:
            worked = self._work()
            self.trouble = ""
        except Exception as error:  # a job outlives anything; a stranger's text may name a patient
            trouble = (
                str(error)
                if isinstance(error, EndoscoreError)
                else f"It failed ({type(error).__name__})."
            )
            if trouble != self.trouble:
                log.error("%s: %s", self._name, trouble)
            worked = False
            self.trouble = trouble
        return worked

    def _run(self) -> None:
        retry_s = FIRST_RETRY_S
        while True:
            self._woken.clear()
            if self._attempt():
                retry_s = FIRST_RETRY_S
                wait_s = self._every_s
            else:
                retry_s, wait_s = min(2 * retry_s, LAST_RETRY_S), retry_s
            self._woken.wait(wait_s)
            time.sleep(0.05)


class BackgroundJobs:
    """The outbox, the worklist, the hub and retention, for one box."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._worklist_items: tuple[date | None, list[WorklistItem]] = None, []
        self.dispatchers = [
            BackgroundJob(name, partial(self._deliver, name), every_s=5)
            for name in ("archive", "folder", "fhir")
        ]
        self.worklist = BackgroundJob("worklist", self._ask_worklist, WORKLIST_EVERY_S)
        self.hub = BackgroundJob("hub", self._visit_hub, HOUR_S)
        self._retention = BackgroundJob("retention", self._tidy, HOUR_S)

    def start(self) -> None:
        for background_job in (*self.dispatchers, self.worklist, self.hub, self._retention):
            background_job.start()

    def send_now(self) -> None:
        for dispatcher in self.dispatchers:
            dispatcher.wake()

    @property
    def worklist_items(self) -> list[WorklistItem]:
        """Return today's, as last heard. They are never written to the disk."""
        day, worklist_items = self._worklist_items
        return worklist_items if day == date.today() else []

    def _ask_worklist(self) -> bool:
        if (worklist := read_settings(self._data).worklist).host:
            from endoscore.edge.records.dimse import query_worklist

            self._worklist_items = (today := date.today()), query_worklist(worklist, today)
        return True

    def _deliver(self, destination: str) -> bool:
        with closing(Store(self._data)) as store:
            if outbox.next_waiting(store, destination) is None:
                return True
            from endoscore.edge.records.dispatcher import deliver

            return deliver(store, destination)

    def _visit_hub(self) -> bool:
        if (hub := read_settings(self._data).hub).url:
            from endoscore.edge.sharing.hub_client import fetch_releases, send_contributions

            with closing(Store(self._data)) as store:
                if store.unfinished():
                    return False
                if hub.share or withdrawn_patients(store):
                    send_contributions(store, "box")
            fetch_releases(self._data)
        return True

    def _tidy(self) -> bool:
        with closing(Store(self._data)) as store:
            apply_retention(store, read_settings(self._data).clinic.keep_days)
        return True
