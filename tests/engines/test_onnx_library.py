"""ONNX Runtime can abort while a core is offline. That must take nothing else with it."""

import subprocess
import sys

import pytest

from endoscore.edge.scoring import burned_in_text
from endoscore.edge.scoring.redact import jpeg_without_text
from endoscore.engines.runtime import onnx_library
from endoscore.errors import EngineError
from tests.running import running
from tests.support import ROOT, STANDINS, endoscore, read_rgb, records, refusal

# Run at the start of each process. The stand-in for TensorRT may still compute with ONNX Runtime.
ABORTING = """
import builtins, os, pathlib
here = pathlib.Path(__file__).parent
real_import = builtins.__import__

def aborting(name, scope=None, *rest, **named):
    importer = (scope or {}).get("__name__", "")
    ours = importer == "__main__" or importer.startswith("endoscore")
    if name.startswith("onnxruntime") and ours and (here / "aborts").exists():
        os.abort()
    return real_import(name, scope, *rest, **named)

builtins.__import__ = aborting
from endoscore.engines.runtime import onnx_library
onnx_library.CORES = here
"""


@pytest.fixture
def board(standins, tmp_path, monkeypatch):
    """A folder that stands for the kernel's lists of cores, on a board where the import aborts."""
    board = tmp_path / "board"
    board.mkdir()
    (board / "sitecustomize.py").write_text(ABORTING)
    (board / "aborts").touch()
    (board / "present").write_text("0-5\n")
    (board / "online").write_text("0-3\n")
    monkeypatch.setenv("PYTHONPATH", f"{board}:{STANDINS}:{ROOT}")
    return board


def checks_of(data):
    return {row["check"]: row for row in records("doctor", "--data", data, ok=None)}


def test_the_build_the_doctor_and_a_box_on_tensorrt_never_import_it(board, tmp_path):
    (board / "online").write_text("0-5\n")  # so that nothing is guarded, and any import aborts
    data = tmp_path / "data"
    endoscore("engine", "build", "--data", data)
    checks = checks_of(data)
    assert "TensorRT" in checks["engine"]["detail"]
    assert "ms to a grade" in checks["speed"]["detail"]
    with running(data) as box:
        assert "TensorRT" in box.ready().route
    assert "restarting" not in box.log.read_text()


def test_with_a_core_offline_the_build_works_and_the_doctor_names_the_cure(board, tmp_path):
    endoscore("engine", "build", "--data", tmp_path / "data")
    checks = checks_of(tmp_path / "data")
    assert checks["engine"]["status"] == "ok"
    assert checks["speed"]["status"] == "fail"
    assert "nvpmodel" in checks["speed"]["advice"]


def test_the_box_shows_the_picture_and_records_nothing_until_the_cores_are_back(board, tmp_path):
    with running(tmp_path / "data") as box:
        fault = box.until(lambda status: status.state == "fault" and box.shared.ring.written)
        assert "cores 0-3 of 0-5" in fault.detail
        assert "nvpmodel" in box.press(ok=False)
        assert box.procedures() == []
        (board / "aborts").unlink()
        (board / "online").write_text("0-5\n")
        box.ready()
    assert "restarting" not in box.log.read_text()


def test_a_command_that_needs_it_refuses_in_one_line(board, stills):
    assert "cores 0-3 of 0-5" in refusal("score", stills["2"][0])


def test_no_picture_is_made_fit_to_store_without_it(board, stills, monkeypatch):
    monkeypatch.setattr(onnx_library, "CORES", board)
    onnx_library._aborts.cache_clear()
    burned_in_text._detector.cache_clear()
    with pytest.raises(EngineError, match="masks text"):
        jpeg_without_text(read_rgb(stills["2"][0]))
    onnx_library._aborts.cache_clear()


def test_a_release_that_bears_offline_cores_is_used(board, stills):
    (board / "aborts").unlink()
    assert len(records("score", stills["2"][0])) == 1
    trial = subprocess.run([sys.executable, "-c", onnx_library.TRIAL], capture_output=True)
    assert trial.returncode == 0, trial.stderr
