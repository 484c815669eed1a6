"""A whole box with a scope, a clinician and an archive, each of which the campaign can upset."""

import http.cookiejar
import os
import subprocess
import threading
import time
import urllib.parse
import urllib.request
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np

from endoscore.disk import write_whole
from endoscore.edge.live.control import request
from endoscore.edge.live.shared import Shared, shared_path
from endoscore.edge.scoring.frame import Area
from endoscore.engines.shipped import STARTER
from endoscore.engines.signing import make_key_files
from endoscore.errors import BoxError
from tests.footage import HEALTHY, SEVERE, screens_of
from tests.forms import DOCTOR, PIN, enrol, field_in, token_in
from tests.orthanc import Orthanc
from tests.support import ENDOSCORE, STANDINS, compiled, endoscore, free_port, until

SCREENS = {
    "wide": ((640, 360), Area(180, 0, 450, 360)),
    "square": ((640, 480), Area(160, 40, 470, 400)),
}
PATIENTS = (HEALTHY, SEVERE)  # odd patients are ill, so a frame in the wrong case shows
SETTINGS = """
[capture]
source = "jetson-utils:scope"
[display]
output = "none"
[engine]
runtime = "{runtime}"
[clinic]
new_case_after_s = 1
"""


def _record_loops(room):
    for size, (screen, area) in SCREENS.items():
        views = {"outside": lambda _: np.zeros((9, 9, 3), np.uint8), **dict(enumerate(PATIENTS))}
        for name, view in views.items():
            screens = screens_of(
                lambda time, view=view: view(2 - abs(time - 2)), 4, 12, screen, area
            )
            np.save(
                room / f"{name}-{size}.npy",
                [cv2.cvtColor(one, cv2.COLOR_RGB2YUV_I420) for _, one in screens],
            )


class Clinic:
    def __init__(self, folder, tensorrt):
        self.room, self.data, self.port = folder / "room", folder / "data", free_port()
        self.room.mkdir()
        _record_loops(self.room)
        self.view, self.size, self.has_signal = "outside", "wide", True
        self.play()
        self.mishaps = np.memmap(self.room / "mishaps", np.int64, "w+", shape=2)
        self.archive = Orthanc(folder / "orthanc")
        paths = [Path(__file__).with_name("camera"), *[STANDINS] * tensorrt]
        self.environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "LD_LIBRARY_PATH": str(compiled("libcuda.c", self.room / "libcuda.so.1").parent),
            "CAMPAIGN_ROOM": str(self.room),
        }
        make_key_files(key := self.room / "key")
        endoscore("engine", "trust", f"{key}.pub", "--data", self.data)
        settings = SETTINGS.format(runtime="tensorrt" if tensorrt else "cpu")
        (self.data / "settings.toml").write_text(settings + self.archive.settings("archive"))
        endoscore("engine", "pack", STARTER, "--key", key, "--out", self.room / "package")
        self.install()
        enrol(self.data)
        cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        self._browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)
        self.scored = []  # when each frame that had a grade was captured

    def install(self):
        endoscore(
            "engine", "install", self.room / "package", "--data", self.data, env=self.environment
        )

    def play(self):
        write_whole(self.room / "playing", f"{self.view}-{self.size}".encode() * self.has_signal)

    @contextmanager
    def running(self):
        preloaded = {
            "LD_PRELOAD": str(compiled("mishaps.c", self.room / "mishaps.so")),
            "MISHAPS": str(self.room / "mishaps"),
            "MISHAPS_DISK": f"{self.data}/",
        }
        command = [*ENDOSCORE, "run", "--data", self.data, "--port", str(self.port)]
        with ExitStack() as stack:
            stack.enter_context(closing(self.archive.start()))
            log = stack.enter_context((self.room / "log").open("w"))
            self._box = stack.enter_context(
                subprocess.Popen(command, env=self.environment | preloaded, stderr=log)
            )
            stack.callback(self._box.terminate)
            until(
                lambda: shared_path(self.data).exists() and (self.data / "scorer.pid").exists(), 60
            )
            self.shared = Shared.open(self.data)
            threading.Thread(target=self._note_grades, daemon=True).start()
            self.recover()
            yield self

    def _note_grades(self):
        shared = Shared.open(self.data)
        while self._box.poll() is None:
            if (status := shared.status).score is not None:
                self.scored.append(status.frame_time)
            time.sleep(0.02)

    def process(self, job):
        children = Path(f"/proc/{self._box.pid}/task/{self._box.pid}/children").read_text().split()
        commands = {
            int(one): Path(f"/proc/{one}/cmdline").read_text().split("\0") for one in children
        }
        return next(one for one, words in commands.items() if job in words)

    def ask(self, path, **form):
        body = (
            urllib.parse.urlencode({**form, "token": token_in(self.ask("/clinician"))})
            if form
            else None
        )
        with self._browser.open(
            f"http://127.0.0.1:{self.port}{path}", body and body.encode(), 15
        ) as answer:
            return answer.read().decode()

    def recover(self):
        """Wait until every process does its job again."""
        since = time.monotonic()

        def is_whole():
            assert self._box.poll() is None, "the box ended"
            status = self.shared.status
            with suppress(OSError, http.client.HTTPException):
                return (
                    status.state in ("idle", "recording")
                    and status.frame_time > since
                    and self.ask("/now")
                )

        until(is_whole, 90)

    def press(self, action="short"):
        with suppress(BoxError):
            request(self.data, action)

    def expect(self, patient, newest):
        self.ask("/clinician", name=DOCTOR, pin=PIN)
        form = {"number": patient, "name": f"Patient {patient}", "newest": newest}
        if 'name="answer"' in self.ask("/patient", **form):  # the last stop was forgotten
            self.ask("/patient", answer="next", **form)

    def sign(self, procedure, grade):
        self.ask("/clinician", name=DOCTOR, pin=PIN)
        version = field_in(self.ask(f"/cases/{procedure}/sign"), "version")
        self.ask(
            f"/cases/{procedure}/sign",
            version=version,
            grade=grade,
            confirmed="on",
            date="2027-01-01",
        )
