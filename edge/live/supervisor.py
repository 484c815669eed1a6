"""Do for `endoscore run` what systemd does on the box: start, watch and restart each process."""

import logging
import os
import select
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from endoscore.edge.live import locks
from endoscore.edge.live.shared import shared_path
from endoscore.edge.settings import Settings
from endoscore.errors import BoxError

SETTINGS_VARIABLE = "ENDOSCORE_SETTINGS"
START_WITHIN_S = 30.0
HUNG_AFTER_S = 3.0
STOP_WITHIN_S = 10.0
RESTART_EVERY_S = 1.0

log = logging.getLogger(__name__)


class Child:
    """One of the box's processes, which is restarted if it dies or hangs."""

    def __init__(self, job: str, data: Path, settings: Settings, options: Sequence[str]) -> None:
        self.job = job
        self._data = data
        self.pings = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.pings.bind("")
        self._environment = os.environ | {
            "NOTIFY_SOCKET": "@" + self.pings.getsockname()[1:].decode(),
            SETTINGS_VARIABLE: settings.model_dump_json(),
        }
        # setpriv has the kernel end the child if this process is killed.
        launcher = ["setpriv", "--pdeathsig", "KILL"]
        words = [job] if job == "web" else ["service", job]
        self._command = [*launcher, sys.executable, "-m", "endoscore", *words, "--data", str(data)]
        self._command += options
        self.start()

    def start(self) -> None:
        # In its own session, so that Ctrl-C reaches only us, and we stop things in order.
        self.process = subprocess.Popen(
            self._command, env=self._environment, stdin=subprocess.DEVNULL, start_new_session=True
        )
        self.started_at = time.monotonic()
        self.ready = False
        self._deadline = self.started_at + START_WITHIN_S

    def watch(self) -> int | None:
        """Kill the process if it has hung, and return its exit status once it has ended."""
        while select.select([self.pings], [], [], 0)[0]:
            self.pings.recv(4096)
            self.ready = True
            self._deadline = time.monotonic() + HUNG_AFTER_S
        if time.monotonic() > self._deadline:
            self.process.kill()
        return self.process.poll()

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(STOP_WITHIN_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.pings.close()


class Box:
    """The processes of one data folder, where systemd does not run them."""

    def __init__(self, data: Path, settings: Settings, cleanup: ExitStack) -> None:
        self._data = data
        self._settings = settings
        self._cleanup = cleanup
        self.children: dict[str, Child] = {}

    def start(self, job: str, *options: str) -> None:
        self.children[job] = child = Child(job, self._data, self._settings, options)
        self._cleanup.callback(child.stop)

    def _may_restart(self, child: Child) -> bool:
        """A video process that never started will not, and a new one would overwrite its file."""
        return child.job != "video" or (child.ready and not self._settings.display.is_file)

    def step(self, wait_s: float = 0.1) -> int | None:
        """Look after the processes for a moment. Return an exit status once the video is over."""
        time.sleep(wait_s)
        for child in self.children.values():
            status = child.watch()
            if status is None:
                continue
            if not self._may_restart(child) or (child.job == "video" and status == 0):
                if status < 0:
                    raise BoxError(f"the video process was ended by signal {-status}. Start again.")
                return status
            if time.monotonic() - child.started_at > RESTART_EVERY_S:
                log.warning("the %s process ended with status %d: restarting it", child.job, status)
                child.start()
        return None


@contextmanager
def open_box(data: Path, settings: Settings) -> Iterator[Box]:
    with ExitStack() as cleanup:
        cleanup.enter_context(locks.hold(data, "box"))
        for job in locks.JOBS[1:]:  # systemd may be running them
            with locks.hold(data, job):
                pass
        shared_path(data).unlink(missing_ok=True)
        cleanup.callback(shared_path(data).unlink, missing_ok=True)
        yield Box(data, settings, cleanup)
