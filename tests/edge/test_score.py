"""`endoscore score`, and the files that it takes."""

import csv
import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from endoscore.console import show_table
from endoscore.edge.media import phantom
from endoscore.edge.programs.colitis.reader import score_recording, score_still
from endoscore.edge.scoring.frame import Area
from endoscore.engines.bundle import CPU_MODEL, MANIFEST
from endoscore.engines.shipped import STARTER
from tests.footage import BLURRED, HEALTHY, SEVERE, moving, screens_of, write_video
from tests.support import endoscore, read_rgb, records, refusal


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    screens = [*screens_of(HEALTHY, 3), *screens_of(BLURRED, 1), *screens_of(SEVERE, 4)]
    return write_video(tmp_path_factory.mktemp("case") / "case.mp4", screens)


def test_a_recording_gives_a_score_rows_and_evidence(case, tmp_path):
    outputs = "--csv", tmp_path / "all.csv", "--frames", tmp_path / "frames.csv"
    [result] = records("score", case, *outputs, "--evidence", tmp_path)
    assert result["input"] == str(case)
    assert result["score"] >= 2
    assert (result["frames"], result["assessable"]) == (200, pytest.approx(7 / 8, abs=0.03))
    assert result["evidence"][0]["time"] > 4
    assert rows_of(tmp_path / "all.csv")[0]["score"] == str(result["score"])
    frames = rows_of(tmp_path / "frames.csv")
    assert [frames[85][name] for name in ("assessable", "reason", "score")] == ["0", "blur", ""]
    assert all((row["assessable"] == "0") == bool(row["reason"]) for row in frames)
    assert max(int(row["score"] or 0) for row in frames) == result["peak"]
    assert result["scored_seconds"] == pytest.approx(7, abs=0.25)
    assert rows_of(tmp_path / "all.csv")[0]["flags"] == result["flags"][-1]["text"]
    pictures = list(tmp_path.glob("*/*.jpg"))
    assert len(pictures) == len(result["evidence"]) > 1
    assert Image.open(pictures[0]).size == pytest.approx((450, 360), abs=4)
    assert Image.open(pictures[0].with_name("timeline.png")).width > 1000


X265 = {"x265-params": "log-level=0:crf=16", "preset": "ultrafast"}
RECORDERS = {
    "a.mov": {"codec": "prores_ks", "pixels": "yuv422p10le", "matrix": "ITU709"},
    "b.avi": {"codec": "mjpeg", "pixels": "yuvj422p", "full_range": True},
    "c.mkv": {"codec": "libx265", "matrix": "ITU709", "options": X265},
    "d.ts": {"matrix": "ITU709", "full_range": True},
    "e.mpg": {"codec": "mpeg2video", "options": {"flags": "+ildct+ilme"}},
    "f.avi": {"options": {"bf": "2"}},
    "g.mkv": {"codec": "ffv1", "pixels": "bgr0", "full_range": True},
}


@pytest.fixture(scope="module")
def real_footage(stills, scorer, tmp_path_factory):
    picture = read_rgb(stills["3"][1])
    screens = list(screens_of(picture, 2.4, screen=(720, 576), area=Area(178, 38, 518, 500)))
    plain = write_video(tmp_path_factory.mktemp("plain") / "plain.mp4", screens)
    return picture, screens, score_recording(scorer, plain).summary


def assert_same(scored, expected):
    assert scored.damage is None
    assert scored.summary.score == expected.score is not None
    assert scored.summary.severity == pytest.approx(expected.severity, abs=0.12)
    assert scored.summary.assessable > 0.95


@pytest.mark.parametrize("name", RECORDERS)
def test_every_recorder_gives_the_same_score(name, real_footage, scorer, tmp_path):
    _, screens, expected = real_footage
    scored = score_recording(scorer, write_video(tmp_path / name, screens, **RECORDERS[name]))
    assert_same(scored, expected)
    assert scored.summary.seconds == pytest.approx(expected.seconds, abs=0.1)


def test_4k_and_a_variable_rate_give_the_same_score(real_footage, scorer, tmp_path):
    picture, screens, expected = real_footage
    uneven = [screen for index, screen in enumerate(screens) if index < 20 or index % 3 == 0]
    variable = write_video(tmp_path / "variable.mkv", uneven, variable=True)
    assert_same(score_recording(scorer, variable), expected)
    large = screens_of(picture, 2.4, 5, (3840, 2160), Area(1100, 0, 2700, 2160))
    assert_same(score_recording(scorer, write_video(tmp_path / "4k.mp4", large, 5)), expected)


@pytest.mark.parametrize("name", ["cut.mkv", "cut.ts", "cut.avi", "cut.mp4", "cut.mpg"])
def test_a_recording_cut_short_is_scored_as_far_as_it_goes(name, scorer, tmp_path):
    muxing = {"movflags": "faststart"} if name.endswith("mp4") else None
    codec = "mpeg2video" if name.endswith("mpg") else "libx264"
    path = write_video(tmp_path / name, screens_of(SEVERE, 4), codec=codec, muxing=muxing)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10 | 1])
    scored = score_recording(scorer, path)
    assert scored.summary.score is not None
    assert 2 < scored.summary.seconds < 3.4
    assert "cut short" in scored.damage


def test_a_frozen_ulcer_sets_no_score_but_is_flagged_with_its_picture(tmp_path):
    screens = [*screens_of(HEALTHY, 4), *screens_of(lambda _: SEVERE(0), 5)]
    path = write_video(tmp_path / "freeze.mp4", screens, options={"g": "12", "crf": "26"})
    [result] = records("score", path, "--evidence", tmp_path)
    assert result["score"] < 2 <= result["flags"][0]["grade"]
    assert result["flags"][0]["kind"] == "frozen"
    assert result["discarded"]["frozen"] > 100
    assert len(list(tmp_path.glob("*/*_grade[23]_at_4.*s.jpg"))) == 1


