"""Slow work that no tap and no frame ever waits for. Each errand has a thread of its own."""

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

from edge.settings import read_settings
from edge.store import outbox
from edge.store.history import withdrawn_patients
from edge.store.procedures import Store
from edge.store.upkeep import apply_retention
from engines.errors import EndoscoreError

if TYPE_CHECKING:
    from edge.records.peers import Booking

FIRST_RETRY_S, LAST_RETRY_S = 1.0, 300.0
HOUR_S = 3600.0
WORKLIST_EVERY_S = 30.0

log = logging.getLogger(__name__)


class Errand:
    """Runs its work again and again. After a failure it waits twice as long each time."""

    def __init__(self, name: str, work: Callable[[], bool], every_s: float) -> None:
        self._name, self._work, self._every_s = name, work, every_s
        self._woken = threading.Event()
        self.trouble = ""

    def start(self) -> None:
        threading.Thread(target=self._run, name=self._name, daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    def _attempt(self) -> bool:
        try:
            worked, self.trouble = self._work(), ""
        except (
            Exception
        ) as error:  # an errand outlives anything; a stranger's text may name a patient
            trouble = (
                str(error)
                if isinstance(error, EndoscoreError)
                else f"It failed ({type(error).__name__})."
            )
            if trouble != self.trouble:
                log.error("%s: %s", self._name, trouble)
            worked, self.trouble = False, trouble
        return worked

    def _run(self) -> None:
        retry_s = FIRST_RETRY_S
        while True:
            self._woken.clear()
            if self._attempt():
                retry_s, wait_s = FIRST_RETRY_S, self._every_s
            else:
                retry_s, wait_s = min(2 * retry_s, LAST_RETRY_S), retry_s
            self._woken.wait(wait_s)
            time.sleep(0.05)


class Errands:
    def __init__(self, data: Path) -> None:
        self._data = data
        self._bookings: tuple[date | None, list[Booking]] = None, []
        self.couriers = [
            Errand(name, partial(self._deliver, name), every_s=5)
            for name in ("archive", "folder", "fhir")
        ]
        self.worklist = Errand("worklist", self._ask_worklist, WORKLIST_EVERY_S)
        self.hub = Errand("hub", self._visit_hub, HOUR_S)
        self._retention = Errand("retention", self._tidy, HOUR_S)

    def start(self) -> None:
        for errand in (*self.couriers, self.worklist, self.hub, self._retention):
            errand.start()

    def send_now(self) -> None:
        for courier in self.couriers:
            courier.wake()

    @property
    def bookings(self) -> list[Booking]:
        """Return today's, as last heard. They are never written to the disk."""
        day, bookings = self._bookings
        return bookings if day == date.today() else []

    def _ask_worklist(self) -> bool:
        if (worklist := read_settings(self._data).worklist).host:
            from edge.records.peers import bookings_of

            self._bookings = (today := date.today()), bookings_of(worklist, today)
        return True

    def _deliver(self, destination: str) -> bool:
        with closing(Store(self._data)) as store:
            if outbox.next_waiting(store, destination) is None:
                return True
            from edge.records.courier import deliver

            return deliver(store, destination)

    def _visit_hub(self) -> bool:
        if (hub := read_settings(self._data).hub).url:
            from edge.sharing.hub_client import fetch_releases, send_contributions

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
