"""The whole box, with real GStreamer, processes and SQLite."""

import os
import signal
import stat
import subprocess
import time
from itertools import groupby

import av
import numpy as np
import pytest
from PIL import ImageColor

from endoscore.edge.live import locks
from endoscore.edge.live.shared import shared_path
from endoscore.edge.live.video.badge import AMBER, FAULT, GREY, SLATE, UNTOLD, place
from endoscore.edge.programs.colitis.clinical import MAYO
from endoscore.edge.scoring.frame import Area
from endoscore.edge.settings import change_setting
from tests.footage import HEALTHY, SEVERE, SMALL_SCREEN, screens_of, write_video
from tests.forms import locked_client_of
from tests.running import running
from tests.support import ENDOSCORE, endoscore, records, refusal, until

LOOKS = {"idle": SLATE, "not recording": AMBER, "dash": GREY, "fault": FAULT, "usable": UNTOLD}
LOOKS |= {grade: one.colour for grade, one in enumerate(MAYO.grades)}


def decoded(path):
    with av.open(str(path)) as file:
        yield from file.decode(video=0)


def look_of(frame):
    """Read the badge off a frame by its colour."""
    x, y, side, _ = place(Area(0, 0, frame.width, frame.height), "bottom-left", None)
    colour = frame.to_ndarray(format="rgb24")[y + side // 6, x + side * 7 // 8].astype(int)
    return min(LOOKS, key=lambda look: np.abs(colour - ImageColor.getrgb(LOOKS[look])).sum())


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    screens = screens_of(lambda time: SEVERE(abs(time % 10 - 5)), 20)
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", screens)


def test_the_picture_outlives_a_hung_and_a_killed_scorer(clip, tmp_path):
    with running(tmp_path / "data", clip, tmp_path / "out.mkv") as box:
        box.ready()
        box.press()
        upsets = []
        for number in (signal.SIGSTOP, signal.SIGKILL):
            after = time.monotonic() + 0.1
            box.until(lambda status, after=after: status.score is not None and status.beat > after)
            time.sleep(0.5)
            box.signal_scorer(number)
            upsets.append(box.shared.ring.written)
        assert box.process.wait(40) == 0
        [procedure] = box.procedures()

    looks, square = [], place(Area(0, 0, *SMALL_SCREEN), "bottom-left", None)
    for given, shown in zip(decoded(clip), decoded(tmp_path / "out.mkv"), strict=True):
        changed = given.to_ndarray() != shown.to_ndarray()
        for luma_or_chroma, step in (
            (changed[:360], 1),
            *zip(changed[360:].reshape(2, 180, 320), (2, 2), strict=True),
        ):
            luma_or_chroma[Area(*(value // step for value in square)).slices] = False
        assert not changed.any()
        looks.append(look_of(shown))
    graded = [isinstance(look, int) for look in looks]
    assert all(graded[at - 1] and not graded[at + 25] for at in upsets)
    assert looks[0] in ("idle", "not recording")  # the scorer may see the first frame sooner
    assert looks[upsets[0] + 25] == "fault"
    assert graded[-1]
    assert (procedure["state"], procedure["score"]) == (
        "finished",
        max(filter(int.__instancecheck__, looks)),
    )
    assert not shared_path(box.data).exists()


def test_presses_start_and_stop_procedures_that_match_file_scoring(clip, tmp_path):
    data = tmp_path / ("a long name " * 10)
    with running(data, clip) as box:
        box.ready()
        assert "Started procedure 1" in box.press()
        box.until(lambda status: status.score is not None)
        assert "photograph" in box.press("--long")
        assert box.procedures()[0]["state"] == "recording"
        assert "Stopped procedure 1" in box.press()
        assert "already running" in refusal(
            "run", "--data", data, "--source", clip, "--display", "none"
        )
        box.press()
    second, first = records("procedures", "--data", data)
    assert [(one["id"], one["state"]) for one in (second, first)] == [
        (2, "finished"),
        (1, "finished"),
    ]
    assert first["score"] == records("score", clip)[0]["score"]
    assert [one["kind"] for one in first["photographs"]] == ["photograph"]
    for path in (data, data / "endoscore.db", first["evidence"][0]["file"]):
        assert not os.stat(path).st_mode & (stat.S_IRWXG | stat.S_IRWXO)  # noqa: PTH116
    assert "no box is ready" in refusal("press", "--data", data)


def test_a_power_cut_loses_at_most_two_seconds(clip, tmp_path):
    with running(tmp_path / "data", clip) as box:
        box.ready()
        box.press()
        status = box.until(lambda status: status.origin and status.beat - status.origin > 4.5)
        box.process.kill()
        until(lambda: not locks.is_running(box.data))
        [procedure] = box.procedures()
    assert procedure["state"] == "interrupted"
    assert procedure["seconds"] > status.beat - status.origin - 2
    assert procedure["score"] is not None
    assert procedure["evidence"]


def test_a_freeze_is_kept_once_and_the_room_never(tmp_path):
    from skimage.data import astronaut

    screens = [*screens_of(HEALTHY, 4), *screens_of(lambda _: SEVERE(0), 1.5)]
    screens += [*screens_of(HEALTHY, 1), *screens_of(lambda _: astronaut(), 3)]
    with running(tmp_path / "data", write_video(tmp_path / "a.mp4", screens)) as box:
        box.ready()
        box.press()
        assert box.until(lambda status: status.hint == "frozen").state == "recording"
        box.until(lambda status: status.hint == "out of body")
        assert "no photograph" in box.press("--long", ok=False)
        box.process.wait(20)
        [procedure] = box.procedures()
    assert [one["kind"] for one in procedure["photographs"]] == ["freeze"]


def test_the_demo_shows_several_grades_and_a_bad_view(tmp_path):
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    printed = endoscore("demo", "--port", "0", cwd=tmp_path, env=headless).stdout
    looks = [
        look_of(frame)
        for at, frame in enumerate(decoded(tmp_path / "demo-data/demo.mkv"))
        if at % 6 == 0
    ]
    lasting = [look for look, run in groupby(looks) if len(list(run)) >= 4]
    assert len({look for look in lasting if isinstance(look, int)}) >= 3
    assert "dash" in lasting[1:]
    assert "finished" in printed


def test_a_blinded_case_never_shows_its_grade_on_the_monitor(clip, tmp_path):
    (data := tmp_path / "data").mkdir()
    change_setting(data, "clinic", "blinded", True)
    with running(data, clip, tmp_path / "out.mkv") as box:
        box.ready()
        box.press()
        box.until(lambda status: status.score is not None)
        box.signal_scorer(signal.SIGKILL)
        after = time.monotonic() + 0.1
        box.until(lambda status: status.score is not None and status.beat > after)
        time.sleep(0.5)
    looks = set(map(look_of, decoded(tmp_path / "out.mkv")))
    assert "usable" in looks
    assert not any(isinstance(look, int) for look in looks)


def test_the_demo_of_a_recording_needs_no_sign_in_and_keeps_no_names(tmp_path):
    clip = write_video(tmp_path / "a.mp4", screens_of(HEALTHY, 2))
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    endoscore("demo", clip, "--port", "0", cwd=tmp_path, env=headless)
    assert next(decoded(tmp_path / "demo-data/demo.mkv")).width == 450
    assert locked_client_of(tmp_path / "demo-data").get("/cases/1").status_code == 200


def test_a_window_plays_to_the_end(tmp_path):
    clip = write_video(tmp_path / "a.mp4", screens_of(HEALTHY, 1))
    command = [*ENDOSCORE, "run", "--data", tmp_path, "--source", clip, "--display", "window"]
    # Choosing a sink connects several times, and between those the server would restart.
    desktop = ["xvfb-run", "-a", "-s", "-noreset -screen 0 640x480x24"]
    subprocess.run([*desktop, *command, "--port", "0"], check=True, timeout=60)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--source", "/dev/video99"], "no such capture device"),
        (["--source", "/dev/null"], "not a capture device"),
        (["--source", "gone.mp4"], "No such file"),
        (["--source", "phantom", "--display", "monitr"], "display.output"),
        (["--source", "phantom", "--model", "gone"], "not a bundle"),
    ],
)
def test_what_cannot_run_gets_one_line(options, cause, tmp_path):
    assert cause in refusal("run", "--data", tmp_path, *options)


def test_the_box_runs_whole_on_the_tensorrt_stand_ins(standins, clip, tmp_path):
    with running(tmp_path / "data", clip) as box:
        box.until(lambda status: status.hint == "building engine")
        assert "zero-copy" in box.ready().route
        box.press()
        assert box.until(lambda status: status.score is not None).score >= 2
    assert "restarting" not in box.log.read_text()  # as it would after aborting on a pushed context


@pytest.mark.parametrize("step", ["import", "overflow"])
def test_a_failing_tensorrt_is_shown_and_the_picture_goes_on(
    step, standins, monkeypatch, clip, tmp_path
):
    monkeypatch.setenv("STANDIN_FAIL", step)
    with running(tmp_path / "data", clip) as box:
        assert box.until(lambda status: status.state == "fault").hint == "engine fault"
        assert "not ready" in box.press(ok=False)
        shown = box.shared.ring.written
        until(lambda: box.shared.ring.written > shown + 5)
    assert "on the CPU" not in box.log.read_text()
