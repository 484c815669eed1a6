"""Finding the live picture on any screen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import endoscore
from endoscore.edge.media import phantom
from endoscore.edge.scoring.frame import Area, Frame
from endoscore.edge.scoring.layout import LayoutTracker, find_layout
from tests.footage import HEALTHY, SEVERE, moving, write_video
from tests.screens import SURROUNDINGS, composed, panel, side_by_side
from tests.support import HD_PICTURE, on_screen, read_rgb

VIEW = phantom.cut_corners(phantom.view_at(2))


def likeness(one, other):
    return one.overlap(other).size / one.union(other).size


@given(
    st.sampled_from([(720, 576), (1280, 720), (1920, 1080)]),
    st.floats(0.65, 1),
    st.booleans(),
    st.sampled_from([0, 16, 100, 255, (10, 20, 60), (0, 128, 128)]),
)
def test_the_picture_is_found_on_any_screen(screen, share, on_right, background):
    width, height = int(0.7 * screen[0] * share), int(screen[1] * share)
    area = Area(screen[0] - width - 4 if on_right else 4, (screen[1] - height) // 2, width, height)
    frame = Frame.from_rgb(on_screen(phantom.view_at(2), screen, area, background))
    assert likeness(find_layout(frame).picture, area) > 0.97


@pytest.mark.parametrize("kind", SURROUNDINGS)
def test_nothing_beside_the_picture_changes_its_grade(kind, scorer, stills):
    def grade(screen):
        return scorer.predict_still(scorer.locate(Frame.from_rgb(screen))).grade

    pictures = [read_rgb(path)[30:-30, 50:-30] for name in "123" for path in stills[name][:12]]
    changed = 0
    for seed, picture in enumerate(pictures):
        clean, _ = composed(picture, np.random.default_rng(seed))
        screen, _ = composed(picture, np.random.default_rng(seed), kind, pictures)
        changed += grade(screen) != grade(clean)
    assert changed <= 0.03 * len(pictures)


def test_an_inset_beside_the_picture_is_no_part_of_it():
    screen, inset = on_screen(VIEW), Area(130, 700, 420, 380)
    screen[inset.slices] = 16, 165, 135
    layout = find_layout(Frame.from_rgb(screen))
    assert likeness(layout.picture, HD_PICTURE) > 0.97
    assert likeness(layout.inset, inset) > 0.9


def test_a_screen_with_only_text_has_no_picture():
    assert find_layout(Frame.from_rgb(on_screen(0 * VIEW))).picture is None


def test_a_still_with_two_pictures_gets_no_score():
    result = endoscore.score(side_by_side(HEALTHY(0), SEVERE(0)))
    assert (result.score, result.reason, result.evidence) == (None, "two pictures", [])


@pytest.mark.parametrize("live", ["left", "right", "both"])
def test_of_two_pictures_the_one_that_moves_is_scored(live, tmp_path):
    def screen(time):
        return side_by_side(HEALTHY(time * (live != "right")), SEVERE(time * (live != "left")))

    path = write_video(
        tmp_path / "a.mp4", ((time, screen(time)) for time in np.arange(40) / 10), 10
    )
    [result] = endoscore.score_many([path], evidence=False)
    if live == "both":
        assert (result.score, result.reason) == (None, "two pictures")
    else:
        assert (result.score >= 2) == (live == "right")


def test_the_tracker_follows_a_new_layout_but_not_a_dark_lumen():
    tracker, moved = LayoutTracker(), Area(100, 100, 1000, 800)
    shadow = np.linspace(-1, 1.5, VIEW.shape[1]).clip(0, 1)[:, None]
    tracker.follow(Frame.from_rgb(on_screen(VIEW), 0))
    dark = tracker.follow(Frame.from_rgb(on_screen((VIEW * shadow).astype(np.uint8)), 0.3))
    assert likeness(dark.picture, HD_PICTURE) > 0.97
    changed = tracker.follow(Frame.from_rgb(on_screen(moving(VIEW, 1), area=moved), 0.6))
    assert likeness(changed.picture, moved) > 0.95


def test_the_tracker_is_not_drawn_to_a_panel_or_to_a_photograph_while_the_scope_is_dark():
    tracker, rng = LayoutTracker(), np.random.default_rng(0)
    for step in range(40):
        screen = side_by_side(HEALTHY(step / 4) * (step < 20), SEVERE(0) * (step > 4))
        if 8 < step < 16:
            panel(screen, Area(0, 0, 1280, 100), rng)
        picture = tracker.follow(Frame.from_rgb(screen, step / 4)).picture
        assert likeness(picture, Area(20, 100, 620, 500)) > 0.97
