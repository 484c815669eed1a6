"""A box that runs as `endoscore run` starts it."""

import os
import subprocess
import time
from contextlib import contextmanager

from endoscore.edge.live.shared import Shared, shared_path
from tests.support import ENDOSCORE, endoscore, records, until


class RunningBox:
    def __init__(self, data, process, log):
        self.data, self.process, self.log = data, process, log
        until((data / "scorer.pid").exists)
        self.shared = Shared.open(data)

    def until(self, condition, seconds=30):
        """Wait until a fresh status meets the condition, and return it."""

        def met():
            status = self.shared.status
            return not status.is_stale(time.monotonic()) and condition(status) and status

        return until(met, seconds)

    def ready(self):
        return self.until(lambda status: status.state == "idle" and status.frame_time)

    def press(self, *options, **how):
        return endoscore("press", "--data", self.data, *options, **how).stderr

    def signal_scorer(self, number):
        os.kill(int((self.data / "scorer.pid").read_text()), number)

    def procedures(self):
        return records("procedures", "--data", self.data)


@contextmanager
def running(data, source="phantom", display="none", *options):
    command = [*ENDOSCORE, "run", "--data", data, "--source", source, "--display", display]
    log = data.with_name(f"{data.name}.log")
    (data / "scorer.pid").unlink(missing_ok=True)
    with (
        log.open("w") as output,
        subprocess.Popen([*command, "--port", "0", *options], stderr=output) as process,
    ):
        try:
            yield RunningBox(data, process, log)
        finally:
            process.terminate()
            process.wait(30)
            shared_path(data).unlink(missing_ok=True)
    assert "Traceback" not in log.read_text(), log.read_text()
