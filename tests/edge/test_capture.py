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
from endoscore.edge.live.video import card, display, outputs, sources
from endoscore.edge.live.video.badge import Badge, place
from endoscore.edge.live.video.gst import Gst, GstVideo
from endoscore.edge.live.video.pipeline import DESKTOP, JETSON, describe_display
from endoscore.edge.live.video_process import VideoProcess
from endoscore.edge.scoring.frame import Area, Colour
from endoscore.edge.settings import Display, Settings
from endoscore.errors import DeviceError
from tests.monitors import LIKE_DESKTOP, LIKE_JETSON, plug
from tests.support import captured, until

BOTH = pytest.mark.parametrize("platform", [LIKE_DESKTOP, LIKE_JETSON], ids=["desktop", "jetson"])
WHITE = "videotestsrc is-live=true pattern=white"


class Bridge:
    """The driver of an HDMI-to-CSI bridge, behind /dev/null."""

    def __init__(self, monkeypatch):
        self.mode, self.error, self.busy, self.edid_blocks = (640, 360, 0), None, False, 2
        self.set_to, self.commands, self.refuses, self.field = None, [], False, 1
        monkeypatch.setattr(card, "_ioctl", self.ioctl)
        monkeypatch.setattr(card.Card, "has_changed", lambda _: self.set_to != self.mode)
        monkeypatch.setattr(
            card.subprocess, "run", lambda command, **_: self.commands.append(command)
        )
        monkeypatch.setattr(sources.CardSource, "ELEMENT", f"{WHITE} ! valve name=cable")

    def ioctl(self, _, request, start=b""):
        if request == card.REQBUFS and self.busy:
            raise OSError(errno.EBUSY, "busy")
        if request == card.QUERY_DV_TIMINGS and self.error:
            raise OSError(self.error, "")
        if request == card.S_DV_TIMINGS and self.refuses:
            raise OSError(errno.EINVAL, "")
        if request == card.S_DV_TIMINGS:
            self.set_to = struct.unpack_from("=4xIII", start)
        return {
            card.QUERYCAP: struct.pack("16s32s40xI", b"tegra-video", b"vi-output, tc358743", 1),
            card.G_FMT: struct.pack("20xI", self.field),
            card.G_EDID: struct.pack("8xI", self.edid_blocks),
            card.QUERY_DV_TIMINGS: struct.pack("=4xIII116x", *self.mode),
        }.get(request, b"")


@pytest.fixture
def bridge(monkeypatch):
    return Bridge(monkeypatch)


@pytest.fixture(autouse=True)
def drm(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "DRM", tmp_path / "drm")
    plug(outputs.DRM, "card1-DP-1", "640x360")
    return outputs.DRM


