"""Finding, shrinking and redacting the picture."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endoscore.edge.live.ring import FORMATS
from endoscore.edge.media import phantom
from endoscore.edge.scoring.frame import Area, Colour, Frame
from endoscore.edge.scoring.layout import LayoutTracker, find_layout
from endoscore.edge.scoring.preprocess import preprocess
from tests.footage import moving
from tests.support import HD_PICTURE, captured, on_screen, read_rgb

VIEW = phantom.cut_corners(phantom.view_at(2))
INSET_GREEN = (16, 165, 135)


def likeness(one, other):
    return one.overlap(other).size / one.union(other).size


@given(
    st.sampled_from([(720, 576), (1280, 720), (1920, 1080)]),
    st.floats(0.65, 1),
    st.booleans(),
    st.sampled_from([0, 16, (10, 20, 60)]),
)
def test_the_picture_is_found_on_any_screen(screen, share, on_right, background):
    width, height = int(0.7 * screen[0] * share), int(screen[1] * share)
    area = Area(screen[0] - width - 4 if on_right else 4, (screen[1] - height) // 2, width, height)
    frame = Frame.from_rgb(on_screen(phantom.view_at(2), screen, area, background))
    assert likeness(find_layout(frame).picture, area) > 0.95


def test_an_inset_beside_the_picture_is_no_part_of_it():
    screen, inset = on_screen(VIEW), Area(130, 700, 420, 380)
    screen[inset.slices] = INSET_GREEN
    layout = find_layout(Frame.from_rgb(screen))
    assert likeness(layout.picture, HD_PICTURE) > 0.97
    assert likeness(layout.inset, inset) > 0.9


def test_a_screen_with_only_text_has_no_picture():
    assert find_layout(Frame.from_rgb(on_screen(0 * VIEW))).picture is None


def test_the_tracker_follows_a_new_layout_but_not_a_dark_lumen():
    tracker, moved = LayoutTracker(), Area(100, 100, 1000, 800)
    shadow = np.linspace(-1, 1.5, VIEW.shape[1]).clip(0, 1)[:, None]
    tracker.follow(Frame.from_rgb(on_screen(VIEW), 0))
    dark = tracker.follow(Frame.from_rgb(on_screen((VIEW * shadow).astype(np.uint8)), 0.3))
    assert likeness(dark.picture, HD_PICTURE) > 0.97
    changed = tracker.follow(Frame.from_rgb(on_screen(VIEW, area=moved), 0.6))
    assert likeness(changed.picture, moved) > 0.95


@given(
    st.sampled_from(list(FORMATS)),
    st.builds(Colour, st.sampled_from(["bt601", "bt709", "bt2020"]), st.booleans(), st.just(8)),
    st.tuples(*[st.integers(0, 255)] * 3),
    st.integers(0, 40),
)
def test_every_encoding_gives_back_the_colour(name, colour, rgb, padding):
    content, packing = captured(np.full((48, 64, 3), rgb, np.uint8), name, colour, padding)
    frame = packing.frame(content, 0)
    assert packing.size == len(content)
    assert np.abs(preprocess(frame, frame.screen, 16).astype(int) - rgb).max() <= 2


@pytest.mark.parametrize("period", [2, 3, 4])
def test_shrinking_does_not_alias(period):
    stripes = 128 + 100 * np.cos(2 * np.pi * np.arange(1350) / period)
    frame = Frame.from_rgb(np.tile(stripes.astype(np.uint8)[:, None], (1080, 1, 3)))
    assert preprocess(frame, frame.screen, 192).std() < 15  # sampling alone leaves 70 to 100


def stored(located):
    return cv2.imdecode(np.frombuffer(located.jpeg(), np.uint8), cv2.IMREAD_COLOR)


def test_a_stored_picture_has_no_margin_inset_or_corner_text(scorer):
    screen = on_screen(VIEW)
    cv2.putText(screen, "DOE", (555, 40), 0, 1.0, (255, 255, 255), 2)
    screen[800:, 550:950] = INSET_GREEN
    picture = stored(scorer.locate(Frame.from_rgb(screen)))
    assert picture.shape[:2] == pytest.approx((1080, 1350), abs=12)
    assert picture[:45, :80].max() < 10
    assert picture[820:, :380].max() < 10


@pytest.mark.parametrize("colour", [(235, 235, 235), (30, 30, 255)])
def test_a_name_over_real_mucosa_is_blacked_out_and_little_else(colour, scorer, stills):
    left, hidden = [], []
    for path in stills["1"][:10] + stills["3"][:10]:
        tracker, still = LayoutTracker(), read_rgb(path)
        ink = cv2.putText(
            np.zeros((1080, 1920), np.uint8), "Hansen, Mette", (800, 300), 0, 1.3, 1, 3
        )
        for time in (0, 2, 3):
            screen = on_screen(moving(still, time))
            screen[ink > 0] = colour
            located = scorer.locate(Frame.from_rgb(screen, time), tracker)
        picture = stored(located).max(axis=2)
        left.append(np.mean(picture[ink[located.picture.slices] > 0] > 20))
        hidden.append(np.mean(picture[400:800, 600:1100] < 3))
    assert np.mean(left) < 0.02
    assert np.mean(hidden) < 0.05
