"""The virtual machine as its users meet it: they look, wait, tap and give commands."""

import json
import shutil
import time

from tests.box import sight
from tests.box.machine import Machine

DATA = "/var/lib/endoscore"
UNITS = [f"endoscore-{name}.service" for name in ("video", "scorer", "web", "kiosk")]
CARD, RECORDING = "/dev/video0", "/opt/guest/phantom.avi"
PATIENCE_S = 600  # a stop waits for its pictures to be redacted, which takes minutes here
AGAIN_AFTER_S = 20


def eventually(condition, what, seconds=PATIENCE_S):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(2)  # looking costs the machine its processor
    return result


class Box(Machine):
    screenshot_prefix = ""

    def wait_for_units(self):
        asking = f"systemctl is-active {' '.join(UNITS)}"
        eventually(lambda: set(self.attempt(asking)[1].split()) == {"active"}, "start", 600)

    def unit(self, name, key):
        return self.run(f"systemctl show --value -p {key} {name}")

    def endoscore(self, words, typed=""):
        return self.run(f"echo {typed} | runuser -u endoscore -- endoscore {words} --data {DATA}")

    def records(self, words):
        lines = self.endoscore(f"{words} --json").splitlines()
        return [json.loads(line) for line in lines if line.startswith("{")]

    def log_from_now(self, unit):
        """Return a function that gives what the unit has logged since."""
        cursor = self.run("journalctl -n 0 --show-cursor").rpartition("cursor: ")[2]
        return lambda: self.run(f"journalctl -o cat -u {unit} --after-cursor '{cursor}'")

    def capture_from(self, source):
        line = f'source = "{source}"'
        if line not in self.run(f"cat {DATA}/settings.toml"):
            self.run(f"sed -i 's|^source = .*|{line}|' {DATA}/settings.toml")
            self.run("systemctl restart endoscore-video")

    def sees(self, screen, condition, what):
        """Wait until the screen meets the condition, and keep the screenshot either way."""
        try:
            return eventually(lambda: condition(self.look(screen)), f"{what} on the {screen}")
        finally:
            name = f"{time.strftime('%H%M%S')}-{self.screenshot_prefix}-{sight.plain(what)}.png"
            shutil.copy(self.screenshots / f"{screen}.png", self.screenshots / name)

    def kiosk_says(self, text):
        return self.sees("kiosk", lambda screen: sight.find(screen, text), text)

    def badge_says(self, text):
        self.sees("monitor", lambda screen: sight.find(sight.badge_corner(screen), text), text)

    def _until_kiosk_says(self, text, act):
        """Like a person, try again when a slow page was not yet listening."""
        acted_at = 0.0

        def has_worked(screen):
            nonlocal acted_at
            if acted_at and sight.find(screen, text):
                return True
            if time.monotonic() - acted_at > AGAIN_AFTER_S:
                act(screen)
                acted_at = time.monotonic()
            return False

        self.sees("kiosk", has_worked, text)

    def tap_on(self, text, until):
        def tap(screen):
            if place := sight.find(screen, text):
                self.type_key("shift")  # a first touch after a minute only shows the names again
                self.tap(*place)

        self.kiosk_says(text)
        self._until_kiosk_says(until, tap)

    def tap_in(self, digits):
        """Use the on-screen keypad."""
        keys = dict(sight.words(self.look("kiosk")))
        for digit in digits:
            self.tap(*keys[digit])

    def hold_badge(self, text, until):
        time.sleep(3)  # for the page's scripts
        self._until_kiosk_says(until, lambda _: self.type_and_enter(text))
