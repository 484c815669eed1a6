"""The box's physical controls. Whatever happens to them, scoring goes on."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from queue import SimpleQueue

from endoscore.edge.buttons.debounce import Debouncer, Press
from endoscore.edge.buttons.switches import GpioSwitch, Pedal, Switch, header
from endoscore.edge.settings import Button

AT_REST_S = 0.05  # the level is read this often even with no edge, since edges can be lost
MOVING_S = 0.003
REOPEN_AFTER_S = 2.0
BLINKS_PER_S = 2

log = logging.getLogger(__name__)


class Watcher(threading.Thread):
    """Turns one switch into presses, and opens it again after any failure."""

    def __init__(
        self, name: str, open_switch: Callable[[], Switch], on_press: Callable[[Press], None]
    ) -> None:
        super().__init__(name=name, daemon=True)
        self._open_switch = open_switch
        self._on_press = on_press
        self._closing = threading.Event()
        self.is_open = False
        self.fault = ""
        self.start()

    def run(self) -> None:
        while not self._closing.is_set():
            try:
                with closing(self._open_switch()) as switch:
                    self._watch(switch)
            except Exception as error:  # Jetson.GPIO raises a plain Exception
                self._report(f"the {self.name} cannot be read ({error})")
                self._closing.wait(REOPEN_AFTER_S)
            self.is_open = False

    def _watch(self, switch: Switch) -> None:
        debouncer = Debouncer(switch.is_down(0), time.monotonic())
        self.is_open = True
        while not self._closing.is_set():
            down = switch.is_down(AT_REST_S if debouncer.is_at_rest else MOVING_S)
            now = time.monotonic()
            if press := debouncer.update(down, now):
                self._on_press(press)
            self._report(f"the {self.name} is stuck down" if debouncer.is_stuck(now) else "")

    def _report(self, fault: str) -> None:
        if fault and fault != self.fault:
            log.error("%s", fault)
        self.fault = fault

    def close(self) -> None:
        self._closing.set()
        self.join(REOPEN_AFTER_S)


class Light:
    """Off when idle, on while recording, and blinking otherwise."""

    def __init__(self, pin: int) -> None:
        self._pin = pin
        self._gpio = header()
        self._lit = False
        self._gpio.setup(pin, self._gpio.OUT, initial=self._gpio.LOW)

    def show(self, state: str) -> None:
        blink = time.monotonic() * BLINKS_PER_S % 1 < 0.5
        lit = {"idle": False, "recording": True}.get(state, blink)
        if lit != self._lit:
            self._lit = lit
            self._gpio.output(self._pin, self._gpio.HIGH if lit else self._gpio.LOW)

    def close(self) -> None:
        self.show("idle")
        self._gpio.cleanup(self._pin)


def switches_of(settings: Button) -> dict[str, Callable[[], Switch]]:
    switches: dict[str, Callable[[], Switch]] = {}
    if settings.pin:
        switches["button"] = partial(GpioSwitch, settings.pin)
    if settings.pedal:
        switches["pedal"] = partial(Pedal, settings.pedal)
    return switches


class Panel:
    """The box's switches and its light."""

    def __init__(self, settings: Button) -> None:
        self._presses: SimpleQueue[Press] = SimpleQueue()
        self._light = None
        self._light_fault = ""
        try:
            self._light = Light(settings.led_pin) if settings.led_pin else None
        except Exception as error:
            self._light_fault = f"the light cannot be set ({error})"
        self.watchers = [
            Watcher(*named, self._presses.put) for named in switches_of(settings).items()
        ]

    @property
    def fault(self) -> str:
        faults = (*(watcher.fault for watcher in self.watchers), self._light_fault)
        return "; ".join(fault[:150] for fault in faults if fault)

    def presses(self) -> list[Press]:
        return [self._presses.get() for _ in range(self._presses.qsize())]

    def show(self, state: str) -> None:
        try:
            if self._light:
                self._light.show(state)
        except Exception as error:
            self._light = None
            self._light_fault = f"the light cannot be set ({error})"

    def close(self) -> None:
        for watcher in self.watchers:
            watcher.close()
        if self._light:
            self._light.close()
