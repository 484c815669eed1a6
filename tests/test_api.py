"""`import endoscore`."""

import json
import re
import shutil
import subprocess
import sys
from itertools import count, islice

import numpy as np
import pytest
from PIL import Image

import endoscore
from endoscore.edge.media import phantom
from tests.footage import BLURRED, HEALTHY, SEVERE, screens_of, write_video
from tests.support import ROOT, in_process

VIEW = phantom.view_at(21)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    screens = [*screens_of(HEALTHY, 2, 10), *screens_of(BLURRED, 1, 10), *screens_of(SEVERE, 3, 10)]
    write_video(folder / "case.mp4", screens, 10)
    for name, seconds in (("0", 1), ("2", 17), ("3", 23)):
        (folder / "graded" / name).mkdir(parents=True)
        Image.fromarray(phantom.view_at(seconds)).save(folder / "graded" / name / "frame.png")
    return folder


def test_a_recordings_result_is_what_the_command_prints(folder, tmp_path):
    result = endoscore.score(str(folder / "case.mp4"))
    assert [result.to_dict()] == in_process("score", folder / "case.mp4", "--json").records
    assert result.score == result.evidence[0].score >= 2
    assert result.evidence[0].image.shape == pytest.approx((360, 450, 3), abs=4)
    assert (result.frames, result.error) == (60, None)

    frames = result.to_dataframe()
    assert len(frames) == 60
    assert frames.grade.isna().tolist() == (~frames.assessable).tolist()
    assert (frames.grade.min(), frames.reason[25]) == (0, "blur")
    assert result.plot().axes[0].get_title("left") == result.headline
    assert result._repr_html_().count("<img") == len(result.evidence) + 1

    saved, again = result.save(tmp_path), result.save(tmp_path)
    assert saved != again
    assert json.loads((saved / "result.json").read_text()) == result.to_dict()
    assert len(list(saved.glob("*.jpg"))) == len(result.evidence)


def test_an_array_scores_as_its_file_does(tmp_path):
    Image.fromarray(VIEW).save(tmp_path / "<b>.png")
    in_memory, on_disk = endoscore.score(VIEW), endoscore.score(tmp_path / "<b>.png")
    assert in_memory.to_dict() == on_disk.to_dict() | {"input": "array"}
    assert sum(in_memory.probabilities) == pytest.approx(1, abs=0.001)
    assert len(in_memory.plot().axes[0].patches) == 4
    assert "<b>" not in on_disk._repr_html_()
    assert endoscore.score(VIEW[:, ::-1]).score is not None


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (VIEW / 255, "float64"),
        (VIEW.astype(np.uint16) * 257, "uint16"),
        (VIEW[..., 0], "height x width x 3"),
        (VIEW.transpose(2, 0, 1), "height x width x 3"),
        (VIEW[:0], "height x width x 3"),
        (None, "NoneType"),
        ("gone.mp4", "No such file"),
        (".", "score_many"),
    ],
)
def test_what_is_not_a_picture_gets_a_clear_error(given, cause):
    with pytest.raises(endoscore.InputError, match=cause):
        endoscore.score(given)


def test_many_inputs_come_in_order_and_a_bad_one_stops_none(folder):
    results = list(endoscore.score_many([folder / "gone.png", VIEW, folder / "graded"]))
    assert [bool(result.error) for result in results] == [True, False, False, False, False]
    assert results[0].score is None
    assert [result.input[-11] for result in results[2:]] == ["0", "2", "3"]
    endless = (phantom.view_at(second % 5) for second in count())
    assert len(list(islice(endoscore.score_many(endless, evidence=False), 3))) == 3


UNTOUCHED = """
import logging, pkgutil, sys
import cv2, PIL.Image, pynetdicom, reportlab.rl_config

def settings():
    return (
        PIL.Image.MAX_IMAGE_PIXELS, cv2.getNumThreads(), reportlab.rl_config.useA85,
        pynetdicom._config.LOG_HANDLER_LEVEL, logging.getLogger("pydicom").level,
    )

before = settings()
import endoscore
assert "onnxruntime" not in sys.modules
import endoscore.edge.records.dimse, endoscore.edge.records.pdf
assert endoscore.score("case.mp4").score
assert settings() == before
assert not {"torch", "pandas", "matplotlib"} & set(sys.modules)
"""


def test_using_it_changes_no_other_librarys_settings(folder):
    subprocess.run([sys.executable, "-c", UNTOUCHED], cwd=folder, check=True)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_docs_examples_run(page, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "work"))
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    names = {}
    for example in examples:
        exec(example, names)
    assert names["result"].score is not None
