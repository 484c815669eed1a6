"""One contract for the button, the pedal and the simulated switch."""

import os
import struct
import subprocess
import time
from contextlib import closing
from queue import SimpleQueue

import evdev
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endoscore.edge.buttons.debounce import Debouncer
from endoscore.edge.buttons.panel import Panel, Watcher
from endoscore.edge.buttons.switches import GpioSwitch, Pedal, SimulatedSwitch
from endoscore.edge.settings import Button
from tests.support import ENDOSCORE, until

bounces = st.lists(st.integers(1, 4), max_size=3).map(lambda times: times * 2)


def presses_of(levels_ms, down=False):
    """Play stretches of so many milliseconds, down and up in turn."""
    debouncer, now, presses = Debouncer(down, 0), 1, []
    for place, length in enumerate([*levels_ms, 400]):
        for _ in range(length):
            now += 0.001
            presses.append(debouncer.update(place % 2 == 0 and place < len(levels_ms), now))
    return list(filter(None, presses))


@given(bounces, st.integers(25, 900), bounces)
def test_a_quick_or_bouncy_press_counts_once(making, held_ms, breaking):
    assert presses_of([*making, held_ms, *breaking]) == ["short"]


@given(bounces, st.integers(1100, 3000))
def test_a_long_press_is_not_also_a_short_one(making, held_ms):
    assert presses_of([*making, held_ms]) == ["long"]


def test_spikes_and_double_stamps_do_not_count():
    assert presses_of([5]) == []
    assert presses_of([60, 100, 60]) == ["short"]
    assert presses_of([60, 500, 60]) == ["short", "short"]


def test_a_button_held_from_the_start_is_stuck_and_never_a_press():
    assert presses_of([3000], down=True) == []
    assert Debouncer(True, 0).is_stuck(11)


@pytest.fixture(params=["simulated", "gpio", "pedal"])
def wired(request, monkeypatch):
    """Return how to open a switch, and how to push it."""
    if request.param == "simulated":
        switch = SimulatedSwitch()
        return lambda: switch, switch.set
    if request.param == "gpio":
        gpio = request.getfixturevalue("standins")("Jetson.GPIO")
        return lambda: GpioSwitch(29), lambda down: gpio._drive(29, int(not down))
    frame_result, writing = os.pipe2(os.O_NONBLOCK)

    class Piped(evdev.eventio.EventIO):  # the real library reads the real event structures
        fd, grab, close = frame_result, str, str
        active_keys = list

    def push(down):
        for kind, value in (
            (evdev.ecodes.EV_KEY, down),
            (evdev.ecodes.EV_SYN, 0),
            (evdev.ecodes.EV_KEY, 2),
        ):
            os.write(writing, struct.pack("llHHi", 0, 0, kind, evdev.ecodes.KEY_B, value))

    monkeypatch.setattr(evdev, "InputDevice", lambda _: Piped())
    return lambda: Pedal("pedal"), push


def test_every_switch_gives_short_and_long_presses(wired):
    open_switch, push = wired
    presses = SimpleQueue()
    with closing(Watcher("switch", open_switch, presses.put)) as watcher:
        until(lambda: watcher.is_open)
        for down in (True, False, True):
            push(down)
        time.sleep(0.15)
        push(False)
        assert presses.get(timeout=5) == "short"
        time.sleep(0.4)
        push(True)
        assert presses.get(timeout=5) == "long"
        push(False)
    assert presses.empty()


def test_controls_that_fail_are_reported_and_nothing_else_stops(tmp_path):
    with closing(Panel(Button(pin=29, led_pin=31, pedal=tmp_path / "unplugged"))) as panel:
        until(lambda: all(part in panel.fault for part in ("button", "pedal", "light")))
        panel.show("recording")
        assert panel.presses() == []


def test_the_light_is_on_while_recording(standins):
    gpio = standins("Jetson.GPIO")
    with closing(Panel(Button(led_pin=31))) as panel:
        for state, level in (("recording", gpio.HIGH), ("idle", gpio.LOW)):
            panel.show(state)
            assert gpio.input(31) == level


def test_the_pinmux_is_set_at_the_real_librarys_addresses(tmp_path):
    (tmp_path / "settings.toml").write_text("[button]\npin = 29\nled_pin = 31\n")
    (tmp_path / "sitecustomize.py").write_text("import os; os.access = lambda *_: True")
    (tmp_path / "busybox").write_text(
        f'#!/bin/sh\n[ $# = 2 ] && echo 0x45A || echo "$@" >>{tmp_path}/log'
    )
    (tmp_path / "busybox").chmod(0o755)
    board = {"JETSON_TESTING_MODEL_NAME": "JETSON_ORIN_NANO", "PYTHONPATH": str(tmp_path)}
    environment = os.environ | board | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run(
        [*ENDOSCORE, "service", "pinmux", "--data", tmp_path], env=environment, check=True
    )
    assert (tmp_path / "log").read_text().splitlines() == [
        "devmem 0x2430068 w 0x52",
        "devmem 0x2430070 w 0x2",
    ]
