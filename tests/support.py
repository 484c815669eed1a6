"""What many tests need."""

import io
import json
import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from endoscore.edge.live.ring import Packing
from endoscore.edge.scoring.frame import RED_AND_BLUE_IN_LUMA, Area

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
STANDINS = ROOT / "tests/standins"
ENDOSCORE = [sys.executable, "-m", "endoscore"]
HD_PICTURE = Area(550, 0, 1350, 1080)


def endoscore(*arguments, ok=True, **options):
    """Run the command as a user does. Whatever happens, there must be no traceback."""
    command = [*ENDOSCORE, *map(str, arguments)]
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert ok is None or (done.returncode == 0) == ok, done.stderr
    return done


def records(*arguments, **options):
    return [
        json.loads(line) for line in endoscore(*arguments, "--json", **options).stdout.splitlines()
    ]


def refusal(*arguments):
    """Return the one line with which the command refuses."""
    [line] = endoscore(*arguments, ok=False).stderr.splitlines()
    return line


def in_process(*arguments, ok=True):
    """Run the command without a new interpreter, for tests that would pay for PyTorch each time."""
    from endoscore.cli import main

    out, error, mask = io.StringIO(), io.StringIO(), os.umask(0o022)
    with redirect_stdout(out), redirect_stderr(error), pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    os.umask(mask)
    assert ok is None or (not ended.value.code) == ok, error.getvalue()
    lines = [json.loads(line) for line in out.getvalue().splitlines() if line.startswith("{")]
    return SimpleNamespace(stdout=out.getvalue(), stderr=error.getvalue(), records=lines)


def install(bundle, key, data):
    package = data.with_name(f"{uuid.uuid4().hex}.endoscore")
    in_process("engine", "pack", bundle, "--key", key, "--out", package)
    in_process("engine", "trust", f"{key}.pub", "--data", data)
    endoscore("engine", "install", package, "--data", data)


def compiled(source, library):
    subprocess.run(["gcc", "-shared", "-fPIC", STANDINS / source, "-o", library], check=True)
    return library


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def until(condition, seconds=20.0):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def read_rgb(path):
    return cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)


def on_screen(picture, screen=(1920, 1080), area=HD_PICTURE, background=0):
    """Lay a picture out as a processor does, with a name beside it."""
    canvas = np.full((screen[1], screen[0], 3), background, np.uint8)
    canvas[area.slices] = cv2.resize(picture, area[2:], interpolation=cv2.INTER_CUBIC)
    left = 10 if area.x > screen[0] // 5 else area.right + 10
    for row, line in enumerate(("DOE JANE", "01-02-1960")):
        origin = left, (2 + row) * screen[1] // 16
        cv2.putText(canvas, line, origin, 0, screen[1] / 900, (235, 235, 235), 2)
    return canvas


def to_yuv(rgb, colour):
    """Encode from the standard's own formulas, apart from the product's decoding."""
    red_share, blue_share = RED_AND_BLUE_IN_LUMA[colour.matrix]
    red, green, blue = cv2.split(rgb.astype(np.float32) / 255)
    luma = red_share * red + (1 - red_share - blue_share) * green + blue_share * blue
    u, v = (blue - luma) / (2 - 2 * blue_share), (red - luma) / (2 - 2 * red_share)
    black, span, chroma = (0, 255, 255) if colour.full_range else (16, 219, 224)
    return black + span * luma, 128 + chroma * u, 128 + chroma * v


def captured(rgb, name, colour, padding=0, interlaced=False):
    """Return a screen's bytes as a capture card gives them, and how they lie."""
    height, width = rgb.shape[:2]
    y, u, v = to_yuv(rgb, colour)
    size = width // 2, height if name in ("UYVY", "YUY2") else height // 2
    u, v = (cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in (u, v))
    planes = {
        "UYVY": lambda: [np.dstack([u, y[:, ::2], v, y[:, 1::2]])],
        "YUY2": lambda: [np.dstack([y[:, ::2], u, y[:, 1::2], v])],
        "NV12": lambda: [y, np.dstack([u, v])],
        "I420": lambda: [y, u, v],
    }[name]()
    rows = [np.pad(plane.reshape(len(plane), -1), [(0, 0), (0, padding)]) for plane in planes]
    offsets = np.cumsum([0] + [plane.size for plane in rows[:-1]]).tolist()
    content = (
        np.concatenate([plane.ravel() for plane in rows]).round().clip(0, 255).astype(np.uint8)
    )
    strides = [plane.shape[1] for plane in rows]
    return content, Packing(name, width, height, offsets, strides, colour, interlaced)


def through_ring(ring, content, packing, time=0.0):
    ring.write(lambda slot: np.copyto(slot[: len(content)], content), packing, time)
    return ring.take()