def test_repeated_frames_of_a_rate_converter_are_not_a_freeze(scorer, tmp_path):
    screens = screens_of(lambda time: SEVERE(time // 0.1 / 10), 2.5)
    assert score_recording(scorer, write_video(tmp_path / "a.mp4", screens)).summary.assessable == 1


def test_every_kind_of_still_gives_the_same_score(stills, scorer, tmp_path):
    rgb = cv2.resize(read_rgb(stills["2"][0]), (400, 300))
    image, turned = Image.fromarray(rgb), Image.Exif()
    turned[0x0112] = 6
    image.save(tmp_path / "plain.bmp")
    image.convert("RGBA").save(tmp_path / "alpha.PNG")
    image.rotate(90, expand=True).save(tmp_path / "turned.jpg", exif=turned, quality=98)
    for name in ("deep.png", "deep.tiff"):
        cv2.imwrite(str(tmp_path / name), rgb[..., ::-1].astype(np.uint16) * 257)
    severities = [score_still(scorer, path).summary.severity for path in tmp_path.iterdir()]
    assert len(severities) == 5
    assert np.ptp(severities) < 0.05


def test_bad_views_of_real_footage_are_refused_with_their_reason(shared, stills, scorer, tmp_path):
    effects = {"blur": "blur", "smear": "blur", "redout": "wall contact", "dark": "dark"}
    effects |= {"glare": "glare", "bars": "out of body", "freeze": "frozen"}
    spans = [f"{stills['2'][2]}:1:{effect}" for effect in ("", *effects)]
    maker = [sys.executable, shared / "tools/make_clip.py", tmp_path / "a.mp4", "--layout", "sd"]
    subprocess.run([*maker, "--fps", "10", *spans], check=True)
    reasons = score_recording(scorer, tmp_path / "a.mp4").timeline["reason"]
    assert [reason.decode() for reason in reasons[8::10]] == ["", *effects.values()]


def test_bad_inputs_get_a_line_each_and_the_rest_are_done(case, tmp_path):
    Image.fromarray(moving(phantom.view_at(2), 0)).save(tmp_path / "good.jpg")
    contents = {
        "empty.mp4": (b"", "empty file"),
        "empty.png": (b"", "empty file"),
        "words.mkv": (b"not a video\n" * 50, "not a picture or a video"),
        "list.mp4": (b"ffconcat version 1.0\nfile good.jpg\n", "not a picture or a video"),
        "half.jpg": ((tmp_path / "good.jpg").read_bytes()[:3000], "damaged"),
        "no-index.mp4": (case.read_bytes()[:50_000], "before its index"),
    }
    for name, (content, _) in contents.items():
        (tmp_path / name).write_bytes(content)
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    (tmp_path / "nothing").mkdir()
    causes = {name: cause for name, (_, cause) in contents.items()}
    causes |= {"huge.png": "limit", "gone.mp4": "No such file", "nothing": "no pictures"}
    done = endoscore(
        "score", tmp_path, tmp_path / "gone.mp4", tmp_path / "nothing", "--json", ok=False
    )
    assert json.loads(done.stdout)["input"].endswith("good.jpg")
    lines = done.stderr.splitlines()
    assert len(lines) == len(causes)
    for name, cause in causes.items():
        assert any(f"/{name}: " in line and cause in line for line in lines), name


def test_an_unassessable_still_is_a_result_and_not_an_error(tmp_path):
    Image.new("RGB", (300, 300)).save(tmp_path / "black.png")
    Image.new("RGB", (1, 1), "red").save(tmp_path / "dot.png")
    results = records("score", tmp_path)
    assert [(one["score"], one["reason"]) for one in results] == [(None, "no picture")] * 2


def test_a_files_name_stays_text(tmp_path):
    name = "=1+1 [red]\x1b[2J.png"
    Image.fromarray(phantom.view_at(2)).save(tmp_path / name)
    table = endoscore("score", name, "--csv", "out.csv", cwd=tmp_path).stdout
    assert "[red]" in table
    assert "\x1b" not in table
    assert rows_of(tmp_path / "out.csv")[0]["input"] == f"'{name}"


def test_a_long_table_has_a_line_for_each_input(tmp_path):
    Image.fromarray(phantom.view_at(21)).save(tmp_path / "a.jpg")
    heading, *lines = endoscore("score", *[tmp_path / "a.jpg"] * 201).stdout.splitlines()
    assert len(lines) == 201
    assert lines[-1][heading.index("score") :].split()[:2] == ["3", "severe"]


def test_a_table_never_overwrites_a_recording(case):
    before = case.read_bytes()
    assert "overwrite" in refusal("score", "--csv", case, case)
    assert case.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (CPU_MODEL, lambda content: content[:-9], "damaged"),
        (MANIFEST, lambda content: content[:99], "bad manifest"),
        (MANIFEST, lambda content: content.replace(b'"format": 2', b'"format": 99'), "format"),
    ],
)
def test_a_broken_bundle_gets_one_line(name, change, cause, case, tmp_path):
    broken = shutil.copytree(STARTER, tmp_path / "bundle")
    (broken / name).write_bytes(change((broken / name).read_bytes()))
    assert cause in refusal("score", case, "--model", broken)


def test_a_long_table_takes_short_rows(capsys):
    """In `procedures`, a case of another program has no grade's cells."""
    show_table(("id", "score", "severity"), [["1", "2", "2.10"], ["2", "skin"]] * 101)
    assert capsys.readouterr().out.splitlines()[-2:] == ["1    2       2.10", "2    skin"]
