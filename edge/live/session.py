"""What the box does between and during procedures."""

import logging
import time
from collections.abc import Callable

from endoscore.edge.buttons.debounce import Press
from endoscore.edge.live.recorder import Recorder, is_inside
from endoscore.edge.live.status import STALE_AFTER_S, Status
from endoscore.edge.programs.registry import video_program_of
from endoscore.edge.scoring.analysis import Analyser
from endoscore.edge.scoring.frame import Area, Frame
from endoscore.edge.scoring.frame_result import NO_GRADE, FrameResult
from endoscore.edge.scoring.layout import LayoutTracker
from endoscore.edge.scoring.lesions import Outline
from endoscore.edge.scoring.locator import LocatedFrame, Locator
from endoscore.edge.scoring.site import active_profile
from endoscore.edge.settings import read_settings
from endoscore.edge.store.procedures import Store
from endoscore.edge.store.retention import LOW_GB, free_gb
from endoscore.edge.store.reviews import set_review_state
from endoscore.engines.bundle import Bundle
from endoscore.engines.slots import Slots
from endoscore.errors import BoxError, EndoscoreError

RESUME_WITHIN_S = 60.0  # any longer, and it may be another patient
LOOK_AROUND_EVERY_S = 1.0
WAIT_FOR_INSERTION_S = 900.0

log = logging.getLogger(__name__)


