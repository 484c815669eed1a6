"""`endoscore evaluate`, and what the starter must keep to."""

import shutil

import numpy as np
import pytest

from endoscore.calibration.data.corruptions import CORRUPTIONS, corrupt
from endoscore.calibration.data.out_of_body import out_of_body
from endoscore.calibration.programs.colitis.fitting import poorly_recorded
from endoscore.edge.programs.colitis.prediction import predict
from endoscore.edge.scoring.frame import Frame
from tests.footage import BLURRED, HEALTHY, SEVERE, screens_of, write_video
from tests.support import read_rgb, records


def test_stills_give_figures_and_a_page_that_names_no_file(stills, tmp_path):
    for folder, grade in (("1", "1"), ("Mayo 3", "3"), ("0", "3")):
        (tmp_path / folder).mkdir()
        for place, path in enumerate(stills[grade][: 1 if folder == "0" else 15]):
            shutil.copy(path, tmp_path / folder / f"<b>{place}.jpg")
    [metrics] = records("evaluate", ".", cwd=tmp_path)
    assert metrics["cases"] == 31
    low, high = metrics["intervals"]["qwk"]
    assert low < metrics["qwk"] <= high
    assert metrics["qwk"] > 0.5
    assert metrics["recall_2"] is None
    page = (tmp_path / "evaluation.html").read_text()
    assert "0.jpg" not in page  # a file is often named after its patient
    assert all(part in page for part in ("Confusion matrix", "Reliability", "data:image/jpeg"))


def test_videos_give_agreement_and_an_auroc_each(tmp_path):
    write_video(tmp_path / "a.mp4", [*screens_of(HEALTHY, 2), *screens_of(BLURRED, 1)])
    write_video(tmp_path / "b.mp4", screens_of(SEVERE, 2))
    (tmp_path / "labels.csv").write_text(
        "file,grade,start,end,usable\na.mp4,0,0,2,yes\nb.mp4,3,,,\n"
    )
    [metrics] = records("evaluate", "labels.csv", cwd=tmp_path)
    assert (metrics["cases"], metrics["assessed"], metrics["auc"]) == (2, 1, 1)
    assert metrics["usable_auroc"] == {"a.mp4": pytest.approx(1, abs=0.01)}


def prediction_of(scorer, frame):
    return predict(scorer.analyse(scorer.locate(frame)), scorer.manifest)


@pytest.mark.parametrize("fault", CORRUPTIONS)
def test_the_gate_names_each_fault(fault, scorer, stills):
    rng = np.random.default_rng(99)
    pictures = [corrupt(rng, read_rgb(path), CORRUPTIONS[fault]) for path in stills["2"][:10]]
    reasons = [prediction_of(scorer, Frame.from_rgb(picture)).reason for picture in pictures]
    assert reasons.count("") <= 1
    assert sum(reason in (fault, "no picture") for reason in reasons) >= 7


def test_nothing_out_of_the_body_is_graded_nor_kept_if_it_shows_anything(scorer):
    rng = np.random.default_rng(99)
    predictions = [prediction_of(scorer, Frame.from_rgb(out_of_body(rng, 256))) for _ in range(60)]
    assert all(prediction.reason for prediction in predictions)
    # One flat colour, such as a red bar, is also what the wall looks like against the lens.
    kept = [prediction.reason for prediction in predictions if prediction.in_body]
    assert set(kept) <= {"wall contact", "blur"}
    assert len(kept) <= 3


def test_a_poor_but_readable_recording_is_still_scored(scorer, stills):
    frames = [Frame.from_rgb(read_rgb(path)) for path in stills["1"][:20] + stills["3"][:20]]
    poor = [poorly_recorded(frame, seed) for seed, frame in enumerate(frames, 500)]
    assert np.mean([not prediction_of(scorer, frame).reason for frame in poor]) >= 0.95
