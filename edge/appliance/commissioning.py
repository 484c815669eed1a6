"""Ask of a new box everything that only its hardware can answer, with the engineer beside it."""

import json
import os
import pwd
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from endoscore.edge.appliance.doctor import CheckResult, output_of
from endoscore.edge.live import locks
from endoscore.edge.live.shared import Shared
from endoscore.edge.settings import Settings
from endoscore.engines.runtime import jetson
from endoscore.errors import BoxError

FORMAT = 1
SCORER_UNIT = "endoscore-scorer.service"
DELAY_TARGET_MS = 5.0
LOOK_EVERY_S = 0.05
ACT_WITHIN_S = 60
# None of these prints anything about a patient.
FACTS = {
    "kernel": ("uname", "-srm"),
    "cores online": ("cat", "/sys/devices/system/cpu/online"),
    "NVIDIA's packages": ("dpkg-query", "-W", "nvidia-jetpack", "nvidia-l4t-gstreamer", "tensorrt"),
    "capture": ("v4l2-ctl", "--list-devices"),
    "outputs": ("ls", "-l", "/dev/dri/by-path"),
    "units": ("systemctl", "show", "endoscore-*", "-p", "Id,ActiveState,Result,NRestarts"),
    "log": ("journalctl", "-u", "endoscore-*", "-b", "-n", "200", "--no-hostname", "--no-pager"),
}


class Engineer(Protocol):
    """The person beside the box."""

    def agrees(self, question: str) -> bool: ...

    def tell(self, instruction: str) -> None: ...


def facts() -> dict[str, str]:
    return {"board": jetson.describe()} | {name: output_of(*words) for name, words in FACTS.items()}


def _happens(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + ACT_WITHIN_S
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(LOOK_EVERY_S)
    return True


class Commissioning:
    """Runs the checks on a box that is running, with a scope plugged in."""

    def __init__(self, data: Path, settings: Settings, engineer: Engineer, seconds: float) -> None:
        if not locks.is_running(data, ("video",)):
            raise BoxError(
                "the box is not running. Start it: sudo systemctl start endoscore.target"
            )
        self._data = data
        self._settings = settings
        self._engineer = engineer
        self._seconds = seconds
        self._shared = Shared.open(data)
        self._refuse_during_procedure()

    def _refuse_during_procedure(self) -> None:
        if self._shared.status.procedure:
            raise BoxError("a procedure is being recorded. Try after it.")

    def checks(self) -> Iterator[tuple[str, CheckResult]]:
        yield "delay", self._delay()
        yield "picture", self._by_eye("Is the picture smooth, in its own shape, with the badge?")
        yield "colour", self._by_eye("Do the processor's colour bars match the direct feed's?")
        yield "signal loss", self._unplugged("video cable", lambda: self._shared.signal.problem)
        yield (
            "monitor loss",
            self._unplugged("monitor", lambda: self._shared.signal.monitor_problem),
        )
        yield "stick", self._stick()
        if self._settings.kiosk.card:
            yield (
                "touch",
                self._by_eye("Does the touchscreen fill its screen, and follow a finger?"),
            )
        with self._without_the_scorer():
            self._engineer.tell("Press the button when its light blinks.")
            for found in self._as_the_box("doctor", "--press"):
                yield found.pop("check"), CheckResult(**found)
            yield "targets", self._targets()
        yield "light", self._by_eye("Did the button's light blink?")

    def _delay(self) -> CheckResult:
        delays = []
        for _ in range(round(self._seconds / LOOK_EVERY_S)):
            time.sleep(LOOK_EVERY_S)
            signal = self._shared.signal
            if problem := signal.problem or signal.monitor_problem:
                return CheckResult("fail", problem, "Plug in the processor and the monitor.")
            delays.append(signal.delay_ms)
        median, slow = np.quantile(delays, [0.5, 0.99])
        detail = f"median {median:.1f} ms, 99th percentile {slow:.1f} ms, for {signal.mode}"
        if slow < DELAY_TARGET_MS:
            return CheckResult("ok", detail)
        return CheckResult("warn", detail, "Use the loop-through wiring.")

    def _by_eye(self, question: str) -> CheckResult:
        if self._engineer.agrees(question):
            return CheckResult("ok", f"{question} Yes.")
        return CheckResult("fail", f"{question} No.", "Send a photograph with the report.")

    def _unplugged(self, thing: str, problem: Callable[[], str]) -> CheckResult:
        if not self._engineer.agrees(f"Can you unplug the {thing} now?"):
            return CheckResult("skip", "not tried")
        self._engineer.tell(f"Unplug the {thing}.")
        if not _happens(problem):
            return CheckResult("fail", "the box did not notice", "Send this report.")
        noticed = problem()
        self._engineer.tell("Plug it in again.")
        if not _happens(lambda: not problem()):
            return CheckResult("fail", problem(), "Send this report.")
        seen = self._by_eye("Is the picture back?")
        return seen._replace(detail=f"{noticed.rstrip('.')}. {seen.detail}")

    def _stick(self) -> CheckResult:
        def mounted() -> list[Path]:
            return [folder for folder in self._settings.web.usb.glob("*") if folder.is_mount()]

        if not self._engineer.agrees("Is a USB stick plugged in?"):
            return CheckResult("skip", "not tried")
        if not _happens(mounted):
            return CheckResult("fail", "it was not mounted", "Format it as FAT32.")
        kinds = (output_of("findmnt", "-no", "FSTYPE", str(folder)).strip() for folder in mounted())
        return CheckResult("ok", f"mounted as {', '.join(kinds)}")

    @contextmanager
    def _without_the_scorer(self) -> Iterator[None]:
        """Free the GPU and the button's pins. The picture stays on the monitor."""
        self._refuse_during_procedure()
        is_a_unit = output_of("systemctl", "is-active", SCORER_UNIT).strip() == "active"
        if is_a_unit and subprocess.run(["systemctl", "stop", SCORER_UNIT]).returncode:
            raise BoxError("the scorer cannot be stopped. Run this with sudo.")
        try:
            yield
        finally:
            if is_a_unit:
                subprocess.run(["systemctl", "start", "--no-block", SCORER_UNIT])

    def _as_the_box(self, *words: str) -> list[dict[str, Any]]:
        """Run a command as the data's owner, so that root leaves none of its own files there."""
        command = [sys.executable, "-m", "endoscore", *words, "--json", "--data", str(self._data)]
        owner = self._data.stat().st_uid
        if os.geteuid() != owner:
            command = ["runuser", "-u", pwd.getpwuid(owner).pw_name, "--", *command]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def _targets(self) -> CheckResult:
        for timings in self._as_the_box("bench", "--seconds", str(self._seconds)):
            missed = [name for name, met in timings.pop("jetson_targets").items() if not met]
            advice = f"Missed: {'; '.join(missed)}." if missed else ""
            return CheckResult("warn" if missed else "ok", json.dumps(timings), advice)
        return CheckResult("fail", "the engine could not be timed", "See the engine's check.")
