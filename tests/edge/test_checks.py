"""Settings, `endoscore doctor` and `endoscore bench`."""

import json
import re

import pytest

from endoscore.edge.appliance import doctor
from endoscore.edge.live.locks import hold
from endoscore.edge.live.shared import Shared, shared_path
from endoscore.edge.live.status import Status
from endoscore.edge.settings import Settings, read_settings
from endoscore.errors import SettingsError
from tests.cases import store_procedure
from tests.footage import HEALTHY, screens_of, write_video
from tests.forms import client_of
from tests.running import running
from tests.support import ROOT, endoscore, records, refusal


def settings_of(text, folder):
    (folder / "settings.toml").write_bytes(text.encode())
    return read_settings(folder)


def test_settings_as_people_type_them(tmp_path):
    typed = '\ufeff[Display]\r\nCorner = "Top-Right "\r\n\r\n[button]\r\nLED-pin = "31"\r\n'
    settings = settings_of(typed, tmp_path)
    assert (settings.display.corner, settings.button.led_pin) == ("top-right", 31)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[display]\ncornr = "top-left"', "display.cornr: not a known key"),
        ('[display]\ncorner = "middle"', "bottom-left"),
        ("[button]\npin = 1", "pins must"),
        ("[button\n", "line 1"),
        (
            '[kiosk]\ncard = "/dev/dri/card0"\n[display]\ncard = "/dev/dri/card0"',
            "clinical monitor",
        ),
        ("a = " + "[" * 5000, "not valid"),
    ],
)
def test_a_mistyped_setting_is_named(text, cause, tmp_path):
    with pytest.raises(SettingsError, match=cause):
        settings_of(text, tmp_path)


def test_the_box_does_not_start_on_mistyped_settings(tmp_path):
    (tmp_path / "settings.toml").write_text("[captur]")
    assert "captur: not a known key" in refusal("run", "--data", tmp_path)


def test_the_docs_list_every_setting_and_the_example_is_valid():
    first_cells = re.findall(r"^\|(.*?)\|", (ROOT / "docs/settings.md").read_text(), re.M)
    listed = set(re.findall(r"`(\w+\.\w+)`", "".join(first_cells)))
    assert listed == {
        f"{part}.{key}" for part, keys in Settings().model_dump().items() for key in keys
    }
    assert read_settings(ROOT / "systemd").button.pin


def test_the_doctor_passes_a_running_box(tmp_path):
    with running(tmp_path / "data") as box:
        box.ready()
        found = {one["check"]: one for one in records("doctor", "--data", box.data)}
    assert len(found) == 11
    assert [found[name]["status"] for name in ("capture", "engine")] == ["ok", "ok"]
    assert "1280x720p" in found["signal"]["detail"]


def test_commissioning_asks_the_engineer_and_writes_a_report(tmp_path):
    report = tmp_path / "report.json"
    command = "commission", "--data", tmp_path / "data", "--out", report, "--seconds", "0.5"
    assert "not running" in refusal(*command)
    with running(tmp_path / "data") as box:
        box.ready()
        endoscore(*command, input="y\nn\nn\nn\nn\ny\n", ok=False)
        assert "exists" in refusal(*command)
    checks = json.loads(report.read_text())["checks"]
    found = [checks[name]["status"] for name in ("picture", "colour", "stick", "engine", "light")]
    assert found == ["ok", "fail", "skip", "ok", "ok"]
    assert "1280x720p" in checks["delay"]["detail"]
    assert "frame_to_grade_ms" in checks["targets"]["detail"]


def test_a_case_that_a_power_cut_ended_is_not_shown_as_recording(store, bundle):
    procedure = store_procedure(store, bundle)
    client, shared = client_of(store.data), Shared.open(store.data)
    with hold(store.data, "video"):
        store.rows("UPDATE procedures SET state = 'recording', summary = NULL")
        shared.status = Status("starting", procedure=procedure)  # only the scorer has restarted
        assert client.get("/now").json["recording"] == procedure
        shared.status = Status("starting")
        assert client.get("/now").json["recording"] is None
    shared_path(store.data).unlink()
    assert store.get(procedure).state == "interrupted"


def test_the_doctor_says_what_to_do(standins, tmp_path):
    settings_of('[capture]\nsource = "/dev/video99"\n[button]\npedal = "/gone"', tmp_path)
    found = {one["check"]: one for one in records("doctor", "--data", tmp_path, ok=False)}
    assert {found[name]["status"] for name in ("capture", "signal", "engine", "button")} == {"fail"}
    assert "engine build" in found["engine"]["advice"]
    assert all(one["advice"] for one in found.values() if one["status"] in ("warn", "fail"))


def test_offline_thermal_zones_are_passed_over(tmp_path, monkeypatch):
    for number, (name, frame_result) in enumerate(
        [("cv0", ""), ("gpu-thermal", "95500\n"), ("cpu", "50000")]
    ):
        (zone := tmp_path / f"thermal_zone{number}").mkdir()
        (zone / "type").write_text(name)
        (zone / "temp").write_text(frame_result)
    monkeypatch.setattr(doctor, "THERMAL_ZONES", tmp_path)
    assert doctor.temperature()[:2] == ("fail", "96 C at gpu-thermal")


def test_the_fastest_power_mode_is_chosen_by_name(tmp_path, monkeypatch):
    modes = enumerate(("15W", "25W", "MAXN_SUPER", "7W"))
    (tmp_path / "modes").write_text(
        "".join(f"< POWER_MODEL ID={n} NAME={name} >\n" for n, name in modes)
    )
    monkeypatch.setattr(doctor, "POWER_MODES", tmp_path / "modes")
    monkeypatch.setattr(doctor.jetson, "is_jetson", lambda: True)
    monkeypatch.setattr(doctor, "output_of", lambda *_: "NV Power Mode: 15W\n0\n")
    assert "nvpmodel -m 2" in doctor.power_mode().advice


@pytest.mark.parametrize(("on_gpu", "stage"), [(False, "network"), (True, "kernel and network")])
def test_bench_reports_each_stage_and_the_targets(on_gpu, stage, request, tmp_path):
    if on_gpu:
        request.getfixturevalue("standins")
        endoscore("engine", "build", "--data", tmp_path)
    [timings] = records("bench", "--data", tmp_path, "--seconds", "0.5")
    assert timings["stages_ms"][stage] > 0
    assert 0 < timings["share_scored"] <= 1
    assert len(timings["jetson_targets"]) == 3


def test_a_mistyped_setting_does_not_blank_the_monitor(tmp_path):
    clip = write_video(tmp_path / "a.mp4", screens_of(HEALTHY, 0.2))
    good = f'[capture]\nsource = "{clip}"\n[display]\noutput = "none"\n'
    for text in (good, good + "[clinic]\nblindd = true"):
        (tmp_path / "settings.toml").write_text(text)
        said = endoscore("service", "video", "--data", tmp_path).stderr
    shared_path(tmp_path).unlink()
    assert "clinic.blindd" in said
