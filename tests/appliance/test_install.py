"""The units, the installer with stand-ins for the system's commands, and the wheel."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image

from endoscore.edge.media import phantom
from tests.support import ROOT

COMMANDS = ("apt-get", "dpkg", "getent", "groupadd", "useradd", "usermod", "chown", "sync")
COMMANDS += ("systemctl", "udevadm", "v4l2-ctl", "runuser", "python3", "jetson_clocks")
STAND_IN = r"""#!/bin/bash
name=$(basename "$0")
echo "$name $*" >>"$ENDOSCORE_ROOT/log"
[[ -z $FAIL_AT || "$name $*" != *$FAIL_AT* ]] || exit 1
case "$name $*" in
"python3 -m venv"*) mkdir -p "${!#}/bin"; cp "$0" "${!#}/bin/pip"; cp "$0" "${!#}/bin/endoscore" ;;
"pip wheel"*) mkdir -p "$6"; echo "$VERSION" >"$6/endoscore-0.whl" ;;
*procedures*) echo "$PROCEDURES" ;;
esac
"""


def test_the_units_verify(tmp_path):
    shutil.copytree(ROOT / "systemd", tmp_path, dirs_exist_ok=True)
    units = [*tmp_path.glob("*.service"), tmp_path / "endoscore.target"]
    for unit in units:
        text = unit.read_text().replace("/opt/endoscore/current", sys.prefix)
        unit.write_text(text.replace("/sbin/modprobe", "/bin/true"))  # a container has none
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


class Jetson:
    def __init__(self, root):
        self.root, self.home = root, root / "opt/endoscore"
        for folder in ("etc", "commands"):
            (root / folder).mkdir()
        (root / "etc/nv_tegra_release").write_text("# R36 (release), REVISION: 4.4,\n")
        for name in COMMANDS:
            (root / "commands" / name).write_text(STAND_IN)
            (root / "commands" / name).chmod(0o755)

    def build(self, *arguments, tree=ROOT, **variables):
        (self.root / "log").write_text("")
        path = f"{self.root}/commands:{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "ENDOSCORE_ROOT": str(self.root), **variables}
        command = ["bash", tree / "build.sh", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    def link(self, name):
        return (self.home / name).resolve().name


@pytest.fixture
def jetson(tmp_path):
    jetson = Jetson(tmp_path)
    assert jetson.build("install", VERSION="1").returncode == 0
    return jetson


def test_installing_again_changes_nothing(jetson):
    settings, first = jetson.root / "var/lib/endoscore/settings.toml", jetson.link("current")
    settings.write_text("# the engineer's own")
    assert jetson.build("install", VERSION="1").returncode == 0
    assert [release.name for release in (jetson.home / "releases").iterdir()] == [first]
    assert settings.read_text() == "# the engineer's own"
    assert (jetson.root / "etc/systemd/system/endoscore-.service.d/common.conf").exists()
    log = (jetson.root / "log").read_text()
    assert log.index("jetson_clocks") < log.index("engine build") < log.index("systemctl enable")


def test_a_stick_upgrades_with_no_network_and_can_be_rolled_back(jetson):
    first, stick = jetson.link("current"), jetson.root / "usb stick"
    assert jetson.build("pack", stick, VERSION="2").returncode == 0
    assert jetson.build("install", tree=stick).returncode == 0
    log = (jetson.root / "log").read_text()
    assert "--no-index" in log
    assert "apt-get" not in log
    assert "pip wheel" not in log
    assert jetson.link("previous") == first != jetson.link("current")
    assert jetson.build("rollback").returncode == 0
    assert jetson.link("current") == first


@pytest.mark.parametrize(
    "mishap",
    [
        {"FAIL_AT": "pip install"},
        {"FAIL_AT": "engine build"},
        {"PROCEDURES": '{"state": "recording"}'},
    ],
)
def test_an_upgrade_that_cannot_finish_leaves_the_box_as_it_was(jetson, mishap):
    first = jetson.link("current")
    assert jetson.build("install", VERSION="2", **mishap).returncode != 0
    assert jetson.link("current") == first
    assert "restart" not in (jetson.root / "log").read_text()


@pytest.mark.parametrize(("release", "jetpack"), [("R36", "6.2"), ("R39", "7.2")])
def test_each_jetpack_packs_and_installs_its_own_lock(tmp_path, release, jetpack):
    jetson = Jetson(tmp_path)
    (tmp_path / "etc/nv_tegra_release").write_text(f"# {release} (release), REVISION: 2.0,\n")
    assert jetson.build("install", VERSION="1").returncode == 0
    pips = [line for line in (tmp_path / "log").read_text().splitlines() if line.startswith("pip")]
    assert [f"-c {ROOT}/systemd/jetpack-{jetpack}.lock" in line for line in pips] == [True, True]


@pytest.mark.parametrize("jetpack", ["6.2", "7.2"])
def test_the_lock_has_kept_up_with_the_project(jetpack):
    lines = (ROOT / f"systemd/jetpack-{jetpack}.lock").read_text().splitlines()
    locked = dict(line.split("==") for line in lines[1:])
    project = tomlkit.parse((ROOT / "pyproject.toml").read_text())["project"]
    for line in (*project["dependencies"], *project["optional-dependencies"]["jetson"], "numpy<2"):
        wanted = Requirement(line)
        version = locked.get(canonicalize_name(wanted.name))
        assert version and version in wanted.specifier, f"{line}: run ./build.sh lock"
    assert "opencv-python" not in locked  # it would overwrite the headless one's files


def test_a_pc_is_not_turned_into_a_box(jetson):
    (jetson.root / "etc/nv_tegra_release").unlink()
    assert "not a Jetson" in jetson.build("install").stderr


LAPTOP = """
import sys
for name in "gi fcntl resource evdev torch timm sklearn tensorrt pycuda".split():
    sys.modules[name] = None
from endoscore import cli
assert "unpacked" in cli.__file__
cli.main()
"""


def checkout(folder, links):
    """Copy the source as git lays it out: on Windows, each link is a small text file."""
    left_out = shutil.ignore_patterns(".*", "__pycache__", "tests", "docs", "demo-data")
    shutil.copytree(ROOT, folder, symlinks=True, ignore=left_out)
    for link in [path for path in (folder / "endoscore").iterdir() if path.is_symlink()]:
        if not links:
            target = str(link.readlink())
            link.unlink()
            link.write_text(target)
    return folder


@pytest.mark.parametrize("links", [True, False])
def test_the_wheel_installs_one_name_and_scores_on_a_laptop(links, tmp_path):
    source = checkout(tmp_path / "source", links)
    # With links, by way of a source distribution, as a release is built.
    build = [sys.executable, "-m", "build", *([] if links else ["-w"]), "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "unpacked")
        names = wheel.namelist()
        assert sum(one.file_size for one in wheel.infolist() if "starter/" in one.filename) < 25e6
    assert {name.split("/")[0].split("-")[0] for name in names} == {"endoscore"}
    assert {"endoscore/py.typed", "endoscore/edge/scoring/preprocess.cu"} <= set(names)
    (tmp_path / "unpacked/calibration.py").write_text("raise SystemExit('the user has their own')")
    Image.fromarray(phantom.view_at(2)).save(tmp_path / "still.png")
    command = [sys.executable, "-c", LAPTOP, "score", tmp_path / "still.png", "--json"]
    printed = subprocess.run(command, cwd=tmp_path / "unpacked", check=True, stdout=subprocess.PIPE)
    assert json.loads(printed.stdout)["score"] is not None
