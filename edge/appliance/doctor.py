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

import numpy as np

from endoscore.edge.appliance.bench import Camera, bench
from endoscore.edge.buttons.debounce import SETTLE_S
from endoscore.edge.buttons.panel import Panel, switches_of
from endoscore.edge.clock import EARLIEST_YEAR
from endoscore.edge.live import locks
from endoscore.edge.live.engine import active_bundle, open_analyser, uses_tensorrt
from endoscore.edge.live.ring import Ring
from endoscore.edge.live.shared import Shared
from endoscore.edge.live.video.card import Card
from endoscore.edge.live.video.outputs import find_output
from endoscore.edge.live.watching import live_frames
from endoscore.edge.scoring.analysis import Analyser
from endoscore.edge.scoring.layout import find_layout
from endoscore.edge.scoring.locator import locate
from endoscore.edge.scoring.preprocess import TILE, measure_tiles, preprocess
from endoscore.edge.scoring.site import active_profile
from endoscore.edge.settings import Settings
from endoscore.edge.store.retention import FULL_GB, LOW_GB, free_gb
from endoscore.engines.runtime import jetson
from endoscore.engines.slots import Slots
from endoscore.errors import EndoscoreError

THERMAL_ZONES = Path("/sys/class/thermal")
POWER_MODES = Path("/etc/nvpmodel.conf")
WARM_C, HOT_C = 80, 92
MIN_FPS = 23
PRESS_WITHIN_S = 15


class CheckResult(NamedTuple):
    """What one check found, and what to do about it."""

    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    advice: str = ""


