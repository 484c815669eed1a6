"""Things that can be pressed."""

import select
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

KEY_UP, KEY_DOWN = 0, 1  # 2 is auto-repeat


class Switch(Protocol):
    """Anything that can be held down."""

    def is_down(self, wait_s: float) -> bool:
        """Return the level, after waiting at most so long for it to change."""

    def close(self) -> None: ...


def header() -> Any:
    gpio = import_module("Jetson.GPIO")
    gpio.setmode(gpio.BOARD)
    return gpio


class GpioSwitch:
    """Between a header pin and ground, with a pull-up resistor: the Jetson cannot set one."""

    def __init__(self, pin: int) -> None:
        self._pin = pin
        self._gpio = header()
        self._edge = threading.Event()
        self._gpio.setup(pin, self._gpio.IN)
        # No `bouncetime`, which would swallow a quick release. The callback only wakes the
        # reader, because an exception in it would end detection for good.
        self._gpio.add_event_detect(pin, self._gpio.BOTH, callback=lambda _: self._edge.set())

    def is_down(self, wait_s: float) -> bool:
        self._edge.wait(wait_s)
        self._edge.clear()
        return self._gpio.input(self._pin) == self._gpio.LOW

    def close(self) -> None:
        self._gpio.cleanup(self._pin)


class Pedal:
    """A USB foot pedal, which presents itself as a keyboard or a mouse. Any of its keys counts."""

    def __init__(self, path: Path) -> None:
        self._evdev = import_module("evdev")
        self._device = self._evdev.InputDevice(str(path))
        self._device.grab()  # or it would also type into the touchscreen's browser
        self._held = set(self._device.active_keys())

    def is_down(self, wait_s: float) -> bool:
        was_down = bool(self._held)
        while bool(self._held) == was_down and select.select([self._device], [], [], wait_s)[0]:
            event = self._device.read_one()
            wait_s = 0
            if event is None:
                break
            if event.type == self._evdev.ecodes.EV_KEY:
                if event.value == KEY_DOWN:
                    self._held.add(event.code)
                elif event.value == KEY_UP:
                    self._held.discard(event.code)
        return bool(self._held)

    def close(self) -> None:
        with suppress(OSError):  # it may be unplugged
            self._device.close()


class SimulatedSwitch:
    """A switch that a program presses."""

    def __init__(self) -> None:
        self._down = False
        self._edge = threading.Event()

    def set(self, down: bool) -> None:
        self._down = down
        self._edge.set()

    def is_down(self, wait_s: float) -> bool:
        self._edge.wait(wait_s)
        self._edge.clear()
        return self._down

    def close(self) -> None:
        self._edge.set()
