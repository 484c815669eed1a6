"""The installed box, on real systemd, V4L2 and KMS drivers. This proves wiring, not speed.

The tests are in the order of a box's day, which spares restarts. Each can also run alone.
"""

import json
import shutil
import subprocess

import pytest

from endoscore.edge.live.video import badge
from endoscore.edge.programs.registry import open_bundle
from endoscore.engines import signing
from endoscore.engines.bundle import Bundle
from tests.box import sight
from tests.box.box import CARD, DATA, RECORDING, UNITS, eventually
from tests.box.image import NEXT_VERSION, VERSION
from tests.box.machine import KIOSK, MONITOR
from tests.support import endoscore

pytestmark = [pytest.mark.box, pytest.mark.timeout(2400)]

VIDEO, SCORER, WEB, KIOSK_UNIT = UNITS
CLINICIAN, BADGE, PIN = "Dr Hansen", "48151623", "271828"
NO_SIGNAL, NO_LOCK, OUT_OF_RANGE, SELECTED = 1, 2, 3, 4  # vivid's signal modes


def send(box, mode):
    """Have the processor send the first of vivid's modes with this name."""
    menu = box.run("v4l2-ctl --list-ctrls-menus")
    index = next(line for line in menu.splitlines() if f": {mode}" in line).split(":")[0].strip()
    box.run(f"v4l2-ctl -c dv_timings_signal_mode={SELECTED}; v4l2-ctl -c dv_timings={index}")


def sees_picture(box, shape):
    """Wait for a picture of this shape, as large as fits and in the middle, with a badge."""
    width = min(MONITOR[0], MONITOR[1] * shape)
    left = (MONITOR[0] - width) / 2
    top = (MONITOR[1] - width / shape) / 2
    expected = pytest.approx((left, top, MONITOR[0] - left, MONITOR[1] - top), abs=4)

    def is_there(screen):
        is_placed = sight.picture_box(screen) == expected
        return is_placed and sight.is_whole(screen) and sight.badge_has(screen, badge.SLATE)

    box.sees("monitor", is_there, f"a picture of shape {shape:.2f}")


def sees_no_signal(box):
    box.sees(
        "monitor", lambda screen: sight.is_blank(screen) and sight.shows_fault(screen), "slate"
    )
    box.badge_says("No signal")


@pytest.fixture
def card(box):
    """A box with a picture from its card. No unit may be restarted to get through the test."""
    box.capture_from(CARD)
    send(box, "640x480p")
    sees_picture(box, 4 / 3)
    before = box.unit(" ".join(UNITS), "InvocationID")
    yield box
    assert box.unit(" ".join(UNITS), "InvocationID") == before


def test_the_units_come_up_at_the_first_try_in_their_sandbox(box):
    box.kiosk_says("Next patient")
    for name in UNITS:
        process = box.unit(name, "MainPID")
        status = box.run(f"cat /proc/{process}/status")
        assert "NoNewPrivs:\t1" in status
        assert "CapEff:\t0000000000000000" in status
        assert "Uid:\t0\t" not in status
        assert box.run(f"findmnt --task {process} -no VFS-OPTIONS /").startswith("ro")
        assert box.unit(name, "NRestarts") == "0"
    assert box.attempt(f"runuser -u endoscore-kiosk -- ls {DATA}")[0]
    assert "Traceback" not in box.run("journalctl -b -u 'endoscore-*'")
    failed = box.run("systemctl list-units --failed --plain --no-legend | cut -d' ' -f1")
    assert failed == ""


@pytest.mark.parametrize(
    ("trouble", "advice"),
    [(NO_SIGNAL, "no signal"), (NO_LOCK, "unstable"), (OUT_OF_RANGE, "cannot take this mode")],
    ids=["no signal", "no lock", "out of range"],
)
def test_a_lost_signal_is_shown_and_the_picture_returns(card, trouble, advice):
    log = card.log_from_now(VIDEO)
    card.run(f"v4l2-ctl -c dv_timings_signal_mode={trouble}")
    sees_no_signal(card)
    eventually(lambda: advice in log(), advice)
    send(card, "640x480p")
    sees_picture(card, 4 / 3)


def test_a_mode_that_the_card_refuses_is_no_signal(card):
    log = card.log_from_now(VIDEO)
    send(card, "720x576i")  # vivid detects it, but takes no pixel clock so low
    sees_no_signal(card)
    eventually(lambda: "cannot take this mode" in log(), "advice")
    send(card, "640x480p")
    sees_picture(card, 4 / 3)


@pytest.mark.parametrize(
    ("mode", "shape"), [("1280x720p", 16 / 9), ("720x576p", 4 / 3), ("1920x1080i", 16 / 9)]
)
def test_the_monitor_follows_a_change_of_mode_and_keeps_its_shape(card, mode, shape):
    send(card, mode)
    size = mode[:-1]
    card.kiosk_says(size)
    sees_picture(card, shape)
    if mode.endswith("i"):
        assert "Alternating" in card.run("v4l2-ctl --get-fmt-video")
    card.run(f"v4l2-ctl -c dv_timings_signal_mode={NO_SIGNAL}")
    sees_no_signal(card)