class Session:
    """Decides which frames belong to which case, as the button and the scope say."""

    def __init__(self, store: Store, bundle: Bundle, analyser: Analyser, before: Status) -> None:
        self._store = store
        self._bundle = bundle
        self._analyser = analyser
        self._look_around(time.monotonic())
        self._tracker = LayoutTracker()
        self._idle_reader = self._program.stream()
        self._frame_result = FrameResult(0, "")
        self._frame_time = 0.0
        self._inset: Area | None = None
        self._outlines = self._no_outlines
        self._press = ""
        self._pressed_at = 0.0
        self._recorder: Recorder | None = None
        self._ending: list[Recorder] = []
        self.while_saving: Callable[[], None] = lambda: None  # the last pictures can take seconds
        self._recover(before)

    def _look_around(self, now: float) -> None:
        """Take up what the engineer may change while the box runs. Never during a procedure."""
        data = self._store.data
        self._looked_at = now
        site = active_profile(data)
        self._scorer = Locator(self._analyser, site)
        self._program = video_program_of(self._bundle).at_site(self._bundle, site)
        self._rolled_back = bool(Slots(data).state().notice)
        self._settings = read_settings(data)
        self._disk_low = free_gb(data) < LOW_GB

    def _recover(self, before: Status) -> None:
        """Go on with the procedure that the last scorer was recording, and close any other."""
        recent = time.monotonic() - before.recorded_at < RESUME_WITHIN_S
        for procedure in self._store.unfinished():
            stored = self._store.get(procedure)
            if (
                procedure == before.procedure
                and recent
                and stored.manifest == self._program.manifest
            ):
                self._recorder = Recorder(self._store, procedure, before.origin, self._program)
            else:
                self._store.end(procedure, "interrupted")

    @property
    def _no_outlines(self) -> list[Outline] | None:
        return [] if self._program.outlines_things else None

    @property
    def is_idle(self) -> bool:
        return not (self._recorder or self._ending)

    def act(self, action: str) -> str:
        """Carry out a press, or say why not."""
        recorder = self._recorder
        now = time.monotonic()
        # The touchscreen says which it means, so that a second tap cannot undo the first.
        if action not in ("short", "long", "stop" if recorder else "start"):
            raise BoxError("The box is recording." if recorder else "The box is not recording.")
        self._press = "failed"
        self._pressed_at = now
        if action == "short" and recorder and self._has_been_away(now):
            self.stop()  # the stop was forgotten, and this press is for the next patient
            if not recorder.has_been_inside:  # whoever it was started for was called off
                self._discard(recorder.procedure)
        if self._recorder is None:
            self._press = "started"
            done = f"Started procedure {self._start()}."
        elif action != "long":
            self._press = "stopped"
            done = f"Stopped procedure {self.stop()}."
        elif self._frame_result.in_body and self._pressed_at - self._frame_time < STALE_AFTER_S:
            self._recorder.want_photograph()
            self._press = "photo kept"
            done = "Kept a photograph."
        else:
            self._press = "no photo"
            raise BoxError("no photograph was kept: the view is not of the inside of the body.")
        return done

    def _discard(self, procedure: int) -> None:
        with self._store.transaction():
            set_review_state(self._store, procedure, "discarded")
            self._store.audit("box", "discarded, as nothing was seen", procedure)

    def _has_been_away(self, now: float) -> bool:
        limit_s = self._settings.clinic.new_case_after_s
        return self._recorder is not None and self._recorder.absence_s(now) > limit_s

    def press(self, press: Press) -> None:
        try:
            self.act(press)
        except EndoscoreError as error:
            log.warning("%s", error)

    def _start(self) -> int:
        site = self._scorer.site
        manifest = self._program.manifest
        procedure = self._store.start(self._bundle.id, site.id if site else None, manifest)
        self._recorder = Recorder(self._store, procedure, time.monotonic(), self._program)
        self._frame_result = self._frame_result._replace(score=NO_GRADE)
        self._outlines = self._no_outlines
        return procedure

    def stop(self) -> int | None:
        recorder = self._recorder
        self._recorder = None
        if recorder is None:
            return None
        self._ending.append(recorder)
        self._finish()
        return recorder.procedure

    def _finish(self) -> None:
        """What a full disk refuses stays in memory, and is tried again."""
        self._ending = [one for one in self._ending if not one.finish(self.while_saving)]

    def _end_unasked(self, now: float) -> None:
        self.stop()
        self._press = "ended"
        self._pressed_at = now

    def close(self) -> None:
        """After a fault, save what there is, and leave the procedure for the next scorer."""
        if self._recorder:
            self._recorder.close(self.while_saving)

    def see(
        self, frame: Frame, is_intact: Callable[[], bool]
    ) -> tuple[FrameResult, LocatedFrame] | None:
        """Read a frame of the ring. Return what `keep` needs, if a procedure is under way."""
        located = self._scorer.locate(frame, self._tracker)
        analysis = self._scorer.analyse(located)
        if not is_intact():
            return None
        self._frame_time = frame.time
        self._inset = located.inset
        if self._recorder is None or frame.time < self._recorder.origin:
            self._frame_result = self._idle_reader.read(frame.time, analysis)._replace(
                score=NO_GRADE
            )
            return None
        self._frame_result = self._recorder.read(located, analysis)
        self._outlines = self._program.outlines(self._frame_result, located) or self._no_outlines
        returns = self._recorder.has_been_inside and is_inside(self._frame_result)
        if returns and self._has_been_away(frame.time):  # this may be the next patient
            self._end_unasked(frame.time)
            return None
        return self._frame_result, located

    def keep(self, frame_result: FrameResult, located: LocatedFrame) -> None:
        if self._recorder:
            self._recorder.add(frame_result, located)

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
        recorder = self._recorder
        frame_result = self._frame_result
        fresh = now - self._frame_time < STALE_AFTER_S
        score = (
            frame_result.score if recorder and fresh and frame_result.score != NO_GRADE else None
        )
        scale = self._program.scale
        failure = next((saving.failure for saving in (recorder, *self._ending) if saving), "")
        return Status(
            "fault" if failure else "recording" if recorder else "idle",
            hint="not saving" if failure else frame_result.reason if fresh else "no signal",
            detail=failure[:500],
            score=score,
            colour=scale.grades[score].colour if scale and score is not None else "",
            frame_time=self._frame_time,
            inset=self._inset,
            press=self._press,
            pressed_at=self._pressed_at,
            procedure=recorder.procedure if recorder else None,
            origin=recorder.origin if recorder else 0.0,
            recorded_at=now,
            engine=self._bundle.id,
            route=self._analyser.route,
            in_body=fresh and frame_result.in_body,
            blinded=self._settings.clinic.blinded,
            disk_low=self._disk_low,
            corner=self._settings.display.corner,
            rolled_back=self._rolled_back,
            outlines=self._outlines if recorder and fresh else self._no_outlines,
        )
