"""Only mucosa is stored or let out: no panel, face or text."""

import io
import re

import av
import numpy as np
import pytest
from PIL import Image

from benchmarks.redaction import covered_share, is_readable, stored, text_free_mucosa
from endoscore.edge.media import phantom
from endoscore.edge.review.case import Case
from endoscore.edge.scoring.frame import Area, Frame
from endoscore.edge.scoring.locator import locate
from endoscore.edge.scoring.redact import jpeg_of
from tests.cases import store_procedure
from tests.footage import HEALTHY, write_video
from tests.lettering import with_a_name
from tests.screens import composed, panel, room
from tests.support import in_process, read_rgb
from tests.validators import exported


@pytest.mark.parametrize("box", [(0, 0), (500, 420), (250, 200), (-120, 380), (600, 100)])
@pytest.mark.parametrize("kind", ["face", "panel"])
def test_what_lies_over_the_picture_is_blacked_out(kind, box, stills):
    rng = np.random.default_rng(box[1])
    screen, area = composed(read_rgb(stills["2"][box[1] // 2])[30:-30, 50:-30], rng)
    over = Area(area.x + box[0], area.y + box[1], 240, 180)
    if kind == "face":
        screen[over.slices] = room()[30:210, 40:280]
    else:
        panel(screen, over, rng)
    located = locate(Frame.from_rgb(screen))
    kept = np.zeros_like(screen)
    kept[located.area.slices] = located.mucosa()
    assert kept[over.slices].max() == 0
    assert kept[area.slices].any(axis=2).mean() > 0.75


def test_no_name_can_be_read_and_little_else_is_covered(shared):
    covered, legible = [], 0
    for seed, picture in enumerate(text_free_mucosa(16)):
        rng = np.random.default_rng(seed)
        clean, area = composed(picture, rng)
        screen, text, ink = with_a_name(clean, area, rng)
        assert not is_readable(stored(screen), text, ink), text
        legible += is_readable(screen, text, ink)
        covered.append(covered_share(clean))
    assert legible >= 10
    assert np.mean(covered) < 0.01


def named_screen(time=0):
    screen, area = composed(HEALTHY(time), np.random.default_rng(0), "side panel")
    return with_a_name(screen, area, np.random.default_rng(3))


def test_a_picture_that_an_earlier_release_stored_leaves_without_its_panel(store, bundle, tmp_path):
    case = Case(store, store_procedure(store, bundle, [(6, 2.0)], 5), "Dr Test")
    case.sign(2, case.version())
    screen, _, ink = named_screen()
    for picture in store.pictures(1):
        (store.data / picture.file).write_bytes(jpeg_of(screen))
    in_process("corrections", "--data", store.data, "--out", tmp_path / "out")
    [taught] = (tmp_path / "out/pictures").iterdir()
    image = max(exported(store, "dicom"), key=lambda path: b"ISO_10918" in path.read_bytes())
    in_dicom = re.search(rb"\xff\xd8.*\xff\xd9", image.read_bytes(), re.S)[0]
    for content in (taught.read_bytes(), in_dicom):
        picture = np.asarray(Image.open(io.BytesIO(content)))
        assert max(picture[:, :310].max(), np.median(picture[ink])) < 10


def test_a_deidentified_video_has_only_mucosa(tmp_path):
    def screens():
        for time in np.arange(30) / 10:
            screen, _, _ = named_screen(time)
            if 1 <= time < 1.5:
                screen[:] = composed(room(), np.random.default_rng(0))[0]
            yield time, screen

    source = write_video(tmp_path / "HANSEN.mp4", screens(), 10)
    in_process("deidentify", source, "--out", tmp_path / "out.mp4")
    assert "new .mp4" in in_process("deidentify", source, "--out", source, ok=False).stderr
    _, area = composed(phantom.view_at(0), np.random.default_rng(0))
    ink = named_screen()[2][area.slices]
    with av.open(tmp_path / "out.mp4") as file:
        frames = {frame.time: frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)}
    assert len(frames) == 25
    assert not any(1 <= time < 1.5 for time in frames)
    for picture in frames.values():
        assert picture.shape[:2] == ink.shape
        assert np.quantile(picture[ink], 0.99) < 30
