"""`endoscore calibrate`."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from endoscore.calibration.site.survey import Survey
from endoscore.edge.programs.colitis.manifest import manifest_at_site
from endoscore.edge.scoring.frame import Area, Colour
from endoscore.edge.scoring.site import SiteProfile
from tests.footage import SMALL_PICTURE, moving, screens_of, write_video
from tests.running import running
from tests.support import captured, endoscore, read_rgb, records, refusal, until


@pytest.fixture(scope="module")
def screens(stills):
    pictures = [read_rgb(path) for path in stills["3"][:6] + stills["2"][:6]]
    return list(screens_of(lambda time: moving(pictures[int(time / 2)], time), 24, fps=4))


@pytest.fixture(scope="module")
def calibrated(screens, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    clip = write_video(folder / "clip.mp4", screens, fps=4)
    return (
        clip,
        folder / "site.json",
        endoscore("calibrate", clip, "--out", folder / "site.json").stdout,
    )


def test_a_profile_has_the_layout_and_leaves_redness_alone(calibrated):
    clip, path, printed = calibrated
    profile = SiteProfile.read(path)
    assert profile.picture == pytest.approx(SMALL_PICTURE, abs=6)
    assert any(mask.overlap(Area(10, 36, 50, 10)).size == 500 for mask in profile.text_masks)
    assert (
        sum(mask.overlap(profile.picture).size for mask in profile.text_masks)
        < 0.03 * SMALL_PICTURE.size
    )
    assert "before" in printed
    [plain], [at_site] = records("score", clip), records("score", clip, "--site", path)
    assert at_site["score"] == plain["score"] == 3
    assert at_site["severity"] == pytest.approx(plain["severity"], abs=0.05)


@pytest.mark.parametrize("true", [Colour("bt601", True), Colour("bt709", False)])
@pytest.mark.parametrize("declared", [Colour("bt601", False), Colour("bt709", True)])
def test_a_wrongly_declared_matrix_or_range_is_put_right(true, declared, screens):
    survey = Survey(192)
    for time, screen in screens[::4]:
        content, packing = captured(screen, "I420", true)
        survey.add(packing._replace(colour=declared).frame(content, time))
    assert survey.colour() == true


def test_thresholds_are_never_applied_to_another_engine(calibrated, bundle):
    profile = SiteProfile.read(calibrated[1])
    assert manifest_at_site(bundle, profile).gate == profile.fit.gate != bundle.manifest.gate
    assert manifest_at_site(replace(bundle, id="another"), profile) == bundle.manifest


def test_graded_stills_refit_the_temperature(calibrated, stills, bundle, tmp_path):
    rng = np.random.default_rng(0)
    for path in stills["2"][:40]:  # at random, so that the model is far too sure
        (folder := tmp_path / "graded" / str(rng.integers(4))).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    endoscore(
        "calibrate", calibrated[0], "--out", tmp_path / "a.json", "--graded", tmp_path / "graded"
    )
    assert SiteProfile.read(tmp_path / "a.json").fit.temperature > 2 * bundle.manifest.temperature


@pytest.mark.parametrize(
    "footage", [lambda all: all[:20], lambda all: all[:1] * 120], ids=["short", "frozen"]
)
def test_too_little_footage_is_refused(footage, screens, tmp_path):
    clip = write_video(tmp_path / "a.mp4", footage(screens), fps=4)
    assert "too little footage" in refusal("calibrate", clip, "--out", tmp_path / "a.json")
    assert not (tmp_path / "a.json").exists()


def test_a_running_box_is_calibrated_live_and_stores_no_video(tmp_path):
    with running(tmp_path / "data") as box:
        box.ready()
        options = (
            "--out",
            tmp_path / "a.json",
            "--data",
            box.data,
            "--activate",
            "--minutes",
            "0.45",
        )
        endoscore("calibrate", "phantom", *options)
        assert not (box.data / "pictures").exists()
        profile = SiteProfile.read(tmp_path / "a.json")
        until(lambda: (box.press(), box.press(), box.procedures()[0]["site"])[-1] == profile.id)
