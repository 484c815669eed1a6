"""From readings to the score and the evidence of a procedure."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.scoring.stream import NO_GRADE
from edge.scoring.timeline import pack, summarise, unpack
from tests.cases import readings_of

# Stretches of seconds at a severity, where None is a bad view.
stretches = st.lists(st.tuples(st.floats(0.1, 5), st.none() | st.floats(0, 3)), max_size=8)


def play(script, manifest, fps=30):
    readings, kept = readings_of(script, manifest, fps)
    times = [reading.time for reading in kept]
    return summarise(unpack(pack(readings)), times, manifest), readings


@given(st.lists(st.tuples(st.floats(0.7, 4), st.floats(0, 3)), min_size=3, max_size=6))
def test_frame_rates_agree(bundle, script):
    slow, fast = (play(script, bundle.manifest, fps)[0] for fps in (25, 60))
    assert slow.severity == pytest.approx(fast.severity, abs=0.12)


@given(st.floats(0, 2.2), st.floats(0.3, 4), st.sampled_from([25, 60]))
def test_a_flash_changes_nothing(bundle, background, before_s, fps):
    script = [(before_s, background), (5 / fps, 3.0), (4, background)]
    assert play(script, bundle.manifest, fps)[0].severity == pytest.approx(background, abs=1e-3)


def test_three_seconds_of_ulcers_count(bundle):
    assert play([(20, 0.1), (3, 2.8), (20, 0.1)], bundle.manifest)[0].score == 3


def test_smoothing_restarts_after_a_gap(bundle):
    _, readings = play([(4, 3.0), (1, None), (4, 0.0)], bundle.manifest)
    assert {reading.score for reading in readings if reading.time >= 4} == {NO_GRADE, 0}


def test_a_blink_does_not_restart_it(bundle):
    assert play([(0.5, 2.0), (0.1, None)] * 8, bundle.manifest)[0].score == 2


def test_a_slow_recording_is_still_scored(bundle):
    assert play([(8, 2.0)], bundle.manifest, fps=1)[0].score == 2


@pytest.mark.parametrize(
    ("script", "reason"),
    [([], "no frames"), ([(3, None)], "blur"), ([(0.4, 3.0), (1, None)] * 5, "no usable view")],
)
def test_nothing_assessable_is_no_score_and_never_zero(bundle, script, reason):
    summary, _ = play(script, bundle.manifest)
    assert (summary.score, summary.severity, summary.evidence) == (None, None, ())
    assert summary.reason.startswith(reason)


@given(stretches)
def test_the_score_is_the_highest_shown_and_the_evidence_shows_it(bundle, script):
    summary, readings = play(script, bundle.manifest)
    shown = {reading.time: reading.score for reading in readings if reading.score != NO_GRADE}
    assert summary.score == max(shown.values(), default=None)
    if shown:
        timing, times = bundle.manifest.timing, [one.time for one in summary.evidence]
        assert shown[times[0]] == summary.score
        assert len(times) <= timing.evidence_count
        assert all(np.diff(sorted(times)) >= timing.evidence_apart_s)
        assert sum(summary.seconds_at_grade) == pytest.approx(len(shown) / 30, abs=0.03)
