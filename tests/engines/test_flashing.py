"""Signing, installing and rolling back, and every way in which they can go wrong."""

import io
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest
from playwright.sync_api import expect

from endoscore.edge.appliance import installer
from endoscore.edge.sharing import identity
from endoscore.edge.store.procedures import Store
from endoscore.engines import archive, package, signing
from endoscore.engines.bundle import CPU_MODEL, MANIFEST, Bundle
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.engines.shipped import STARTER
from endoscore.engines.slots import MAX_STARTS, Slots
from endoscore.errors import SignatureError
from endoscore.webui.access import Access
from tests.browsing import inspect_at_each_size, serving, tap, touchscreen, type_in
from tests.footage import SEVERE, screens_of, write_video
from tests.running import running
from tests.support import ENDOSCORE, endoscore, in_process, until


def packed(key, version, **changes):
    """Return the starter as a package, made a new engine by its temperature."""
    files = {path.name: path.read_bytes() for path in STARTER.iterdir()}
    manifest = json.loads(files[MANIFEST]) | {"temperature": 1.2 + version / 1000} | changes
    files |= {MANIFEST: json.dumps(manifest).encode(), package.LABEL: b'{"version": %d}' % version}
    return signing.sign(package.KIND, archive.pack(files), signing.read_private(key))


