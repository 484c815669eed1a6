"""What the box does between and during procedures."""

import logging
import time
from collections.abc import Callable

from edge.buttons.debounce import Press
from edge.live.recorder import Recorder, is_inside
from edge.live.status import STALE_AFTER_S, Outline, Status
from edge.programs.hysteroscopy import colour_of
from edge.scoring.analysis import Analyser
from edge.scoring.following import reader_for
from edge.scoring.frame import Area, Frame
from edge.scoring.layout import LayoutTracker
from edge.scoring.scorer import Locator, Shot
from edge.scoring.site import active_profile, manifest_at_site
from edge.scoring.stream import NO_GRADE, Reading
from edge.settings import read_settings
from edge.store.procedures import Store
from edge.store.upkeep import LOW_GB, free_gb
from engines.bundle import Bundle
from engines.errors import BoxError, EndoscoreError
from engines.manifest import ColitisManifest, LiveManifest
from engines.slots import Slots

RESUME_WITHIN_S = 60.0  # any longer, and it may be another patient
LOOK_AROUND_EVERY_S = 1.0
WAIT_FOR_INSERTION_S = 900.0
MAX_OUTLINES = 8

log = logging.getLogger(__name__)


class Session:
    def __init__(self, store: Store, bundle: Bundle, analyser: Analyser, before: Status) -> None:
        self._store, self._bundle, self._analyser = store, bundle, analyser
        self._look_around(time.monotonic())
        self._tracker, self._idle_reader = LayoutTracker(), reader_for(self._manifest)
        self._reading, self._frame_time = Reading(0, ""), 0.0
        self._inset: Area | None = None
        self._outlines: list[Outline] = []
        self._press, self._pressed_at = "", 0.0
        self._recorder: Recorder | None = None
        self._ending: list[Recorder] = []
        self._recover(before)

    def _look_around(self, now: float) -> None:
        """Take up what the engineer may change while the box runs. Never during a procedure."""
        data, self._looked_at = self._store.data, now
        site = active_profile(data)
        self._scorer = Locator(self._analyser, site)
        self._manifest: LiveManifest = self._bundle.live_manifest()
        if isinstance(self._manifest, ColitisManifest):
            self._manifest = manifest_at_site(self._bundle, site)
        self._rolled_back = bool(Slots(data).state().notice)
        self._settings = read_settings(data)
        self._disk_low = free_gb(data) < LOW_GB

    def _recover(self, before: Status) -> None:
        """Go on with the procedure that the last scorer was recording, and close any other."""
        recent = time.monotonic() - before.recorded_at < RESUME_WITHIN_S
        for procedure in self._store.unfinished():
            stored = self._store.get(procedure)
            if procedure == before.procedure and recent and stored.manifest == self._manifest:
                self._recorder = Recorder(self._store, procedure, before.origin, self._manifest)
            else:
                self._store.end(procedure, "interrupted")

    @property
    def is_idle(self) -> bool:
        return not (self._recorder or self._ending)

    def act(self, action: str) -> str:
        """Carry out a press, or say why not."""
        recorder, now = self._recorder, time.monotonic()
        # The touchscreen says which it means, so that a second tap cannot undo the first.
        if action not in ("short", "long", "stop" if recorder else "start"):
            raise BoxError("The box is recording." if recorder else "The box is not recording.")
        self._press, self._pressed_at = "failed", now
        forgotten = action == "short" and self._has_been_away(now)
        if forgotten and recorder and recorder.has_been_inside:
            self.stop()  # the stop was forgotten, and this press is for the next patient
        if self._recorder is None:
            self._press, done = "started", f"Started procedure {self._start()}."
        elif forgotten:  # it is still empty, so it can be the next patient's
            self._recorder.wait_anew(now)
            self._press, done = "started", f"Started procedure {self._recorder.procedure}."
        elif action != "long":
            self._press, done = "stopped", f"Stopped procedure {self.stop()}."
        elif self._reading.in_body and self._pressed_at - self._frame_time < STALE_AFTER_S:
            self._recorder.want_photograph()
            self._press, done = "photo kept", "Kept a photograph."
        else:
            self._press = "no photo"
            raise BoxError("no photograph was kept: the view is not of the inside of the body.")
        return done

    def _has_been_away(self, now: float) -> bool:
        limit_s = self._settings.clinic.new_case_after_s
        return self._recorder is not None and self._recorder.absence_s(now) > limit_s

    def press(self, press: Press) -> None:
        try:
            self.act(press)
        except EndoscoreError as error:
            log.warning("%s", error)

    def _start(self) -> int:
        site, manifest = self._scorer.site, self._manifest
        procedure = self._store.start(self._bundle.id, site.id if site else None, manifest)
        self._recorder = Recorder(self._store, procedure, time.monotonic(), manifest)
        self._reading = self._reading._replace(score=NO_GRADE)
        self._outlines = []
        return procedure

    def stop(self) -> int | None:
        recorder, self._recorder = self._recorder, None
        if recorder is None:
            return None
        self._ending.append(recorder)
        self._finish()
        return recorder.procedure

    def _finish(self) -> None:
        """What a full disk refuses stays in memory, and is tried again."""
        self._ending = [recorder for recorder in self._ending if not recorder.finish()]

    def _end_unasked(self, now: float) -> None:
        self.stop()
        self._press, self._pressed_at = "ended", now

    def close(self) -> None:
        """After a fault, save what there is, and leave the procedure for the next scorer."""
        if self._recorder:
            self._recorder.close()

    def see(self, frame: Frame, is_intact: Callable[[], bool]) -> tuple[Reading, Shot] | None:
        """Read a frame of the ring. Return what `keep` needs, if a procedure is under way."""
        shot = self._scorer.locate(frame, self._tracker)
        analysis = self._scorer.analyse(shot)
        if not is_intact():
            return None
        self._frame_time, self._inset = frame.time, shot.inset
        if self._recorder is None or frame.time < self._recorder.origin:
            self._reading = self._idle_reader.read(frame.time, analysis)._replace(score=NO_GRADE)
            return None
        self._reading = self._recorder.read(shot, analysis)
        self._outlines = self._outlines_of(self._reading, shot)
        returns = self._recorder.has_been_inside and is_inside(self._reading)
        if returns and self._has_been_away(frame.time):  # this may be the next patient
            self._end_unasked(frame.time)
            return None
        return self._reading, shot

    def _outlines_of(self, reading: Reading, shot: Shot) -> list[Outline]:
        outlines, (_, _, width, height) = [], shot.frame.screen
        for lesion in reading.lesions[:MAX_OUTLINES]:
            assert shot.picture and not isinstance(self._manifest, ColitisManifest)
            box, classes = lesion.on_screen(shot.picture), self._manifest.classes
            corners = box.x / width, box.y / height, box.right / width, box.bottom / height
            label = classes[lesion.kind]
            outlines.append(
                Outline(
                    tuple(round(one, 4) for one in corners), colour_of(label, classes), label[:30]
                )
            )
        return outlines

    def _colour_of(self, score: int) -> str:
        assert isinstance(self._manifest, ColitisManifest)
        return self._manifest.scale.grades[score].colour

    def keep(self, reading: Reading, shot: Shot) -> None:
        if self._recorder:
            self._recorder.add(reading, shot)

    def tick(self, now: float) -> None:
        if self._recorder is None:
            if now - self._looked_at > LOOK_AROUND_EVERY_S:
                self._finish()
                self._look_around(now)
            return
        self._recorder.tick(now)
        inside = self._recorder.has_been_inside
        limit_s = self._settings.clinic.end_after_s if inside else WAIT_FOR_INSERTION_S
        if self._recorder.absence_s(now) > limit_s:
            self._end_unasked(now)

    def status(self, now: float) -> Status:
        recorder, reading = self._recorder, self._reading
        fresh = now - self._frame_time < STALE_AFTER_S
        score = reading.score if recorder and fresh and reading.score != NO_GRADE else None
        failure = next((one.failure for one in (recorder, *self._ending) if one), "")
        return Status(
            "fault" if failure else "recording" if recorder else "idle",
            hint="not saving" if failure else reading.reason if fresh else "no signal",
            detail=failure[:500],
            score=score,
            colour="" if score is None else self._colour_of(score),
            frame_time=self._frame_time,
            inset=self._inset,
            press=self._press,
            pressed_at=self._pressed_at,
            procedure=recorder.procedure if recorder else None,
            origin=recorder.origin if recorder else 0.0,
            recorded_at=now,
            engine=self._bundle.id,
            route=self._analyser.route,
            in_body=fresh and reading.in_body,
            blinded=self._settings.clinic.blinded,
            disk_low=self._disk_low,
            corner=self._settings.display.corner,
            rolled_back=self._rolled_back,
            outlines=None
            if self._manifest.program == "colitis"
            else self._outlines
            if recorder and fresh
            else [],
        )
