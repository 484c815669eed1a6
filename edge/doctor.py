"""Check a box before a patient arrives, and say what to do about each finding."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from edge.bench import bench
from edge.buttons.debounce import SETTLE_S
from edge.buttons.panel import Panel, switches_of
from edge.clock import EARLIEST_YEAR
from edge.live import locks
from edge.live.engine import active_bundle, open_analyser, uses_tensorrt
from edge.live.shared import Shared
from edge.live.watching import live_frames
from edge.scoring.layout import find_layout
from edge.scoring.site import active_profile
from edge.settings import Settings
from edge.store.upkeep import FULL_GB, LOW_GB, free_gb
from edge.video.card import Card
from engines import jetson
from engines.errors import EndoscoreError
from engines.slots import Slots

THERMAL_ZONES = Path("/sys/class/thermal")
POWER_MODES = Path("/etc/nvpmodel.conf")
WARM_C, HOT_C = 80, 92
MIN_FPS = 23
PRESS_WITHIN_S = 15


class Finding(NamedTuple):
    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    advice: str = ""


class Doctor:
    def __init__(self, data: Path, settings: Settings, wait_for_press: bool = False) -> None:
        self._data, self._settings, self._wait_for_press = data, settings, wait_for_press

    def findings(self) -> Iterator[tuple[str, Finding]]:
        checks: dict[str, Callable[[], Finding]] = {
            "capture": self.capture,
            "signal": self.signal,
            "engine": self.engine,
            "speed": self.speed,
            "button": self.button,
            "temperature": temperature,
            "power": power_mode,
            "disk": self.disk,
            "clock": clock,
        }
        for name, check in checks.items():
            try:
                yield name, check()
            except EndoscoreError as error:
                cause, _, advice = str(error).rpartition(". ")
                yield name, Finding("fail", cause or advice, advice if cause else "See the log.")
            except OSError as error:
                yield name, Finding("fail", str(error), "Run this as the box's user.")

    def _has_no_card(self) -> bool:
        """A PC that scores recordings needs none, unless its settings name one."""
        capture = self._settings.capture
        expected = jetson.is_jetson() or "source" in capture.model_fields_set
        running = locks.is_running(self._data, ("video",))
        return not (expected or running or Path(capture.source).exists())

    def capture(self) -> Finding:
        capture = self._settings.capture
        if locks.is_running(self._data, ("video",)):
            return Finding("ok", "the running box has the source: see the signal")
        if self._has_no_card():
            return Finding("skip", "no capture card", "For live video, set capture.source.")
        if not (capture.is_live and capture.source.startswith("/dev/")):
            return Finding("warn", f"{capture.source} is not a card", "Set capture.source to one.")
        with closing(Card(Path(capture.source))) as card:
            return Finding("ok", f"{card.name} ({card.driver}) at {card.path}")

    def signal(self) -> Finding:
        if self._has_no_card():
            return Finding("skip", "no capture card")
        running, source = locks.is_running(self._data, ("video",)), self._settings.capture.source
        signal = Shared.open(self._data).signal if running else None
        if signal and signal.problem:
            return Finding("fail", signal.problem, "Check the cable, the card and the processor.")
        if not running and self._settings.capture.is_live and source.startswith("/dev/"):
            Card(Path(source)).close()  # fails at once, where waiting for frames would not
        frames = list(live_frames(source, self._data, 1.0))
        if not frames or not (picture := find_layout(frames[-1]).picture):
            return Finding("fail", "the screen is black", "Plug in a scope, and turn on its light.")
        _, _, width, height = frames[-1].screen
        mode = f"{signal.mode} at {signal.fps:g} fps" if signal else f"{width}x{height}"
        if signal and signal.fps < MIN_FPS:
            return Finding("warn", mode, "Use a USB 3 port, or set capture.mjpeg.")
        return Finding("ok", f"{mode}, picture {picture.width} x {picture.height}")

    def engine(self) -> Finding:
        engine = self._settings.engine
        bundle = active_bundle(self._data, engine)
        with open_analyser(engine, bundle, self._data, Shared().ring) as analyser:
            detail = f"{bundle.id} reproduces its reference outputs: {analyser.route}"
        if notice := Slots(self._data).state().notice:
            return Finding("warn", notice, "Install a whole engine.")
        if (profile := active_profile(self._data)) and profile.fit and not profile.fits(bundle):
            return Finding("warn", detail, "The site profile is another engine's: calibrate again.")
        return Finding("ok", detail)

    def speed(self) -> Finding:
        timings = bench(self._settings.engine, self._data, seconds=1.5)
        detail = f"{timings.frame_to_grade_ms} ms to a grade, {timings.share_scored:.0%} of 1080p60"
        on_gpu = uses_tensorrt(self._settings.engine)
        if all(timings.targets().values()) if on_gpu else timings.share_scored >= 0.25:
            return Finding("ok", detail)
        advice = "Stop other programs, the box too, and check the power mode and the temperature."
        return Finding("warn", detail, advice)

    def button(self) -> Finding:
        wiring = "Check its cable and its pull-up resistor against the field guide."
        if not switches_of(self._settings.button):
            status: Literal["warn", "skip"] = "warn" if jetson.is_jetson() else "skip"
            return Finding(status, "no button is set", "Set button.pin or button.pedal.")
        if locks.is_running(self._data, ("scorer",)):  # it holds the lines
            fault = Shared.open(self._data).status.button_fault
            return Finding("fail", fault, wiring) if fault else Finding("ok", "the box reads it")
        for name, open_switch in switches_of(self._settings.button).items():
            try:
                with closing(open_switch()) as switch:
                    if switch.is_down(SETTLE_S):
                        return Finding("fail", f"the {name} reads as held down", wiring)
            except Exception as error:  # Jetson.GPIO raises a plain Exception
                return Finding("fail", f"the {name} cannot be read ({error})", wiring)
        if not self._wait_for_press:
            return Finding("ok", "at rest", "To prove the wiring, add --press and press it.")
        with closing(Panel(self._settings.button)) as panel:
            deadline = time.monotonic() + PRESS_WITHIN_S
            while time.monotonic() < deadline:
                panel.show("waiting")
                if panel.presses():
                    return Finding("ok", "a press arrived")
                time.sleep(0.05)
        return Finding("fail", f"no press in {PRESS_WITHIN_S} s", wiring)

    def disk(self) -> Finding:
        folder = next(
            path for path in (self._data, *self._data.absolute().parents) if path.exists()
        )
        if not os.access(folder, os.W_OK):
            return Finding("fail", f"{folder} cannot be written", "Run this as the box's user.")
        free = free_gb(folder)
        if free >= LOW_GB:
            return Finding("ok", f"{free:.0f} GB free")
        advice = "Free some space: an hour of procedures takes about 0.4 GB."
        return Finding("warn" if free >= FULL_GB else "fail", f"{free:.1f} GB free", advice)


def temperature() -> Finding:
    readings = {}
    for zone in THERMAL_ZONES.glob("thermal_zone*"):
        # One at a time and unbuffered: an Orin Nano's offline zones fail in odd ways.
        with suppress(OSError, ValueError, TypeError), (zone / "temp").open("rb", 0) as file:
            readings[(zone / "type").read_text().strip()] = int(file.read(16)) / 1000
    if not readings:
        return Finding("skip", "no sensor")
    name, degrees = max(readings.items(), key=lambda reading: reading[1])
    if degrees < WARM_C:
        return Finding("ok", f"{degrees:.0f} C at {name}")
    advice = "Clear the vents, and check that the fan turns."
    return Finding("warn" if degrees < HOT_C else "fail", f"{degrees:.0f} C at {name}", advice)


def _output_of(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=5).stdout
    return ""


def power_mode() -> Finding:
    if not jetson.is_jetson():
        return Finding("skip", "not a Jetson")
    # By name, because the numbers differ between modules, and 0 is not always the fastest.
    modes = re.findall(r"^<\s*POWER_MODEL ID=(\d+) NAME=(\S+?)\s*>", POWER_MODES.read_text(), re.M)
    current = re.search(r"Power Mode: *(\S+)", _output_of("nvpmodel", "-q"))
    if not (modes and current):
        return Finding("warn", "nvpmodel does not answer", "Check the JetPack installation.")

    def strength(mode: tuple[str, str]) -> tuple[bool, bool, int]:
        return "MAXN" in mode[1], "SUPER" in mode[1], int(re.sub(r"\D.*", "", mode[1]) or 0)

    number, fastest = max(modes, key=strength)
    if current[1] == fastest:
        return Finding("ok", fastest)
    return Finding("warn", current[1], f"Run `sudo nvpmodel -m {number}` for {fastest}.")


def clock() -> Finding:
    now = datetime.now().astimezone()
    shown = now.isoformat(" ", "seconds")
    if now.year < EARLIEST_YEAR:
        return Finding("fail", shown, "Set it with timedatectl, and fit a clock battery.")
    if _output_of("timedatectl", "show", "--value", "-p", "NTPSynchronized").strip() == "no":
        return Finding("warn", f"{shown}, not synchronised", "Check it, or set a time server.")
    return Finding("ok", shown)
