"""Capture cards that fail as real ones do, through the desktop's pipeline and the Jetson's."""

import errno
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from endoscore.edge.live.shared import Shared
from endoscore.edge.live.status import Status
from endoscore.edge.live.video import card, sources
from endoscore.edge.live.video.badge import Badge, place
from endoscore.edge.live.video.gst import Gst
from endoscore.edge.live.video.pipeline import DESKTOP, JETSON, Mixer, describe
from endoscore.edge.live.video_process import VideoProcess
from endoscore.edge.scoring.frame import Area, Colour
from endoscore.edge.settings import Display, Settings
from endoscore.errors import DeviceError
from tests.support import captured, until

# The Jetson's graph, with the stock elements that NVIDIA's derive from.
LIKE_JETSON = replace(
    JETSON, mixer=Mixer("compositor", "videoconvert ! video/x-raw,format=RGBA", "videoconvert")
)


class Bridge:
    """The driver of an HDMI-to-CSI bridge, behind /dev/null."""

    def __init__(self, monkeypatch):
        self.mode, self.error, self.busy, self.edid_blocks = (640, 360, 0), None, False, 2
        self.set_to, self.commands = None, []
        monkeypatch.setattr(card, "_ioctl", self.ioctl)
        monkeypatch.setattr(card.Card, "has_changed", lambda _: self.set_to != self.mode)
        monkeypatch.setattr(
            card.subprocess, "run", lambda command, **_: self.commands.append(command)
        )
        white = "videotestsrc is-live=true pattern=white ! valve name=cable"
        monkeypatch.setattr(sources.CardSource, "ELEMENT", white)

    def ioctl(self, _, request, start=b""):
        if request == card.REQBUFS and self.busy:
            raise OSError(errno.EBUSY, "busy")
        if request == card.QUERY_DV_TIMINGS and self.error:
            raise OSError(self.error, "")
        if request == card.S_DV_TIMINGS:
            self.set_to = struct.unpack_from("=4xIII", start)
        return {
            card.QUERYCAP: struct.pack("16s32s40xI", b"tegra-video", b"vi-output, tc358743", 1),
            card.G_EDID: struct.pack("8xI", self.edid_blocks),
            card.QUERY_DV_TIMINGS: struct.pack("=4xIII", *self.mode),
        }.get(request, b"")


@pytest.fixture
def bridge(monkeypatch):
    return Bridge(monkeypatch)


@contextmanager
def showing(platform, source="/dev/null", **display):
    shared, seen = Shared(), SimpleNamespace(width=0, is_white=False, frames=0)
    settings = Settings().with_options(
        capture={"source": source}, display={"output": "none", **display}
    )
    process = VideoProcess(shared, settings, platform)

    def look(pad, probed):
        seen.width = pad.get_current_caps().get_structure(0).get_value("width")
        seen.is_white = probed.get_buffer().extract_dup(5, 1)[0] > 200
        seen.frames += 1
        return Gst.PadProbeReturn.OK

    process.pipeline.get_by_name("shown").get_static_pad("src").add_probe(
        Gst.PadProbeType.BUFFER, look
    )
    thread = threading.Thread(target=process.run)
    thread.start()
    try:
        yield process, shared, seen
        assert thread.is_alive()
    finally:
        process.stopping = True
        thread.join()


@pytest.mark.parametrize("platform", [DESKTOP, LIKE_JETSON], ids=["desktop", "jetson"])
def test_a_lost_signal_never_looks_live_and_the_picture_returns(platform, bridge):
    bridge.error = errno.ENOLINK
    with showing(platform) as (process, shared, seen):
        until(lambda: "no signal" in shared.signal.problem and seen.frames > 2)
        assert not seen.is_white

        bridge.error = None
        until(lambda: seen.is_white and seen.width == 640 and not shared.signal.problem)

        bridge.error = errno.ENOLCK  # the frames just stop, as tegra-video's do
        process.pipeline.get_by_name("cable").set_property("drop", True)
        until(lambda: not seen.is_white and "unstable" in shared.signal.problem)
        bridge.error = None
        until(lambda: seen.is_white)

        bridge.mode = (720, 576, 1)
        until(
            lambda: (
                seen.width == 720 and seen.is_white and shared.signal.mode.startswith("720x576i")
            )
        )
        assert shared.ring.take().interlaced

        before, cable = shared.ring.written, process.pipeline.get_by_name("cable")
        unplugged = Gst.ResourceError.quark(), Gst.ResourceError.READ, "No such device", None
        cable.message_full(Gst.MessageType.ERROR, *unplugged, "", "", 0)
        cable.get_static_pad("src").push_event(Gst.Event.new_eos())
        until(lambda: process.pipeline.get_by_name("cable") not in (None, cable))
        until(lambda: seen.is_white and shared.ring.written > before + 5)