@pytest.fixture(scope="module")
def versions(key, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    for version in (1, 2, 3):
        (folder / f"{version}.endoscore").write_bytes(packed(key, version))
    return {version: folder / f"{version}.endoscore" for version in (1, 2, 3)}


@pytest.fixture
def data(key, tmp_path):
    in_process("engine", "trust", f"{key}.pub", "--data", tmp_path / "data")
    return tmp_path / "data"


def install(data, file, **options):
    return installer.install(data, file, "test", lambda _: None, **options)


def listed(data):
    rows = in_process("engine", "list", "--data", data, "--json").records
    assert [row["active"] for row in rows] == [True] + [False] * (len(rows) - 1)
    return [row["version"] for row in rows]


def test_from_a_new_key_to_a_rollback(versions, data, key, tmp_path):
    mine, file = tmp_path / "mine", tmp_path / "starter.endoscore"
    in_process("engine", "keygen", "--out", mine)
    assert mine.stat().st_mode & 0o777 == 0o600
    assert "already exists" in in_process("engine", "keygen", "--out", mine, ok=False).stderr
    assert (
        "not a public key" in in_process("engine", "trust", mine, "--data", data, ok=False).stderr
    )
    in_process("engine", "pack", STARTER, "--key", mine, "--out", file)
    assert "not trusted" in endoscore("engine", "install", file, "--data", data, ok=False).stderr
    for version in (1, 2, 3):
        install(data, versions[version])
    assert listed(data) == [3, 2, 0]
    assert len([path for path in (data / "engines").iterdir() if path.is_dir()]) == 2
    assert "older" in endoscore("engine", "install", versions[1], "--data", data, ok=False).stderr
    endoscore("engine", "install", versions[1], "--data", data, "--allow-older")
    assert listed(data) == [1, 3, 0]
    for left in ([3, 0], [0]):
        in_process("engine", "rollback", "--data", data)
        assert listed(data) == left
    assert "no earlier" in in_process("engine", "rollback", "--data", data, ok=False).stderr
    in_process("engine", "trust", f"{key}.pub", "--data", data, "--remove")
    assert (
        "no key is trusted"
        in endoscore("engine", "install", versions[3], "--data", data, ok=False).stderr
    )


def resealed(key, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression) as archive:
        for name, value in members.items():
            archive.writestr(name, value)
    return signing.sign(package.KIND, content.getvalue(), signing.read_private(key))


BAD_PACKAGES = {
    "unsigned": lambda good, key: good[signing.HEADER.size : -signing.SIGNATURE_BYTES],
    "altered": lambda good, key: good[:9000] + bytes([good[9000] ^ 1]) + good[9001:],
    "signature fails": lambda good, key: good + b"more",
    "cut short": lambda good, key: good[:-1000],
    "size limit": lambda good, key: good[:64] + struct.pack("<Q", 10**12) + good[72:],
    "leads outside": lambda good, key: resealed(key, {"../../escaped": b""}),
    "which leads": lambda good, key: resealed(key, {"/escaped": b""}),
    "may unpack": lambda good, key: resealed(key, {"a": bytes(10**7)}, zipfile.ZIP_DEFLATED),
    "does not suit": lambda good, key: packed(key, 2, format=99),
    "manifest names": lambda good, key: packed(key, 2, files={CPU_MODEL: "0"}),
    "misses its reference": lambda good, key: packed(key, 2, tolerance={"int8": 1e-9, "fp16": 1}),
    "manifest describes": lambda good, key: packed(key, 2, views=["usable", "out of body"]),
    "not a signed package": lambda good, key: signing.sign(
        signing.Envelope("contribution", 9), b"", signing.read_private(key)
    ),
}


@pytest.mark.parametrize("cause", BAD_PACKAGES)
def test_a_bad_package_is_refused_with_its_cause_and_changes_nothing(
    cause, versions, data, key, tmp_path, monkeypatch
):
    def contents():
        return {
            path: path.stat().st_mtime_ns
            for path in data.rglob("*")
            if path.suffix in (".json", ".onnx")
        }

    monkeypatch.setattr(os, "nice", lambda _: None)
    install(data, versions[1])
    before, bad = contents(), tmp_path / "bad"
    bad.write_bytes(BAD_PACKAGES[cause](versions[2].read_bytes(), key))
    assert (
        cause
        in in_process("engine", "install", bad, "--data", data, ok=False).stderr.splitlines()[-1]
    )
    assert contents() == before
    assert not list(tmp_path.parent.rglob("escaped"))


KILLED_INSTALLER = """
import os, pathlib, sys
from endoscore.edge.appliance import installer

data, file, step, skipped = sys.argv[1:]
left, sync = [int(skipped)], os.fsync

def dying(descriptor):
    left[0] -= 1
    sync(descriptor) if left[0] else os.kill(os.getpid(), 9)

def on_step(now):
    if now == step:
        os.fsync = dying if left[0] else os.kill(os.getpid(), 9)

installer.install(pathlib.Path(data), pathlib.Path(file), "test", on_step)
"""
# The step, how many writes into it, and the version that runs afterwards.
KILLS = [
    ("verify", 0, 1),
    ("unpack", 0, 1),
    ("unpack", 5, 1),
    ("self-test", 0, 1),
    ("switch", 0, 1),
    ("switch", 1, 1),
    ("switch", 2, 2),
    ("confirm", 0, 2),
    ("tidy", 0, 2),
]


def test_a_whole_engine_runs_wherever_the_installer_is_killed(versions, data, tmp_path):
    assert {step for step, _, _ in KILLS} == set(installer.STEPS)
    install(data, versions[1])
    for step, writes, version in KILLS:
        box = shutil.copytree(data, tmp_path / f"{step} {writes}", copy_function=os.link)
        killed = subprocess.run(
            [sys.executable, "-c", KILLED_INSTALLER, box, versions[2], step, str(writes)]
        )
        assert (killed.returncode, listed(box)[0]) == (-signal.SIGKILL, version)
        OnnxRunner.open(Slots(box).active("colitis"))
        install(box, versions[2])
        assert listed(box) == [2, 1, 0]


def test_a_running_box_switches_only_between_procedures_and_rolls_back_by_itself(
    versions, data, tmp_path
):
    clip = write_video(
        tmp_path / "a.mp4",
        ((at, screen) for at, screen in screens_of(SEVERE, 4, 5) for _ in range(20)),
        5,
    )
    with running(data, clip) as box:
        starter = box.ready().engine
        box.press()
        command = [*ENDOSCORE, "engine", "install", versions[1], "--data", data]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as installing:
            assert any("Waiting for the procedure" in line for line in installing.stderr)
            assert listed(data) == [0]
            box.press()
            assert installing.wait(60) == 0
        first = box.shared.status.engine
        box.press()
        box.press()
        assert [one["engine"] for one in box.procedures()] == [first, starter] != [starter] * 2

        second = install(data, versions[2])
        assert box.shared.status.engine == second.id
        (Slots(data).path(second) / CPU_MODEL).write_bytes(b"worn out")
        box.signal_scorer(signal.SIGKILL)
        assert box.until(lambda status: status.rolled_back).engine == first
    assert "failed at start" in in_process("engine", "list", "--data", data).stderr
    assert listed(data) == [1, 0]


def opened(data):
    from endoscore.edge.live.engine import open_engine
    from endoscore.edge.live.shared import Shared
    from endoscore.edge.settings import Engine

    with open_engine(Engine(), data, Shared().ring, lambda _: None, lambda _: None) as (bundle, _):
        return bundle.id


def test_an_engine_that_crashes_its_process_is_rolled_back(versions, data):
    engine = install(data, versions[1])
    (data / f"engines/{engine.id}.starts").write_text("|" * MAX_STARTS)
    assert (opened(data), listed(data)) == (Bundle.open().id, [0])


def test_a_broken_gpu_rolls_nothing_back(versions, data, standins, monkeypatch):
    from endoscore.errors import EngineError

    engine = install(data, versions[1])
    assert len(list((data / "plans").glob("*.plan"))) == 1
    assert opened(data) == engine.id
    monkeypatch.setenv("STANDIN_FAIL", "init")
    with pytest.raises(EngineError):
        opened(data)
    monkeypatch.setenv("STANDIN_FAIL", "overflow")
    with pytest.raises(EngineError):
        install(data, versions[2])
    assert listed(data) == [1, 0]


def test_settings_and_keys_reach_the_next_box_and_its_identity_does_not(
    versions, data, tmp_path, monkeypatch
):
    (data / "settings.toml").write_text("[clinic]\nblinded = true\n")
    own, following = identity.box_key(data).public_key(), tmp_path / "next"
    in_process("clone", "--data", data, "--out", tmp_path / "setup")
    in_process("clone", "--data", following, "--from", tmp_path / "setup")
    assert (following / "settings.toml").read_text() == (data / "settings.toml").read_text()
    assert install(following, versions[1]).version == 1
    assert identity.box_key(following).public_key() != own == identity.box_key(data).public_key()
    with closing(Store(data)) as one, closing(Store(following)) as other:
        assert one.pseudonym("patient", "1") != other.pseudonym("patient", "1")
    [locked] = (data / "identity").glob("*.key")
    monkeypatch.setattr(identity, "MACHINE_FILES", ())  # the whole folder, on another machine
    assert identity.box_key(data).public_key() != own
    with pytest.raises(SignatureError):
        signing.read_private(locked, identity._machine())


def test_the_same_from_a_stick_on_the_engineers_screen(versions, key, browser, store, tmp_path):
    (stick := tmp_path / "stick").mkdir()
    shutil.copy(f"{key}.pub", stick)
    shutil.copy(versions[1], stick / "-spring.endoscore")
    (store.data / "settings.toml").write_text(f'[web]\nusb = "{stick}"')
    Access(store.data).set_pin("246810")
    with serving(store.data) as address, touchscreen(browser, address) as page:
        page.goto("/engineer/engines")
        type_in(page, "PIN", "246810")
        tap(page, "Engines")
        page.get_by_text("Install -spring").tap()
        expect(page.locator(".notice.bad")).to_contain_text("No key is trusted")
        inspect_at_each_size(page, "engines")
        page.get_by_role("button", name="Trust key.pub").tap()
        expect(page.get_by_role("button", name="Trust key.pub")).to_have_count(0)
        page.get_by_text("Install -spring").tap()
        expect(page.locator(".notice")).to_contain_text("Installed colitis engine")
        page.get_by_text("Roll back").tap()
        until(lambda: listed(store.data) == [0])