class Eye:
    """Looks at what reaches the monitor."""

    def __init__(self):
        self.frames, self.is_white, self.lit, self.sizes = 0, False, 0, set()

    def __call__(self, buffer, caps):
        info = GstVideo.VideoInfo.new_from_caps(caps)
        row = np.frombuffer(buffer.extract_dup(info.stride[0] * 8, info.stride[0]), np.uint8)
        first = 1 if info.finfo.name == "UYVY" else 0
        bright = row[first :: info.finfo.pixel_stride[0]][: info.width] > 200
        self.is_white = bool(bright[info.width // 2])
        self.lit = int(bright.sum())
        self.sizes.add((info.width, info.height))
        self.frames += 1


@contextmanager
def showing(platform, source="/dev/null", **shown):
    shared, seen = Shared(), Eye()
    settings = Settings().with_options(capture={"source": source}, display=shown)
    process = VideoProcess(shared, settings, platform)
    process.viewer.watchers.append(seen)
    thread = threading.Thread(target=process.run)
    thread.start()
    try:
        yield process, shared, seen
        assert thread.is_alive()
    finally:
        process.stopping = True
        thread.join()


def cable_of(process):
    source = process.source
    return source and source.pipeline and source.pipeline.get_by_name("cable")


@BOTH
def test_a_lost_signal_never_looks_live_and_the_picture_returns(platform, bridge):
    bridge.error = errno.ENOLINK
    with showing(platform) as (process, shared, seen):
        until(lambda: "no signal" in shared.signal.problem and seen.frames > 2)
        assert not seen.is_white

        bridge.error = None
        until(lambda: seen.is_white and seen.lit == 640 and not shared.signal.problem)

        bridge.error = errno.ENOLCK  # the frames just stop, as tegra-video's do
        cable_of(process).set_property("drop", True)
        until(lambda: not seen.is_white and "unstable" in shared.signal.problem)
        bridge.error = None
        until(lambda: seen.is_white)

        bridge.mode = (720, 576, 1)
        until(lambda: seen.is_white and shared.signal.mode.startswith("720x576i"))
        until(lambda: seen.lit == pytest.approx(360 * 4 / 3, abs=2))
        assert shared.ring.take().interlaced

        before, cable = shared.ring.written, cable_of(process)
        unplugged = Gst.ResourceError.quark(), Gst.ResourceError.READ, "No such device", None
        cable.message_full(Gst.MessageType.ERROR, *unplugged, "", "", 0)
        cable.get_static_pad("src").push_event(Gst.Event.new_eos())
        until(lambda: cable_of(process) not in (None, cable))
        until(lambda: seen.is_white and shared.ring.written > before + 5)
    assert seen.sizes == {(640, 360)}


def test_the_mixer_never_lacks_an_input_nor_its_converters_meet_a_second_format(
    bridge, monkeypatch
):
    formats, composed, parse = [], [], display.parse

    def note_inputs(mixer, *_):
        composed.append([mixer.peek_next_sample(pad) is not None for pad in mixer.sinkpads])

    def watched(description):
        pipeline = parse(description)
        if mixer := pipeline.get_by_name("mixer"):
            mixer.set_property("emit-signals", True)
            mixer.connect("samples-selected", note_inputs)
            for pad in mixer.sinkpads:
                formats.append(met := set())
                upload = pad.get_peer().get_parent().sinkpads[0].get_peer().get_parent().sinkpads[0]
                upload.connect(
                    "notify::caps",
                    lambda pad, _, met=met: met.add(
                        pad.get_current_caps() and pad.get_current_caps().to_string()
                    ),
                )
        return pipeline

    monkeypatch.setattr(display, "parse", watched)
    bridge.error = errno.ENOLINK
    with showing(LIKE_JETSON) as (_, _, seen):
        for error, mode in [(None, (640, 360, 0)), (errno.ENOLCK, (320, 240, 0))] * 2:
            until(lambda: seen.frames > 2)
            bridge.error, bridge.mode = error, mode
            until(lambda error=error: seen.is_white == (error is None))
    assert composed
    assert all(all(inputs) for inputs in composed)
    assert [len(met - {None}) for met in formats] == [1] * 4  # the first slate, and the card


@BOTH
def test_a_slow_monitor_is_given_the_newest_frame(platform, bridge):
    behind = []
    with showing(platform) as (process, shared, seen):
        until(lambda: seen.is_white)

        def hold_up(buffer, _):
            stamped = buffer.pts * 30 // Gst.SECOND
            behind.append(shared.ring.written - stamped)
            time.sleep(0.2)

        process.viewer.watchers.append(hold_up)
        until(lambda: len(behind) > 8)
    assert behind[-1] - behind[0] < 20  # a queue that kept them would be 40 frames behind


@BOTH
def test_scoring_goes_on_with_no_monitor_and_the_picture_comes_with_one(platform, bridge, drm):
    plug(drm, "card1-DP-1", None)
    with showing(platform) as (_, shared, seen):
        until(lambda: shared.ring.written > 5 and "no monitor" in shared.signal.monitor_problem)
        assert seen.frames == 0
        plug(drm, "card1-DP-1", "480x480")
        until(lambda: seen.sizes == {(480, 480)} and not shared.signal.monitor_problem)


def test_scoring_goes_on_when_the_monitor_cannot_be_opened(bridge):
    with showing(replace(DESKTOP, monitor="filesink location=/nowhere/at/all")) as (_, shared, _):
        until(lambda: "card1-DP-1 fails" in shared.signal.monitor_problem)
        before = shared.ring.written
        until(lambda: shared.ring.written > before + 5)


def test_the_monitor_is_on_the_named_card_and_never_on_the_kiosks(drm):
    def found(**sections):
        return outputs.find_output(Settings().with_options(**sections)).name

    plug(drm, "card0-HDMI-A-1", "1024x600")
    assert found(kiosk={"card": "/dev/dri/card0"}) == "card1-DP-1"
    assert found(display={"card": "/dev/dri/card1"}) == "card1-DP-1"
    assert found(display={"card": "/dev/dri/card0"}) == "card0-HDMI-A-1"


def test_alternate_fields_give_a_whole_picture(bridge, monkeypatch):
    bridge.mode, bridge.field = (640, 360, 1), card.FIELD_ALTERNATE
    fields = "video/x-raw,height=360 ! interlace field-pattern=1:1"
    monkeypatch.setattr(sources.CardSource, "ELEMENT", f"{WHITE} ! {fields}")
    with showing(LIKE_DESKTOP) as (_, shared, seen):
        until(lambda: seen.lit == 640)
        frame = until(shared.ring.take)
        assert frame.screen == (0, 0, 640, 360)
        assert frame.rgb(frame.screen).min() > 250


def test_a_usb_card_does_not_open_at_its_largest_size(bridge, monkeypatch):
    bridge.error = errno.ENOTTY
    sizes = "video/x-raw,width=3840,height=2160;video/x-raw,width=1920,height=1080"
    monkeypatch.setattr(sources.CardSource, "ELEMENT", f'{WHITE} ! capsfilter caps="{sizes}"')
    monkeypatch.setattr(card.Card, "has_changed", lambda _: False)
    with showing(DESKTOP, output="none") as (_, _, seen):
        until(lambda: seen.is_white)
    assert seen.sizes == {(1920, 1080)}


def test_each_trouble_has_its_own_message(bridge):
    bridge.error = errno.ERANGE
    with pytest.raises(DeviceError, match="1080i"):
        card.Card(Path("/dev/null")).lock_on()
    bridge.error, bridge.refuses = None, True
    with pytest.raises(DeviceError, match="cannot take this mode"):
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
    names += ("G_FMT",)
    facts = [f"VIDIOC_{name} == {getattr(card, name)}u" for name in names]
    facts += [
        "offsetof(struct v4l2_dv_timings, bt.flags) == 68",
        "offsetof(struct v4l2_dv_timings, bt.picture_aspect) == 72",
        "offsetof(struct v4l2_format, fmt.pix.pixelformat) == 16",
        f"V4L2_DV_FL_HAS_PICTURE_ASPECT == {card.HAS_PICTURE_ASPECT}",
        "offsetof(struct v4l2_format, fmt.pix.field) == 20",
        f"V4L2_FIELD_ALTERNATE == {card.FIELD_ALTERNATE}",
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
    with showing(LIKE_JETSON, "jetson-utils:v4l2:///dev/video0") as (_, shared, seen):
        frame = until(shared.ring.take)
        assert frame.rgb(frame.screen).min() > 250
        until(lambda: seen.is_white)


def test_the_jetsons_monitor_is_composited_in_hardware():
    monitor = outputs.Output("card1-DP-1", "13800000.display", Area(0, 0, 1920, 1080))
    description = describe_display(JETSON, Display(), monitor)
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
