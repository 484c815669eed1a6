"""From readings to the score, the flags and the evidence of a procedure."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endoscore.calibration.programs.colitis.starter.procedures import Simulator, outcomes
from endoscore.edge.programs.colitis.evidence import BestOfSlot
from endoscore.edge.programs.colitis.prediction import NOT_COLITIS, grade_of
from endoscore.edge.programs.colitis.summary import summarise
from endoscore.edge.scoring.frame_result import NO_GRADE
from endoscore.edge.scoring.timeline import pack, unpack
from tests.cases import FREEZE, frame_results_of

CALM, MILD, MODERATE, ULCER = 0.1, 1.05, 2.0, 2.9
stretches = st.lists(
    st.tuples(st.floats(0.1, 5), st.sampled_from([None, NOT_COLITIS]) | st.floats(0, 3)), max_size=8
)
# In whole fifths of a second, so that every frame rate sees the same thing.
even_stretches = st.lists(
    st.tuples(st.integers(2, 25).map(lambda fifths: fifths / 5), st.none() | st.floats(0, 3)),
    min_size=3,
    max_size=8,
)


@pytest.fixture(scope="module")
def manifest(bundle):
    return bundle.manifest


def play(script, manifest, fps=10):
    frame_results, kept = frame_results_of(script, manifest, fps)
    times = [frame_result.time for frame_result in kept]
    return summarise(unpack(pack(frame_results)), times, manifest), frame_results


def kinds(summary):
    return [flag.kind for flag in summary.flags]


@pytest.mark.parametrize("fps", [5, 25, 60])
@pytest.mark.parametrize(
    ("finding", "score"),
    [
        ([], 0),
        ([(3, ULCER)], 3),
        ([(1, None), (1.2, ULCER)] * 5, 3),
        ([(2, None), (0.6, ULCER)] * 5, 3),
        ([(1, None), (1.2, ULCER), (1, None), (3, CALM)] * 5, 3),
        ([(8, MODERATE)], 2),
        ([(20, MILD)], 1),
        ([(3, MILD)], 0),
        ([(0.4, ULCER)], 0),
    ],
)
def test_a_faint_finding_must_last_and_a_clear_one_need_not(manifest, finding, score, fps):
    assert play([(60, CALM), *finding, (1, None), (20, CALM)], manifest, fps)[0].score == score


@given(st.floats(0, 3), st.floats(2.2, 30))
def test_one_view_throughout_scores_as_its_still_does(manifest, severity, seconds):
    summary, frame_results = play([(seconds, severity)], manifest)
    assert summary.score == frame_results[0].grade
    assert summary.severity == pytest.approx(severity, abs=0.01)
    assert grade_of(summary.severity + 0.0005, manifest) >= summary.score


@given(even_stretches)
def test_every_frame_rate_gives_the_same_score(manifest, script):
    script = [(1, None), *script]
    assert len({play(script, manifest, fps)[0].score for fps in (5, 15, 60)}) == 1


@given(even_stretches, st.floats(0, 1), st.floats(2, 60))
def test_parts_that_are_read_as_one_score_as_the_whole(manifest, script, share, pause_s):
    whole, frame_results = play(script, manifest, 30)
    parted = unpack(pack(frame_results)).copy()
    parted["time"][round(share * len(parted)) :] += pause_s
    assert summarise(parted, (), manifest).score == whole.score


@given(st.floats(0, 2.2), st.floats(0.3, 4), st.sampled_from([25, 60]))
def test_a_flash_changes_nothing(manifest, background, before_s, fps):
    summary, frame_results = play(
        [(before_s, background), (5 / fps, 3.0), (8, background)], manifest, fps
    )
    assert summary.score == summary.peak == frame_results[0].grade
    assert set(kinds(summary)) <= {"little footage"}


def test_the_peak_is_the_highest_that_the_monitor_showed(manifest):
    summary, frame_results = play([(60, CALM), (3, MILD), (60, CALM)], manifest)
    assert (
        summary.score,
        summary.peak,
        max(frame_result.score for frame_result in frame_results),
    ) == (0, 1, 1)
    assert kinds(summary) in (["stretch"], ["glimpse"])


def test_the_monitor_starts_again_after_a_gap_but_not_after_a_blink(manifest):
    _, frame_results = play([(4, 3.0), (1, None), (4, 0.0)], manifest)
    assert {frame_result.score for frame_result in frame_results if frame_result.time >= 4} == {
        NO_GRADE,
        0,
    }
    assert play([(0.5, MODERATE), (0.1, None)] * 8, manifest)[0].peak == 2


def test_a_slow_recording_is_still_scored(manifest):
    assert play([(8, MODERATE)], manifest, fps=1)[0].score == 2


@pytest.mark.parametrize(
    ("script", "reason"),
    [([], "no frames"), ([(3, None)], "blur"), ([(0.3, CALM), (1, None)] * 4, "under 1.8 s")],
)
def test_nothing_assessable_is_no_score_and_never_zero(manifest, script, reason):
    summary, _ = play(script, manifest)
    assert (summary.score, summary.severity, summary.evidence) == (None, None, ())
    assert (summary.reason.startswith(reason), summary.scored_seconds) == (True, 0)


@pytest.mark.parametrize(
    ("finding", "kind"),
    [([(0.4, ULCER)], "glimpse"), ([(0.1, ULCER), (5, FREEZE)], "frozen")],
)
@pytest.mark.parametrize("around", [CALM, None])
def test_an_ulcer_that_sets_no_score_is_flagged_with_its_picture(manifest, finding, kind, around):
    summary, _ = play([(30, around), *finding, (30, around)], manifest)
    [flag] = summary.flags
    assert summary.score == (None if around is None else 0)
    assert (flag.kind, flag.grade, flag.time) == (kind, 3, pytest.approx(30.2, abs=0.21))
    assert (flag.time, 3) in [(one.time, one.score) for one in summary.evidence]


def test_a_polyp_or_a_tumour_is_flagged_and_not_graded(manifest):
    summary, _ = play([(20, CALM), (0.2, NOT_COLITIS), (4, FREEZE), (20, CALM)], manifest)
    [flag] = summary.flags
    assert (summary.score, flag.kind, flag.grade) == (0, "not colitis", None)
    assert flag.time in summary.key_times


def test_flashes_that_add_up_are_flagged_and_a_flag_gives_its_own_grades_time(manifest):
    [flashes] = play([(20, CALM), (0.2, ULCER)] * 15, manifest, fps=5)[0].flags
    assert (flashes.kind, flashes.grade, flashes.seconds) == ("flashes", 3, 3)
    summary, _ = play([(300, CALM), (1, MILD), (0.3, ULCER), (1, MILD)], manifest)
    assert [flag.text for flag in summary.flags] == [
        "A glimpse of 0.3 s at 5:01 looked like Mayo 3."
    ]


def test_glimpses_between_pale_frames_keep_their_picture(manifest):
    frame_results, _ = frame_results_of([(9, CALM), *[(1, None), (0.4, ULCER)] * 9], manifest)
    keeper, kept = BestOfSlot(), []
    for frame in (frame._replace(in_body=not frame.reason) for frame in frame_results):
        kept += keeper.release(frame.time)
        if keeper.wants(frame):
            keeper.hold(frame, None)
    timeline = unpack(pack(frame_results))
    summary = summarise(timeline, [frame.time for frame, _ in kept], manifest)
    assert (summary.score, summary.evidence[0].score, summary.flags) == (3, 3, ())
    assert kinds(summarise(timeline, [0.0], manifest)) == ["no picture"]


def test_of_many_flags_the_worst_have_pictures_and_the_rest_are_counted(manifest):
    summary, _ = play([(20, CALM), (1.5, MILD)] * 15 + [(20, CALM), (0.4, ULCER)], manifest)
    *shown, rest = summary.flags
    assert [flag.grade for flag in shown] == [3] + [1] * 11
    assert rest.text.startswith("4 more")


@pytest.mark.parametrize(
    ("script", "scored_s", "flagged"),
    [
        ([(2, CALM), (1, None), (2.5, CALM)], 4.4, True),
        ([(15, CALM), (100, "stool")], 14.9, True),
        ([(15, CALM), (100, "out of body")], 14.9, False),
        ([(15, CALM), (15, None)], 14.9, False),
    ],
)
def test_a_score_on_little_footage_is_flagged(manifest, script, scored_s, flagged):
    summary, _ = play(script, manifest)
    assert summary.scored_seconds == sum(summary.seconds_at_grade) == pytest.approx(scored_s)
    assert kinds(summary) == ["little footage"] * flagged


def test_no_picture_is_kept_of_a_frame_that_slips_in_between_views_of_the_room(manifest):
    assert frame_results_of([(1, "out of body"), (0.3, MODERATE)] * 9, manifest)[1] == []


@given(stretches)
def test_the_evidence_shows_the_score_and_whatever_looked_worse(manifest, script):
    summary, _ = play(script, manifest, 30)
    lasting = [seen for seconds, seen in script if seconds > 1.1 and isinstance(seen, float)]
    worst = grade_of(max(lasting, default=0) - 1e-4, manifest)
    if worst > (summary.score or 0):
        assert max(flag.grade or 0 for flag in summary.flags) >= worst
    assert max((one.score for one in summary.evidence), default=0) >= worst
    assert all(flag.time is not None for flag in summary.flags if flag.grade)
    if summary.score is not None:
        assert summary.evidence[0].score >= summary.score
        assert np.sum(summary.seconds_at_grade[summary.score :]) > 0


def test_simulated_procedures_meet_their_aims(manifest):
    found = outcomes(Simulator.read(), manifest, runs=400, with_peaks=False)
    healthy, at_once, in_glimpses, proctitis, *_ = (outcome.scores for outcome in found.values())
    assert healthy[0] >= 0.85
    assert healthy[2:].sum() <= 0.01
    assert min(at_once[2:].sum(), in_glimpses[2:].sum()) >= 0.98
    assert proctitis[1:].sum() >= 0.85