def test_the_kiosk_fills_its_screen_and_comes_back_when_killed(box):
    box.kiosk_says("Next patient")
    before = box.unit(KIOSK_UNIT, "InvocationID")
    box.run(f"systemctl kill --signal=KILL {KIOSK_UNIT}")
    box.sees("kiosk", lambda screen: not sight.find(screen, "Next patient"), "no page")
    box.kiosk_says("Next patient")
    assert box.unit(KIOSK_UNIT, "InvocationID") != before
    screen = box.look("kiosk")
    assert screen.shape[1::-1] == KIOSK
    assert not sight.find(screen, "127.0.0.1")


def start_a_case(box):
    box.capture_from(RECORDING)
    box.tap_on("Ready", until="Next patient")
    box.badge_says("Not recording")
    box.press_pedal()
    box.kiosk_says("Stop")
    colours = [grade.colour for grade in open_bundle().manifest.scale.grades]
    box.sees("monitor", lambda seen: any(sight.badge_has(seen, c) for c in colours), "a grade")


def sign_in(box):
    box.tap_on("Clinician", until="hold your badge")
    box.hold_badge(BADGE, until=CLINICIAN)


def test_a_case_goes_from_the_pedal_to_a_signature(box):
    box.endoscore(f"clinician add '{CLINICIAN}' --badge", typed=BADGE)
    sign_in(box)
    start_a_case(box)
    box.press_pedal()
    box.kiosk_says("Report")
    box.tap_on("Sign", until="Your final grade")
    box.tap_on(f"Sign as {CLINICIAN}", until=f"Signed by {CLINICIAN}")
    case = box.records("procedures")[0]
    assert (case["review"], case["record"]) == ("signed", "final")
    assert case["score"] is not None


def make_stick(path, file):
    subprocess.run(["mkfs.vfat", "-C", path, "65536"], check=True, capture_output=True)
    subprocess.run(["mcopy", "-i", path, file, "::"], check=True)
    return path


def pack_an_engine(folder):
    """Return the id of the starter under another manifest, its package and the public key."""
    bundle = shutil.copytree(Bundle.open().path, folder / "bundle")
    manifest = json.loads((bundle / "manifest.json").read_text())
    manifest["tolerance"]["int8"] += 0.01
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    key = folder / "clinic.key"
    package = folder / "spring.endoscore"
    endoscore("engine", "keygen", "--out", key)
    endoscore("engine", "pack", bundle, "--key", key, "--out", package)
    return Bundle.open(bundle).id, package, folder / "clinic.key.pub"


def test_an_engine_is_installed_from_one_of_two_sticks(box, tmp_path):
    engine, package, key = pack_an_engine(tmp_path)
    box.capture_from(CARD)
    box.endoscore("pair --no-tablet", typed=PIN)
    with (
        box.plugged_in(make_stick(tmp_path / "first.img", key)),
        box.plugged_in(make_stick(tmp_path / "second.img", package)),
    ):
        eventually(lambda: box.run("mount").count(" /media/") == 2, "two mounts")
        box.tap_on("Engineer", until="PIN")
        box.tap_on("PIN", until="Done")
        box.tap_in(PIN)
        box.tap_on("Done", until="Run the checks")
        box.tap_on("Engines", until="Packages")
        fingerprint = signing.fingerprint(signing.read_public(key))
        box.tap_on(f"Trust {key.name}", until=f"Trusted keys: {fingerprint[:4]}")
        box.tap_on(f"Install {package.name}", until="Installed colitis engine")
    eventually(lambda: " /media/" not in box.run("mount"), "no mounts")
    assert f"scoring with engine {engine}" in box.run(f"journalctl -b -u {SCORER}")
    box.tap_on("Ready", until="Next patient")


def runs_version(box, version, before):
    eventually(lambda: box.unit(VIDEO, "InvocationID") != before, "a restart")
    box.wait_for_units()
    assert box.run("endoscore --version").endswith(version)
    release = box.run("readlink /opt/endoscore/current")
    for name in VIDEO, SCORER, WEB:
        assert release in box.run(f"cat /proc/{box.unit(name, 'MainPID')}/maps | cut -c74- | uniq")
    sees_picture(box, 4 / 3)
    box.kiosk_says("Next patient")


def test_an_upgrade_and_a_rollback_keep_the_data(box):
    box.capture_from(CARD)
    send(box, "640x480p")
    cases = box.records("procedures")
    for command, version in (("install", NEXT_VERSION), ("rollback", VERSION)):
        before = box.unit(VIDEO, "InvocationID")
        box.run(f"cd /opt/guest; bash as-jetson.sh bash {NEXT_VERSION}/build.sh {command}", 900)
        runs_version(box, version, before)
    assert box.records("procedures") == cases


def test_a_power_cut_leaves_an_interrupted_case_and_a_working_box(box):
    earlier = box.records("procedures")
    start_a_case(box)
    box.run(f"sync {DATA}/settings.toml")
    box.cut_power()
    box.switch_on()
    box.wait_for_units()
    box.kiosk_says("Next patient")
    box.badge_says("Not recording")
    cut, *others = box.records("procedures")
    assert cut["state"] == "interrupted"
    assert others == earlier
    assert [box.unit(name, "NRestarts") for name in UNITS] == ["0"] * len(UNITS)
