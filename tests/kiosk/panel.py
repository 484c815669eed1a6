"""A 1024 x 600 panel in Xvfb, with the kiosk on it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE

from PIL import ImageGrab

from tests.support import until

SIZE = [1024, 600]
BETWEEN_TAPS_S = 0.7  # the pages ignore the second of a double tap
DRIVEN = Path(__file__).with_name("driven.py")
LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text()
MIDDLE_OF = """(() => {
    const box = document.querySelector(%s).getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2].map(Math.round);
})()"""


class Panel:
    def __init__(self, display, process):
        self.display = display
        self.process = process

    def ask(self, kind, script=""):
        print(json.dumps([kind, script]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def evaluate(self, script):
        return self.ask("script", script)

    def text(self):
        if self.ask("screen") != "page":
            return ""
        return self.evaluate("document.readyState == 'complete' && document.body.innerText") or ""

    def shows(self, text):
        deadline = time.monotonic() + 45
        while text not in (shown := self.text()):
            assert time.monotonic() < deadline, f"no {text!r} in {shown!r}"
            time.sleep(0.1)

    def xdotool(self, *arguments):
        environment = os.environ | {"DISPLAY": self.display}
        subprocess.run(["xdotool", *map(str, arguments)], env=environment, check=True)

    def click(self, place, button=1):
        self.xdotool("mousemove", *place, "click", button)
        time.sleep(BETWEEN_TAPS_S)

    def tap(self, selector):
        self.click(until(lambda: self.evaluate(MIDDLE_OF % json.dumps(selector))))

    def tap_key(self, label):
        """Tap a key of the window itself, and not of a page."""
        self.click(until(lambda: self.ask("keys").get(label)))

    def keep_picture(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            time.sleep(0.5)
            ImageGrab.grab(xdisplay=self.display).save(Path(folder, f"kiosk-{name}.png"))

    def inspect(self, name):
        self.keep_picture(name)
        assert self.evaluate("[innerWidth, innerHeight]") == SIZE
        faults = self.evaluate(LAYOUT_FAULTS)
        assert faults == [], f"{name}: {faults}"


@contextmanager
def started(*command, **how):
    with subprocess.Popen(command, stdout=PIPE, text=True, **how) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def kiosk(address, usb, hung_after_s=30):
    with started("Xvfb", "-displayfd", "1", "-screen", "0", "{}x{}x24".format(*SIZE)) as server:
        display = f":{int(server.stdout.readline())}"
        environment = os.environ | {"DISPLAY": display, "GDK_BACKEND": "x11", "NO_AT_BRIDGE": "1"}
        command = sys.executable, DRIVEN, f"{address}/", usb, str(hung_after_s)
        with started(*command, stdin=PIPE, env=environment) as process:
            yield Panel(display, process)