class Doctor:
    """Runs the checks on one box."""

    def __init__(self, data: Path, settings: Settings, wait_for_press: bool = False) -> None:
        self._data = data
        self._settings = settings
        self._wait_for_press = wait_for_press

    def checks(self) -> Iterator[tuple[str, CheckResult]]:
        checks: dict[str, Callable[[], CheckResult]] = {
            "capture": self.capture,
            "signal": self.signal,
            "monitor": self.monitor,
            "engine": self.engine,
            "speed": self.speed,
            "button": self.button,
            "temperature": temperature,
            "power": power_mode,
            "disk": self.disk,
            "encryption": self.encryption,
            "clock": clock,
        }
        for name, check in checks.items():
            try:
                yield name, check()
            except EndoscoreError as error:
                cause, _, advice = str(error).rpartition(". ")
                yield (
                    name,
                    CheckResult("fail", cause or advice, advice if cause else "See the log."),
                )
            except OSError as error:
                yield name, CheckResult("fail", str(error), "Run this as the box's user.")

    def _has_no_card(self) -> bool:
        """A PC that scores recordings needs none, unless its settings name one."""
        capture = self._settings.capture
        expected = jetson.is_jetson() or "source" in capture.model_fields_set
        running = locks.is_running(self._data, ("video",))
        return not (expected or running or Path(capture.source).exists())

    def capture(self) -> CheckResult:
        capture = self._settings.capture
        if locks.is_running(self._data, ("video",)):
            return CheckResult("ok", "the running box has the source: see the signal")
        if self._has_no_card():
            return CheckResult("skip", "no capture card", "For live video, set capture.source.")
        if not (capture.is_live and capture.source.startswith("/dev/")):
            return CheckResult(
                "warn", f"{capture.source} is not a card", "Set capture.source to one."
            )
        with closing(Card(Path(capture.source))) as card:
            return CheckResult("ok", f"{card.name} ({card.driver}) at {card.path}")

    def signal(self) -> CheckResult:
        if self._has_no_card():
            return CheckResult("skip", "no capture card")
        running = locks.is_running(self._data, ("video",))
        source = self._settings.capture.source
        signal = Shared.open(self._data).signal if running else None
        if signal and signal.problem:
            return CheckResult(
                "fail", signal.problem, "Check the cable, the card and the processor."
            )
        if not running and self._settings.capture.is_live and source.startswith("/dev/"):
            Card(Path(source)).close()  # fails at once, where waiting for frames would not
        frames = list(live_frames(source, self._data, 1.0))
        if not frames or not (picture := find_layout(frames[-1]).picture):
            return CheckResult(
                "fail", "the screen is black", "Plug in a scope, and turn on its light."
            )
        _, _, width, height = frames[-1].screen
        mode = f"{signal.mode} at {signal.fps:g} fps" if signal else f"{width}x{height}"
        if signal and signal.fps < MIN_FPS:
            return CheckResult("warn", mode, "Use a USB 3 port, or set capture.mjpeg.")
        return CheckResult("ok", f"{mode}, picture {picture.width} x {picture.height}")

    def monitor(self) -> CheckResult:
        settings = self._settings
        advice = "Check its cable, that no desktop runs, and display.card."
        if locks.is_running(self._data, ("video",)):
            signal = Shared.open(self._data).signal
            if signal.monitor_problem:
                return CheckResult("fail", signal.monitor_problem, advice)
            return CheckResult("ok", f"the box adds {signal.delay_ms:g} ms to the picture")
        has_monitor = settings.display.output == "monitor" and not settings.kiosk_has_the_output
        if self._has_no_card() or not has_monitor:
            return CheckResult("skip", "the box drives no monitor")
        if not (output := find_output(settings)):
            return CheckResult("fail", "no monitor is connected", advice)
        return CheckResult("ok", f"{output.screen.width}x{output.screen.height} on {output.name}")

    def engine(self) -> CheckResult:
        engine = self._settings.engine
        bundle = active_bundle(self._data, engine)
        ring = Shared().ring
        with open_analyser(engine, bundle, self._data, ring) as analyser:
            if not _shrinks_as_the_cpu_does(analyser, ring):
                detail = "the GPU's kernel does not give the picture that the CPU does"
                return CheckResult("fail", detail, 'Set engine.runtime to "cpu", and report it.')
            detail = f"{bundle.id} reproduces its reference outputs: {analyser.route}"
        if notice := Slots(self._data).state().notice:
            return CheckResult("warn", notice, "Install a whole engine.")
        if (profile := active_profile(self._data)) and profile.fit and not profile.fits(bundle):
            return CheckResult(
                "warn", detail, "The site profile is another engine's: calibrate again."
            )
        return CheckResult("ok", detail)

    def speed(self) -> CheckResult:
        timings = bench(self._settings.engine, self._data, seconds=1.5)
        detail = f"{timings.frame_to_grade_ms} ms to a grade, {timings.share_scored:.0%} of 1080p60"
        on_gpu = uses_tensorrt(self._settings.engine)
        if all(timings.targets().values()) if on_gpu else timings.share_scored >= 0.25:
            return CheckResult("ok", detail)
        advice = "Stop other programs, the box too, and check the power mode and the temperature."
        return CheckResult("warn", detail, advice)

    def button(self) -> CheckResult:
        wiring = "Check its cable and its pull-up resistor against the field guide."
        if not switches_of(self._settings.button):
            status: Literal["warn", "skip"] = "warn" if jetson.is_jetson() else "skip"
            return CheckResult(status, "no button is set", "Set button.pin or button.pedal.")
        if locks.is_running(self._data, ("scorer",)):  # it holds the lines
            fault = Shared.open(self._data).status.button_fault
            return (
                CheckResult("fail", fault, wiring)
                if fault
                else CheckResult("ok", "the box reads it")
            )
        for name, open_switch in switches_of(self._settings.button).items():
            try:
                with closing(open_switch()) as switch:
                    if switch.is_down(SETTLE_S):
                        return CheckResult("fail", f"the {name} reads as held down", wiring)
            except Exception as error:  # Jetson.GPIO raises a plain Exception
                return CheckResult("fail", f"the {name} cannot be read ({error})", wiring)
        if not self._wait_for_press:
            return CheckResult("ok", "at rest", "To prove the wiring, add --press and press it.")
        with closing(Panel(self._settings.button)) as panel:
            deadline = time.monotonic() + PRESS_WITHIN_S
            while time.monotonic() < deadline:
                panel.show("waiting")
                if panel.presses():
                    return CheckResult("ok", "a press arrived")
                time.sleep(0.05)
        return CheckResult("fail", f"no press in {PRESS_WITHIN_S} s", wiring)

    @property
    def _folder(self) -> Path:
        """Return the data folder or, before there is one, where it will be made."""
        return next(path for path in (self._data, *self._data.absolute().parents) if path.exists())

    def encryption(self) -> CheckResult:
        mounted = output_of("findmnt", "-nvo", "SOURCE", "-T", str(self._folder)).strip()
        if "crypt" in output_of("lsblk", "-snlo", "TYPE", mounted).split():
            return CheckResult("ok", f"{mounted} is encrypted")
        advice = "Whoever takes the disk can read every name. See the field guide, Encryption."
        return CheckResult("warn", f"the data disk ({mounted}) is not encrypted by LUKS", advice)

    def disk(self) -> CheckResult:
        folder = self._folder
        if not os.access(folder, os.W_OK):
            return CheckResult("fail", f"{folder} cannot be written", "Run this as the box's user.")
        free = free_gb(folder)
        if free >= LOW_GB:
            return CheckResult("ok", f"{free:.0f} GB free")
        advice = "Free some space: an hour of procedures takes about 0.4 GB."
        return CheckResult("warn" if free >= FULL_GB else "fail", f"{free:.1f} GB free", advice)


