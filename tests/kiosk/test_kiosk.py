"""The kiosk's own window and its WebKit, tapped through X."""

import json
import socket
import time

import pytest
from PIL import Image

from endoscore.edge.media import phantom
from endoscore.edge.programs.skin.manifest import Sign
from tests.browsing import address_of, serving
from tests.cases import store_procedure
from tests.forms import DOCTOR, PIN
from tests.handmade import handmade_bundle
from tests.kiosk.panel import kiosk, started
from tests.running import running
from tests.support import ENDOSCORE, ROOT, endoscore, free_port, install, until

SIGN_IN = """fetch("/clinician", {
    method: "POST",
    body: new URLSearchParams({ ...%s, token: document.querySelector("[name=token]").value }),
}).then(() => location.assign("/")) && null"""


def sign_in(panel):
    panel.shows("Sign in")
    panel.evaluate(SIGN_IN % json.dumps({"name": DOCTOR, "pin": PIN}))
    panel.shows(DOCTOR)


def test_each_screen_of_a_case_fits_the_panel(store, bundle, tmp_path):
    earlier = store_procedure(store, bundle, fps=10)
    with running(store.data) as box, kiosk(address_of(box.data), tmp_path) as panel:
        box.ready()
        sign_in(panel)
        panel.shows("fps")
        panel.inspect("ready")
        panel.tap(".go")
        panel.tap("[value=rectum]")
        box.until(lambda status: status.score is not None)
        panel.shows("Stop")
        panel.inspect("recording")
        panel.tap(".stop")
        panel.shows("Mayo")
        panel.inspect("review")
        panel.evaluate(f"location.assign('/cases/{earlier}')")
        until(lambda: panel.evaluate("location.pathname") == f"/cases/{earlier}")
        panel.shows("Mayo")
        panel.inspect("long-review")
        panel.tap(".verdict .go")
        panel.shows("Sign as")
        panel.inspect("sign")


def test_photographs_are_added_from_either_stick(store, key, tmp_path):
    signs = {"signs": [Sign(key="erythema", levels=tuple("012"), graded=True)]}
    model = handmade_bundle(tmp_path / "model", "skin", signs, {"logits": [1, -1]})
    install(model.path, key, store.data)
    media = tmp_path / "media"
    for name in ("usb/other.jpg", "usb2/DCIM/Øre 100%41.JPG", "usb2/DCIM/b.png"):
        (media / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(phantom.view_at(len(name) / 5)).save(media / name)
    (media / "usb2/DCIM/backup.key").touch()
    (media / "usb3").mkdir()  # left by a stick that was pulled out
    with serving(store.data) as address, kiosk(address, media) as panel:
        sign_in(panel)
        panel.tap("[href='/add/skin']")
        panel.tap("[type=file]")
        panel.tap_key("Cancel")
        panel.tap("[type=file]")
        assert set(until(lambda: panel.ask("keys"))) >= {"usb /", "usb2 /"}
        assert "usb3 /" not in panel.ask("keys")
        for label in ("usb /", "Back", "usb2 /", "DCIM /", "b.png"):
            panel.tap_key(label)
        assert "backup.key" not in panel.ask("keys")
        panel.keep_picture("chooser")
        panel.tap_key("All")
        panel.tap_key("Add 2")
        until(lambda: panel.evaluate("location.pathname") == "/cases/1", 60)
        panel.shows("Erythema")
        assert len(store.items(1)) == 2
        panel.inspect("photographs")


def test_it_waits_for_the_box_comes_back_and_never_leaves(store, tmp_path):
    port = free_port()
    home = f"http://127.0.0.1:{port}"
    with (
        kiosk(home, tmp_path, hung_after_s=5) as panel,
        socket.create_server(("127.0.0.1", 0)) as elsewhere,
    ):
        assert panel.ask("screen") == "waiting"
        with started(*ENDOSCORE, "web", "--data", store.data, "--port", str(port)):
            panel.shows("Start")
            panel.evaluate("window.isTheSamePage = true")
            panel.ask("close")
            panel.click((500, 100), button=3)
            for address in (f"http://127.0.0.1:{elsewhere.getsockname()[1]}/", "/static/icon.svg"):
                panel.evaluate(f"location.assign('{address}')")
                time.sleep(1)
            assert panel.evaluate("window.isTheSamePage")
            assert panel.ask("windows") == 1
            elsewhere.setblocking(False)
            with pytest.raises(BlockingIOError):
                elsewhere.accept()

            for mishap in ("crash", "hang"):
                panel.evaluate("window.isTheSamePage = true")
                panel.ask(mishap)
                until(lambda: panel.ask("screen") == "waiting")
                panel.shows("Start")
                assert not panel.evaluate("window.isTheSamePage")
        panel.tap("[href='/history']")
        until(lambda: panel.ask("screen") == "waiting")
        with started(*ENDOSCORE, "web", "--data", store.data, "--port", str(port)):
            panel.shows("Start")


def test_only_a_box_with_no_kiosk_ends_its_unit_for_good(store):
    ended = endoscore("service", "kiosk", "--data", store.data, ok=False).returncode
    unit = (ROOT / "systemd/endoscore-kiosk.service").read_text().splitlines()
    assert {"Restart=always", f"RestartPreventExitStatus={ended}"} <= set(unit)
