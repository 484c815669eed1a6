"""Record one procedure. The disk is written on another thread, so scoring never waits for it."""

import logging
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from edge.scoring.analysis import Analysis
from edge.scoring.following import keeper_for, reader_for
from edge.scoring.frame import Area
from edge.scoring.lesions import item_of
from edge.scoring.scorer import Shot
from edge.scoring.stream import FROZEN, Reading
from edge.scoring.timeline import pack
from edge.store.procedures import PictureKind, Store
from engines.errors import StoreError
from engines.manifest import HysteroscopyManifest, LiveManifest

FLUSH_EVERY_S = 0.4
MAX_WAITING_PICTURES = 16  # a stalled disk must not use up the memory
NEW_FREEZE_AFTER_S = 0.5  # of movement; less is the codec or the cable

log = logging.getLogger(__name__)


def is_inside(reading: Reading) -> bool:
    """A card that has lost its signal may repeat the last view for ever."""
    return reading.in_body and reading.reason != FROZEN


class Recorder:
    def __init__(self, store: Store, procedure: int, origin: float, manifest: LiveManifest) -> None:
        self.procedure, self.origin = procedure, origin
        self._store, self._disk = store, ThreadPoolExecutor(1, "store", os.nice, (10,))
        self._manifest, self._slot = manifest, keeper_for(manifest)
        self._reader = reader_for(manifest, store.next_item(procedure))
        self._readings: list[Reading] = []
        self._unsaved: deque[bytes] = deque()
        self._pictures: deque[Future[None]] = deque()
        self._flushed_at, self._frozen_at = origin, -NEW_FREEZE_AFTER_S
        self._photograph_wanted = False
        self.failure = ""
        earlier = store.timeline(procedure)  # of the scorer before this one
        inside = earlier["time"][earlier["in_body"] & (earlier["reason"] != FROZEN.encode())]
        self.has_been_inside, self._absent_since = bool(len(inside)), float(inside.max(initial=0))

    def absence_s(self, now: float) -> float:
        """Return how long ago the scope last moved inside the body, or was first waited for."""
        return now - self.origin - self._absent_since

    def wait_anew(self, now: float) -> None:
        self._absent_since = now - self.origin

    def read(self, shot: Shot, analysis: Analysis | None) -> Reading:
        return self._reader.read(round(shot.frame.time - self.origin, 4), analysis)

    def want_photograph(self) -> None:
        self._photograph_wanted = True

    def add(self, reading: Reading, shot: Shot) -> None:
        """Take a frame that still lies in the ring, and copy it only if it is to be kept."""
        self._readings.append(reading)
        if is_inside(reading):
            self.has_been_inside, self._absent_since = True, reading.time
        self._save_best(reading.time)
        if self._slot.wants(reading):
            self._slot.hold(reading, shot.copy())
        if reading.reason == FROZEN:
            if reading.in_body and reading.time - self._frozen_at >= NEW_FREEZE_AFTER_S:
                self._save_picture(reading, shot.copy(), "freeze")
            self._frozen_at = reading.time
        if self._photograph_wanted and reading.in_body:
            self._save_picture(reading, shot.copy(), "photograph")
        self._photograph_wanted = False

    def tick(self, now: float) -> None:
        """Save what is due, whether or not frames are arriving."""
        if now - self._flushed_at >= FLUSH_EVERY_S:
            self._flushed_at = now
            self._save_best(now - self.origin - FLUSH_EVERY_S / 4)
            self._flush()

    def close(self) -> None:
        """Wait until everything is on disk."""
        self._save_best(None)
        if self._readings:
            self._flush()
        self._disk.shutdown()

    def finish(self) -> bool:
        """End the procedure on disk. If that fails, say so, and it can be called again."""

        def end() -> None:
            self._save_readings()
            self._store.end(self.procedure, "finished")

        self.close()
        self._attempt(end)
        return not self.failure

    def _save_best(self, time: float | None) -> None:
        for best in self._slot.release(time):
            self._save_picture(*best, "candidate")

    def _save_picture(self, reading: Reading, shot: Shot, kind: PictureKind) -> None:
        def save() -> None:
            self._store.add_picture(self.procedure, reading.time, kind, shot.jpeg(), reading.levels)
            if (lesion := reading.best) and shot.picture:
                assert isinstance(self._manifest, HysteroscopyManifest)
                stored = Area(0, 0, *shot.picture[2:])
                content = item_of(lesion, stored, self._manifest.classes) | {
                    "alone": len(reading.lesions) == 1
                }
                self._store.put_item(self.procedure, lesion.number, reading.time, content)

        while self._pictures and self._pictures[0].done():
            self._pictures.popleft().result()
        if len(self._pictures) < MAX_WAITING_PICTURES:
            self._pictures.append(self._disk.submit(self._attempt, save))
        else:
            self.failure = "the disk is too slow to keep the pictures. Check the disk."

    def _save_readings(self) -> None:
        while self._unsaved:  # what a full disk refused is tried again
            self._store.add_readings(self.procedure, self._unsaved[0])
            self._unsaved.popleft()

    def _flush(self) -> None:
        if self._readings:
            self._unsaved.append(pack(self._readings))
            self._readings.clear()
        if self._unsaved:
            self._disk.submit(self._attempt, self._save_readings)

    def _attempt(self, save: Callable[[], None]) -> None:
        try:
            save()
            self.failure = ""
        except StoreError as error:
            if not self.failure:
                log.error("%s", error)
            self.failure = str(error)
