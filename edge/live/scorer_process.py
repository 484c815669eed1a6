"""The scorer process: always the newest frame, and the one place where presses take effect."""

import logging
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import cv2

from endoscore.edge.buttons.panel import Panel
from endoscore.edge.live import locks
from endoscore.edge.live.control import Control
from endoscore.edge.live.engine import choice_of, open_engine
from endoscore.edge.live.session import Session
from endoscore.edge.live.shared import Shared
from endoscore.edge.live.status import Status
from endoscore.edge.live.watchdog import Watchdog
from endoscore.edge.settings import Engine, Settings, read_settings
from endoscore.edge.store.procedures import Store
from endoscore.engines.bundle import Bundle
from endoscore.engines.runtime.onnx_library import check_onnx_runtime
from endoscore.errors import BoxError, EndoscoreError, EngineError, StoreError

POLL_S = 0.001
BEAT_EVERY_S = 0.1
RETRY_AFTER_S = 20.0
LOOK_EVERY_S = 0.5
SWITCH_WITHIN_S = 25.0  # to close or open an engine, which may mean compiling the kernels

log = logging.getLogger(__name__)


class ScorerProcess:
    """The loop that takes frames and presses, and feeds the watchdog."""

    def __init__(self, data: Path, settings: Settings) -> None:
        self._data = data
        self._settings = settings
        self._shared = Shared.open(data)
        self._watchdog = Watchdog()
        self._control = Control(data)
        self._stopping = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)

    def _stop(self, *_: Any) -> None:
        self._stopping = True

    def run(self) -> int:
        before = self._shared.status
        with closing(Panel(self._settings.button)) as panel:
            try:
                self._await_text_detector(panel)
                while not self._stopping:
                    self._serve(before, panel)
                    before = Status("starting", hint="new engine")
                    self._publish(before, panel)
            except EndoscoreError as error:
                # The picture goes on. Show the fault for a while, then start afresh, because a
                # CUDA context never recovers.
                log.error("%s", error)
                hint = "engine fault" if isinstance(error, EngineError) else "see engineer"
                fault = Status("fault", hint=hint, detail=str(error)[:500])
                retry_at = time.monotonic() + RETRY_AFTER_S
                choice = self._choice()
                while (
                    not self._stopping and time.monotonic() < retry_at and choice == self._choice()
                ):
                    self._stand_by(fault, panel)
                return int(not self._stopping)
        return 0

    def _await_text_detector(self, panel: Panel) -> None:
        """No picture may be stored without it, so show the fault now, not during a procedure."""
        told = False
        while not self._stopping:
            try:
                with self._watchdog.patient_for(SWITCH_WITHIN_S):
                    check_onnx_runtime()
                return
            except EngineError as error:
                if not told:
                    log.error("%s", error)
                told = True
                self._stand_by(Status("fault", hint="see engineer", detail=str(error)), panel)

    def _engine(self) -> Engine:
        """The program can be changed on the engineer's screen, while the box runs."""
        with suppress(EndoscoreError):
            program = read_settings(self._data).engine.program
            return self._settings.engine.model_copy(update={"program": program})
        return self._settings.engine

    def _choice(self) -> object:
        return choice_of(self._data, self._engine())

    def _stand_by(self, status: Status, panel: Panel) -> None:
        def refuse(_: str) -> str:
            raise BoxError(f"the box is not ready: {status.detail}")

        self._control.answer(refuse)
        panel.presses()
        last = self._shared.status  # a procedure under way is remembered for the next scorer
        kept = {name: getattr(last, name) for name in ("procedure", "origin", "recorded_at")}
        self._publish(status._replace(**kept), panel)
        time.sleep(BEAT_EVERY_S)

    def _publish(self, status: Status, panel: Panel) -> None:
        self._shared.status = status._replace(beat=time.monotonic(), button_fault=panel.fault)
        panel.show(status.state)
        self._watchdog.ping()

    def _build_plan(self, bundle: Bundle, panel: Panel) -> None:
        """In a process of its own, which gives the builder's memory back when it ends."""
        command = ["nice", sys.executable, "-m", "endoscore", "engine", "build"]
        command += ["--data", str(self._data), "--model", str(bundle.path)]
        building = Status("starting", hint="building engine", detail="it is building its engine.")
        with TemporaryFile("w+") as output, subprocess.Popen(command, stderr=output) as builder:
            while builder.poll() is None:
                self._stand_by(building, panel)
                if self._stopping:
                    builder.kill()
            output.seek(0)
            if self._stopping:
                raise BoxError("the box was stopped while it built its engine.")
            if builder.returncode:
                raise EngineError(["the engine's build was ended", *output][-1].strip())

    def _serve(self, before: Status, panel: Panel) -> None:
        """Score until the box stops or, between procedures, another engine is chosen."""
        engine = self._engine()
        ring = self._shared.ring
        with ExitStack() as closing_down, ExitStack() as stack:
            store = stack.enter_context(closing(Store(self._data)))

            def tell(notice: str) -> None:
                log.error("%s", notice)
                with suppress(StoreError):
                    store.audit("box", "rolled back an engine that failed at start")

            build = partial(self._build_plan, panel=panel)
            choice = choice_of(self._data, engine)
            with self._watchdog.patient_for(SWITCH_WITHIN_S):
                bundle, analyser = stack.enter_context(
                    open_engine(engine, self._data, ring, build, tell)
                )
                session = stack.enter_context(closing(Session(store, bundle, analyser, before)))
            log.info("scoring with engine %s: %s", bundle.id, analyser.route)

            def publish() -> None:
                status = session.status(time.monotonic())
                self._publish(status._replace(pinned=bool(engine.bundle)), panel)

            session.while_saving = publish
            published_at = looked_at = 0.0
            while not self._stopping:
                self._control.answer(session.act)
                for press in panel.presses():
                    session.press(press)
                frame = ring.take()
                shot_and_frame_result = frame and session.see(frame, ring.is_intact)
                now = time.monotonic()
                if frame or now - published_at > BEAT_EVERY_S:
                    published_at = now
                    publish()
                if shot_and_frame_result:
                    session.keep(*shot_and_frame_result)  # after the badge has its grade
                session.tick(now)
                if session.is_idle and now - looked_at > LOOK_EVERY_S:
                    looked_at = now
                    if self._choice() != choice:
                        closing_down.enter_context(self._watchdog.patient_for(SWITCH_WITHIN_S))
                        return
                if frame is None:
                    select.select([self._control.socket], [], [], POLL_S)
            session.stop()


def run_scorer(data: Path, settings: Settings) -> int:
    cv2.setNumThreads(1)
    with locks.hold(data, "scorer"):
        pid_file = data / "scorer.pid"
        pid_file.write_text(f"{os.getpid()}\n")
        try:
            return ScorerProcess(data, settings).run()
        finally:
            pid_file.unlink(missing_ok=True)