def test_each_trouble_has_its_own_message(bridge):
    bridge.error = errno.ERANGE
    with pytest.raises(DeviceError, match="1080i"):
        card.Card(Path("/dev/null")).lock_on()
    bridge.error = errno.ENOTTY  # a USB card
    assert card.Card(Path("/dev/null")).lock_on() is None
    bridge.busy = True
    with pytest.raises(DeviceError, match="another program"):
        card.Card(Path("/dev/null"))


def test_an_edid_is_loaded_only_where_there_is_none(bridge):
    card.Card(Path("/dev/null")).ensure_edid(None)
    assert bridge.commands == []
    bridge.edid_blocks = 0
    card.Card(Path("/dev/null")).ensure_edid(None)
    assert bridge.commands == [["v4l2-ctl", "--device", "/dev/null", "--set-edid=type=hdmi"]]


def test_the_requests_are_those_of_the_kernels_header():
    names = ("QUERYCAP", "REQBUFS", "QUERY_DV_TIMINGS", "S_DV_TIMINGS", "G_EDID", "SUBSCRIBE_EVENT")
    facts = [f"VIDIOC_{name} == {getattr(card, name)}u" for name in names]
    facts += [
        "offsetof(struct v4l2_capability, device_caps) == 88",
        "offsetof(struct v4l2_edid, blocks) == 8",
        "offsetof(struct v4l2_dv_timings, bt.interlaced) == 12",
    ]
    source = "#include <stddef.h>\n#include <linux/videodev2.h>\n"
    source += "".join(f'_Static_assert({fact}, "");' for fact in facts)
    assert not subprocess.run(
        ["gcc", "-fsyntax-only", "-xc", "-"], input=source, text=True
    ).returncode


def test_jetson_utils_feeds_the_same_pipeline(monkeypatch):
    content, _ = captured(np.full((360, 640, 3), 255, np.uint8), "UYVY", Colour("bt601", False))
    image = SimpleNamespace(ptr=content.ctypes.data, width=640, height=360, format="uyvy")
    frames = iter([None, None])  # it starts with time-outs

    def capture(format, timeout):
        time.sleep(0.02)
        return next(frames, image) if format == "raw" else None

    camera = SimpleNamespace(Capture=capture, Close=lambda: None)
    library = SimpleNamespace(videoSource=lambda uri, options: camera)
    monkeypatch.setitem(sys.modules, "jetson_utils", library)
    with showing(DESKTOP, "jetson-utils:v4l2:///dev/video0") as (_, shared, seen):
        frame = until(shared.ring.take)
        assert frame.rgb(frame.screen).min() > 250
        until(lambda: seen.is_white)


def test_the_jetsons_monitor_is_composited_in_hardware():
    description = describe(JETSON, Display())
    assert description.count("nvvidconv ! video/x-raw(memory:NVMM),format=RGBA ! mixer.sink_") == 2
    assert "nvcompositor" in description
    assert "nvdrmvideosink" in description


@pytest.mark.parametrize("corner", ["bottom-left", "bottom-right", "top-left", "top-right"])
def test_the_badge_keeps_clear_of_the_inset(corner):
    screen = Area(0, 0, 1280, 1024)
    home = place(screen, corner, None)
    inset = Area(home.x - 20, home.y - 100, 400, 320).overlap(screen)
    moved = place(screen, corner, inset)
    assert moved.overlap(inset).size == 0
    assert moved.overlap(screen) == moved


def test_the_badge_expires_by_itself_and_acknowledges_a_press():
    badge = Badge(now=100)
    status = Status("recording", beat=100, score=2, colour="#F0E442", frame_time=100)
    assert badge.look(status, True, 100.1).symbol == "2"
    assert badge.look(status, False, 100.1).caption == "no signal"
    assert badge.look(status._replace(beat=100.9), True, 100.9).symbol == "-"
    assert badge.look(status, True, 100.9).kind == "fault"
    assert badge.look(status._replace(press="started", pressed_at=100), True, 100.1).pressed
