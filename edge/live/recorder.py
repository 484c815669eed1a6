"""Record one procedure. The disk is written on another thread, so scoring never waits for it."""

import logging
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from endoscore.edge.programs.content import Item, PictureKind
from endoscore.edge.programs.interface import VideoProgram
from endoscore.edge.scoring.analysis import Analysis
from endoscore.edge.scoring.frame_result import FROZEN, FrameResult
from endoscore.edge.scoring.locator import LocatedFrame
from endoscore.edge.scoring.timeline import pack
from endoscore.edge.store.procedures import Store
from endoscore.errors import StoreError

FLUSH_EVERY_S = 0.4
MAX_WAITING_PICTURES = 16  # a stalled disk must not use up the memory
MAX_UNSAVED_PICTURES = 1200  # as JPEG: half an hour's. Review says if the score's own is missing.
HUNG_AFTER_S, MEANWHILE_EVERY_S = 10.0, 0.1  # for one picture, whose text takes a second to find
NEW_FREEZE_AFTER_S = 0.5  # of movement; less is the codec or the cable

log = logging.getLogger(__name__)


def is_inside(frame_result: FrameResult) -> bool:
    """A card that has lost its signal may repeat the last view for ever."""
    return frame_result.in_body and frame_result.reason != FROZEN


class Recorder:
    """Writes one procedure's timeline and pictures as they come."""

    def __init__(
        self, store: Store, procedure: int, origin: float, program: VideoProgram[Any]
    ) -> None:
        self.procedure = procedure
        self.origin = origin
        self._store = store
        self._disk = ThreadPoolExecutor(1, "store", os.nice, (10,))
        self._program = program
        self._slot = program.keeper()
        self._reader = program.stream(store.next_item(procedure))
        self._frame_results: list[FrameResult] = []
        self._unsaved: deque[bytes] = deque()
        self._unsaved_pictures: deque[tuple[FrameResult, PictureKind, bytes, Item | None]] = deque()
        self._pictures: deque[Future[None]] = deque()
        self._flushed_at = origin
        self._frozen_at = -NEW_FREEZE_AFTER_S
        self._photograph_wanted = False
        self.failure = ""
        earlier = store.timeline(procedure)  # of the scorer before this one
        inside = earlier["time"][earlier["in_body"] & (earlier["reason"] != FROZEN.encode())]
        self.has_been_inside = bool(len(inside))
        self._absent_since = float(inside.max(initial=0))

    def absence_s(self, now: float) -> float:
        """Return how long ago the scope last moved inside the body, or was first waited for."""
        return now - self.origin - self._absent_since

    def read(self, located: LocatedFrame, analysis: Analysis | str) -> FrameResult:
        return self._reader.read(round(located.frame.time - self.origin, 4), analysis)

    def want_photograph(self) -> None:
        self._photograph_wanted = True

    def add(self, frame_result: FrameResult, located: LocatedFrame) -> None:
        """Take a frame that still lies in the ring, and copy it only if it is to be kept."""
        self._frame_results.append(frame_result)
        if is_inside(frame_result):
            self.has_been_inside = True
            self._absent_since = frame_result.time
        self._save_best(frame_result.time)
        if self._slot.wants(frame_result):
            self._slot.hold(frame_result, located.copy())
        if frame_result.reason == FROZEN:
            if frame_result.in_body and frame_result.time - self._frozen_at >= NEW_FREEZE_AFTER_S:
                self._save_picture(frame_result, located.copy(), "freeze")
            self._frozen_at = frame_result.time
        if self._photograph_wanted and frame_result.in_body:
            self._save_picture(frame_result, located.copy(), "photograph")
        self._photograph_wanted = False

    def tick(self, now: float) -> None:
        """Save what is due, whether or not frames are arriving."""
        if now - self._flushed_at >= FLUSH_EVERY_S:
            self._flushed_at = now
            self._save_best(now - self.origin - FLUSH_EVERY_S / 4)
            self._flush()

    def close(self, meanwhile: Callable[[], None]) -> None:
        """Wait until everything is on disk, and call `meanwhile` as long as that makes progress."""
        self._save_best(None)
        if self._frame_results:
            self._flush()
        for picture in self._pictures:
            for _ in range(round(HUNG_AFTER_S / MEANWHILE_EVERY_S)):
                if wait([picture], MEANWHILE_EVERY_S).done:
                    break
                meanwhile()
            wait([picture])
        self._disk.shutdown()

    def finish(self, meanwhile: Callable[[], None]) -> bool:
        """End the procedure on disk. If that fails, say so, and it can be called again."""

        def end() -> None:
            self._save_the_unsaved()
            self._store.end(self.procedure, "finished")

        self.close(meanwhile)
        self._attempt(end)
        return not self.failure

    def _save_best(self, time: float | None) -> None:
        for best in self._slot.release(time):
            self._save_picture(*best, "candidate")

    def _save_picture(
        self, frame_result: FrameResult, located: LocatedFrame, kind: PictureKind
    ) -> None:
        def redact() -> None:
            item = self._program.item(frame_result, located)
            if len(self._unsaved_pictures) < MAX_UNSAVED_PICTURES:
                self._unsaved_pictures.append((frame_result, kind, located.jpeg(), item))
            self._attempt(self._save_the_unsaved)

        while self._pictures and self._pictures[0].done():
            self._pictures.popleft().result()
        if len(self._pictures) < MAX_WAITING_PICTURES:
            self._pictures.append(self._disk.submit(redact))
        else:
            self.failure = "the disk is too slow to keep the pictures. Check the disk."

    def _save_the_unsaved(self) -> None:
        """What the disk refused is tried again."""
        while self._unsaved:
            self._store.add_frame_results(self.procedure, self._unsaved[0])
            self._unsaved.popleft()
        while self._unsaved_pictures:
            shown, kind, jpeg, item = self._unsaved_pictures[0]
            self._store.add_picture(self.procedure, shown.time, kind, jpeg, shown.levels)
            if item:
                self._store.put_item(self.procedure, *item)
            self._unsaved_pictures.popleft()

    def _flush(self) -> None:
        if self._frame_results:
            self._unsaved.append(pack(self._frame_results))
            self._frame_results.clear()
        if self._unsaved or self._unsaved_pictures:
            self._disk.submit(self._attempt, self._save_the_unsaved)

    def _attempt(self, save: Callable[[], None]) -> None:
        try:
            save()
            self.failure = ""
        except StoreError as error:
            if not self.failure:
                log.error("%s", error)
            self.failure = str(error)