def _shrinks_as_the_cpu_does(analyser: Analyser, ring: Ring) -> bool:
    Camera(ring).write()
    frame = ring.take()
    assert frame
    area = locate(frame).area
    tiles = analyser.analyse(frame, area).tiles
    expected = measure_tiles(preprocess(frame, area, len(tiles) * TILE))
    return bool(np.allclose(tiles[..., :3], expected[..., :3], atol=1))


def temperature() -> CheckResult:
    sensors = {}
    for zone in THERMAL_ZONES.glob("thermal_zone*"):
        # One at a time and unbuffered: an Orin Nano's offline zones fail in odd ways.
        with suppress(OSError, ValueError, TypeError), (zone / "temp").open("rb", 0) as file:
            sensors[(zone / "type").read_text().strip()] = int(file.read(16)) / 1000
    if not sensors:
        return CheckResult("skip", "no sensor")
    name, degrees = max(sensors.items(), key=lambda sensor: sensor[1])
    if degrees < WARM_C:
        return CheckResult("ok", f"{degrees:.0f} C at {name}")
    advice = "Clear the vents, and check that the fan turns."
    return CheckResult("warn" if degrees < HOT_C else "fail", f"{degrees:.0f} C at {name}", advice)


def output_of(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=5).stdout
    return ""


def power_mode() -> CheckResult:
    if not jetson.is_jetson():
        return CheckResult("skip", "not a Jetson")
    # By name, because the numbers differ between modules, and 0 is not always the fastest.
    modes = re.findall(r"^<\s*POWER_MODEL ID=(\d+) NAME=(\S+?)\s*>", POWER_MODES.read_text(), re.M)
    current = re.search(r"Power Mode: *(\S+)", output_of("nvpmodel", "-q"))
    if not (modes and current):
        return CheckResult("warn", "nvpmodel does not answer", "Check the JetPack installation.")

    def strength(mode: tuple[str, str]) -> tuple[bool, bool, int]:
        return "MAXN" in mode[1], "SUPER" in mode[1], int(re.sub(r"\D.*", "", mode[1]) or 0)

    number, fastest = max(modes, key=strength)
    if current[1] == fastest:
        return CheckResult("ok", fastest)
    return CheckResult("warn", current[1], f"Run `sudo nvpmodel -m {number}` for {fastest}.")


def clock() -> CheckResult:
    now = datetime.now().astimezone()
    shown = now.isoformat(" ", "seconds")
    if now.year < EARLIEST_YEAR:
        return CheckResult("fail", shown, "Set it with timedatectl, and fit a clock battery.")
    if output_of("timedatectl", "show", "--value", "-p", "NTPSynchronized").strip() == "no":
        return CheckResult("warn", f"{shown}, not synchronised", "Check it, or set a time server.")
    return CheckResult("ok", shown)
