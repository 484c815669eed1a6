"""The scorer's watchdog waits for a slow engine switch, and still ends a hang."""

import pytest

from endoscore.edge.live.supervisor import HUNG_AFTER_S
from endoscore.engines.shipped import STARTER
from tests.running import running
from tests.support import ROOT, install, until

# Run at the start of each process. It delays the steps of the first scorer's first switch.
DELAYS = """
import contextlib, pathlib, sys, time
once = pathlib.Path(__file__).with_name("delayed")
if "scorer" in sys.orig_argv and not once.exists():
    from endoscore.edge.live import scorer_process
    once.touch()
    scorer_process.SWITCH_WITHIN_S = {within_s}
    open_engine = scorer_process.open_engine
    opened = []

    @contextlib.contextmanager
    def slowly(*arguments):
        is_new = bool(opened)
        opened.append(True)
        time.sleep({open_s} if is_new else 0)
        with open_engine(*arguments) as (bundle, analyser):
            if is_new and {hangs_at_a_frame}:
                analyser.analyse = lambda *_: time.sleep(1000)
            yield bundle, analyser
        time.sleep(0 if is_new else {close_s})

    scorer_process.open_engine = slowly
"""


@pytest.fixture
def delay(tmp_path, monkeypatch):
    def delay(**changes):
        delays = {"within_s": 1000, "open_s": 0, "close_s": 0, "hangs_at_a_frame": False}
        (tmp_path / "sitecustomize.py").write_text(DELAYS.format(**delays | changes))
        monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{ROOT}")

    return delay


def test_a_switch_that_is_slower_than_the_watchdog_restarts_nothing(delay, key, tmp_path):
    delay(close_s=HUNG_AFTER_S + 1, open_s=HUNG_AFTER_S + 1)
    with running(tmp_path / "data") as box:
        box.ready()
        install(STARTER, key, box.data)
        until(lambda: box.log.read_text().count("scoring with engine") == 2, 60)
        box.ready()
    assert "restarting" not in box.log.read_text()


@pytest.mark.parametrize("hang", [{"open_s": 1000, "within_s": 2}, {"hangs_at_a_frame": True}])
def test_a_hang_during_or_after_a_switch_is_caught(hang, delay, key, tmp_path):
    delay(**hang)
    with running(tmp_path / "data") as box:
        box.ready()
        install(STARTER, key, box.data)
        until(lambda: "the scorer process ended with status -9" in box.log.read_text(), 60)
        box.ready()
