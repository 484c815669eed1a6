"""Shrinking the picture, and converting its colour."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endoscore.edge.live.ring import FORMATS
from endoscore.edge.scoring.frame import Colour, Frame
from endoscore.edge.scoring.preprocess import preprocess
from tests.support import captured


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
