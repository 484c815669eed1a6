"""Correcting, signing, joining and keeping cases."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from endoscore.edge.live.recorder import Recorder
from endoscore.edge.programs.colitis.clinical import SEGMENTS, modified_mayo
from endoscore.edge.programs.colitis.edits import edited, stretch
from endoscore.edge.programs.findings import Edit
from endoscore.edge.programs.registry import program_of
from endoscore.edge.review.case import Case
from endoscore.edge.scoring.locator import LocatedFrame
from endoscore.edge.scoring.timeline import pack, unpack
from endoscore.edge.store.history import find_cases, signed_cases_of
from endoscore.edge.store.patients import Patient
from endoscore.edge.store.procedures import Store
from endoscore.edge.store.retention import apply_retention
from endoscore.errors import ReviewError, StoreError
from tests.cases import SCRIPT, frame_results_of, store_procedure
from tests.forms import client_of
from tests.support import endoscore, records, refusal, until

ANNA = Patient("17", "Anna Møller", "1960-02-01")


@pytest.fixture
def new_case(store, bundle):
    return lambda script=SCRIPT: Case(store, store_procedure(store, bundle, script, 10), "Dr Who")


def sign(case, grade=2, reason=""):
    case.sign(grade, case.version(), reason)


def test_excluding_a_stretch_recomputes_the_result_and_can_be_undone(new_case, bundle):
    case = new_case()
    original = case.assess()
    top = original.summary.evidence[0].time
    case.edit(Edit("exclude", None, *stretch(original.corrected.timeline, top, bundle.manifest)))
    after = case.assess()
    assert (after.summary.score, after.summary.evidence[0].score) == (2, 2)
    assert case.procedure.summary == original.summary
    case.undo()
    assert case.assess().summary == original.summary


def test_regrading_moves_the_score_both_ways_and_keeps_the_models_grade(new_case):
    case = new_case([(9, 0.2), (5, 2.9), (30, 0.4)])
    top, unsure = case.procedure.summary.evidence[0].time, case.procedure.summary.unsure[0].time
    case.edit(Edit("grade", 1, top))
    assert case.assess().summary.score == 1
    case.edit(Edit("grade", 2, unsure))
    shown = {one.picture.time: one for one in case.assess().key_frames}
    assert (shown[top].model_grade, shown[top].grade) == (3, 1)
    assert (shown[unsure].role, case.assess().summary.score) == ("sets the score", 2)


@given(st.floats(0, 68), st.floats(0.1, 30))
@settings(suppress_health_check=list(HealthCheck))
def test_excluded_footage_counts_as_if_it_had_been_a_bad_view(bundle, start, seconds):
    timeline = unpack(pack(frame_results_of(SCRIPT, bundle.manifest, 8)[0]))
    frames = [
        (
            1 / 8,
            None if start <= row["time"] <= start + seconds or row["reason"] else row["severity"],
        )
        for row in timeline
    ]
    expected = [
        frame_result.score for frame_result in frame_results_of(frames, bundle.manifest, 8)[0]
    ]
    found = edited(timeline, [(start, start + seconds)], {}, bundle.manifest)
    assert found["score"].tolist() == expected


def test_segments_give_the_modified_mayo_score(new_case):
    case = new_case([(6, severity) for grade in (3, 2, 1, 0, 0) for severity in (grade, None)])
    for place, segment in enumerate(SEGMENTS):
        case.edit(Edit("segment", segment, 12.0 * place))
    assert case.assess().results().mmes is None
    case.edit(Edit("extent", 45))
    assert case.assess().results().mmes == 9.0
    assert modified_mayo(dict.fromkeys(SEGMENTS, 0), None) == 0
    assert modified_mayo({"rectum": 2}, 10) is None


def test_a_signed_result_changes_only_by_an_amendment(new_case, store):
    case = new_case()
    shown = {one.picture.file for one in case.assess().key_frames}
    sign(case, 3)
    assert {str(path.relative_to(store.data)) for path in store.data.rglob("*.jpg")} == shown
    for change in (case.undo, case.discard, lambda: case.set_patient(ANNA), lambda: sign(case)):
        with pytest.raises(ReviewError, match="signed"):
            change()
    case.amend()
    case.set_patient(ANNA)
    sign(Case(store, case.id, "Dr No"), None, "Findings completed")
    first, second = case.signatures()
    assert (first.grade, second.grade) == (3, None)
    assert first.result["patient"]["name"] == ""
    for query in (
        "UPDATE signatures SET grade = 0",
        "DELETE FROM audit",
        "UPDATE audit SET at = 0",
    ):
        with pytest.raises(StoreError):
            store.rows(query)
    audit = endoscore("audit", "--data", store.data).stdout
    assert "signed an amendment" in audit
    assert "Anna" not in audit


def test_nobody_signs_what_they_have_not_seen(new_case):
    case = new_case()
    seen = case.version()
    case.edit(Edit("extent", 10))
    with pytest.raises(ReviewError, match="another screen"):
        case.sign(2, seen)


def test_a_waiting_patient_belongs_to_one_case(new_case, store):
    store.expect_patient(ANNA)
    assert [new_case([]).procedure.patient for _ in range(2)] == [ANNA, Patient()]


def started(store, case, when):
    store.rows("UPDATE procedures SET started = ? WHERE id = ?", f"{when}+00:00", case.id)
    return Case(store, case.id, "Dr Who")


def test_only_a_quick_restart_of_one_patient_can_be_joined(new_case, store):
    first = started(store, new_case([(20, 1.0)]), "2027-01-02T10:00:00")
    second = new_case([(8, 2.9)])
    assert started(store, second, "2027-01-02T10:01:40").first_part() is None
    second = started(store, second, "2027-01-02T10:00:50")
    second.edit(Edit("journal", 1, second.procedure.summary.evidence[0].time))
    first.set_patient(Patient("18"))
    second.set_patient(ANNA)
    with pytest.raises(ReviewError):
        second.join()
    first.set_patient(Patient())
    whole = Case(store, second.join(), "Dr Who")
    assert (whole.procedure.summary.frames, whole.procedure.summary.score) == (280, 3)
    assert whole.procedure.patient == ANNA
    assert whole.findings().journal == {whole.procedure.summary.evidence[0].time}


def test_history_has_unsigned_first_and_survives_1970(new_case, store):
    cases = [new_case([]) for _ in range(3)]
    started(store, cases[2], "1970-01-01T00:00:13")
    cases[1].set_patient(Patient("5", "José 100%"))
    sign(Case(store, 2, "Dr Who"))
    assert [row.id for row in find_cases(store, "", 0)] == [3, 1, 2]
    assert [[row.id for row in find_cases(store, words, 0)] for words in ("JOSE", "x")] == [
        [2],
        [],
    ]


def test_retention_removes_only_what_is_signed_and_backed_up(new_case, store, tmp_path):
    cases = [new_case([(5, 2.0)]) for _ in range(4)]  # unsigned, sent, sent and amended, unsent
    sign(cases[1])
    sign(cases[2])
    endoscore("backup", "--data", store.data, "--out", tmp_path / "backup.zip", "--unencrypted")
    stored = records("procedures", "--data", store.data)
    cases[2].amend()
    sign(cases[2], reason="Grade reconsidered")
    sign(cases[3])
    assert apply_retention(store, None) == apply_retention(store, 30) == 0
    assert apply_retention(store, 0) == 1
    assert [one.id for one in store.newest_first()] == [4, 3, 1]
    assert not (store.data / "pictures/2").exists()

    assert "holds cases" in refusal("restore", tmp_path / "backup.zip", "--data", store.data)
    (tmp_path / "half.zip").write_bytes((tmp_path / "backup.zip").read_bytes()[:-99])
    assert "not a whole backup" in refusal(
        "restore", tmp_path / "half.zip", "--data", tmp_path / "new"
    )
    endoscore("restore", tmp_path / "backup.zip", "--data", tmp_path / "new")
    restored = json.dumps(records("procedures", "--data", tmp_path / "new"))
    assert restored.replace("/new/", "/data/") == json.dumps(stored)
    with closing(Store(tmp_path / "new")) as new:
        assert all((new.data / one.file).stat().st_size for one in new.pictures(2))


def test_a_full_disk_loses_nothing_once_there_is_room(store, bundle):
    recorder = Recorder(store, store.start(bundle.id, None, bundle.manifest), 0, program_of(bundle))
    store.rows("PRAGMA max_page_count = 1")  # SQLite's own "disk is full"
    for frame_result in frame_results_of([(60, None)], bundle.manifest)[0]:
        recorder.add(frame_result, LocatedFrame(None, None))
    recorder.tick(60)
    assert "full" in until(lambda: recorder.failure)
    store.rows("PRAGMA max_page_count = 100000")
    recorder.finish(lambda: None)
    assert store.get(recorder.procedure).summary.frames == 1800


def test_a_segment_does_not_inherit_the_grade_before_its_mark(new_case):
    case = new_case([(20, 3.0), (20, 0.0)])
    for segment, time in (("rectum", 0.0), ("sigmoid", 20.0)):
        case.edit(Edit("segment", segment, time))
    assert list(case.assess().results().segments.values()) == [3, 0, None, None, None]


def test_an_unsigned_amendment_moves_nothing_and_can_be_cancelled(new_case, store):
    store.expect_patient(ANNA)
    case = new_case([(5, 2.0)])
    sign(case)
    case.amend()
    case.set_patient(Patient("18"))
    case.edit(Edit("extent", 10))
    assert signed_cases_of(store, "18") == []
    case.cancel()
    assert [row.patient_name for row in signed_cases_of(store, "17")] == [ANNA.name]
    assert case.findings().entered == {}


def test_a_stray_error_sets_no_segment_and_a_confirmed_glimpse_sets_the_score(new_case):
    case = new_case([(40, 0.1), (3, 1.05), (40, 0.1), (0.4, 2.9), (20, 0.1)])
    for segment, time in (("sigmoid", 0.0), ("rectum", 60.0)):
        case.edit(Edit("segment", segment, time))
    before = case.assess()
    ulcer, mild = (one.picture.time for one in before.key_frames if one.flag)
    assert (before.summary.score, *before.results().segments.values()) == (
        0,
        0,
        0,
        None,
        None,
        None,
    )
    case.edit(Edit("grade", 0, mild))
    assert [flag.time for flag in case.assess().summary.flags] == [ulcer]
    case.edit(Edit("grade", 3, ulcer))
    after = case.assess()
    assert (after.summary.score, *after.results().segments.values()) == (3, 3, 0, None, None, None)
    assert (after.summary.flags, after.summary.evidence[0].time) == ((), ulcer)


def test_flagged_pictures_are_shown_and_outlive_signing(new_case, store):
    case = new_case([(20, 0.1), (0.4, 2.9), (20, 0.1), (3, "not colitis"), (5, 0.1)])
    page = client_of(store.data).get(f"/cases/{case.id}?picture=1").text
    assert "A glimpse of 0.4 s at 0:20 looked like Mayo 3." in page
    assert page.count('class="flagged"') == 2
    sign(case, 0)
    [listed] = records("procedures", "--data", store.data)
    assert [Path(flag["file"]).exists() for flag in listed["flags"]] == [True, True]


def test_excluding_a_mild_stretch_spares_an_ulcer_within_it(new_case):
    case = new_case([(60, 0.1), (10, 1.05), (1.2, 2.9), (10, 1.05)])
    spans = [case.program.stretch(case.assess().corrected.timeline, time) for time in (63.0, 75.0)]
    assert [end for span in spans for end in span] == pytest.approx([60, 69.9, 71.2, 81.1])


def test_a_glimpse_is_flagged_in_its_own_segment_though_another_is_as_bad(new_case):
    case = new_case([(30, 2.9), (30, 0.1), (0.4, 2.9), (30, 0.1)])
    for segment, time in (("rectum", 0.0), ("sigmoid", 30.0)):
        case.edit(Edit("segment", segment, time))
    assessment = case.assess()
    assert list(assessment.results().segments.values())[:2] == [3, 0]
    assert [(one.segment, one.grade) for one in assessment.key_frames if one.flag] == [
        ("sigmoid", 3)
    ]
