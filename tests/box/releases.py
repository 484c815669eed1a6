"""This checkout as `./build.sh pack` would leave it on a stick, but for a slow PC."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

TREE = Path(__file__).parents[2]
SOURCES = "endoscore", "calibration", "edge", "engines", "webui"
LOCK = TREE / "systemd/jetpack-6.2.lock"
NVIDIA_WHEELS = "pycuda", "jetson-gpio"

# Emulation is some fifty times slower. These limits grow, and nothing else is changed.
STRETCHED = {
    "edge/live/status.py": {"STALE_AFTER_S = ": 60},
    "edge/live/shared.py": {"SIGNAL_STALE_AFTER_S = ": 30},
    "edge/live/control.py": {"ANSWER_WITHIN_S = ": 60},
    "edge/live/scorer_process.py": {"POLL_S = ": 0.05},
    "edge/live/video/badge.py": {"STARTING_S = ": 300},
    "edge/live/video_process.py": {
        "TICK_S = ": 0.5,
        "LOST_AFTER_S = ": 10,
        "FIRST_FRAME_WITHIN_S = ": 40,
        "STUCK_AFTER_S = ": 30,
    },
    "edge/buttons/debounce.py": {"LONG_S = ": 8},
    "edge/scoring/timeline.py": {"MAX_FRAME_S = ": 30},
    "edge/appliance/installer.py": {"START_WITHIN_S = ": 300},
    "edge/kiosk/window.py": {"HUNG_AFTER_S = ": 300},
    "webui/server.py": {"LOOK_EVERY_S = ": 3, "timeout=": 30},
    "webui/static/app.js": {"ASK_EVERY_MS = ": 2000, "AbortSignal.timeout(": 30000},
    "webui/static/badge.js": {"BETWEEN_KEYS_MS = ": 2000},
}


def pip_wheel(folder, *what):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "-w", folder, *what], check=True)


def stretch(tree):
    for name, limits in STRETCHED.items():
        text = (tree / name).read_text()
        for before, value in limits.items():
            text, count = re.subn(rf"\b({re.escape(before)})[\d.]+", rf"\g<1>{value}", text)
            assert count == 1, f"{name} no longer has one {before}"
        (tree / name).write_text(text)


def product_wheel(folder, version):
    tree = folder.with_name("tree")
    for name in SOURCES:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(TREE / name, tree / name, symlinks=True, ignore=ignore)
    for name in ("README.md", "LICENSE"):
        shutil.copy(TREE / name, tree)
    project = (TREE / "pyproject.toml").read_text()
    project = re.sub(r'^version = ".*"', f'version = "{version}"', project, flags=re.M)
    (tree / "pyproject.toml").write_text(project)
    stretch(tree)
    pip_wheel(folder, "--no-deps", tree)
    shutil.rmtree(tree)


def empty_wheel(folder, name, version):
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(f"{name}-{version}.dist-info/{file}", text)


def locked_versions():
    return dict(line.split("==") for line in LOCK.read_text().splitlines() if "==" in line)


def dependencies(folder):
    """Return the wheels of JetPack 6.2's lock, for this PC."""
    stamp = folder / LOCK.name
    if not (stamp.exists() and stamp.read_text() == LOCK.read_text()):
        shutil.rmtree(folder, ignore_errors=True)
        names = locked_versions().keys() - NVIDIA_WHEELS
        pip_wheel(folder, "-c", LOCK, *names)
        shutil.copy(LOCK, stamp)
    return folder.glob("*.whl")


def pack(stick, version, cache):
    wheels = stick / "wheels"
    wheels.mkdir(parents=True)
    product_wheel(wheels, version)
    for wheel in dependencies(cache):
        shutil.copy(wheel, wheels)
    for name in NVIDIA_WHEELS:
        empty_wheel(wheels, name.replace("-", "_"), locked_versions()[name])
    shutil.copytree(TREE / "systemd", stick / "systemd")
    shutil.copy(TREE / "build.sh", stick)
    subprocess.run("sha256sum wheels/* >SHA256SUMS", shell=True, cwd=stick, check=True)
