"""What is signed is what every screen and export says, under the right patient."""

from pathlib import Path

import pytest
from pydicom import dcmread

from endoscore.edge.programs.colitis.clinical import SEGMENTS
from endoscore.edge.programs.findings import Edit
from endoscore.edge.records.dispatcher import deliver
from endoscore.edge.records.report import report_of
from endoscore.edge.records.study import study_table
from endoscore.edge.review.case import Case
from endoscore.edge.settings import change_setting
from endoscore.edge.store.history import find_cases
from endoscore.edge.store.patients import Patient
from endoscore.errors import ReviewError
from tests.cases import store_procedure
from tests.forms import client_of, sign
from tests.validators import exported, fhir_resources, pdf_text

ANNA = Patient("010260-1234", "Sørensen, Anna", "1960-02-01")
AYSE = Patient("18", "Yılmaz, Ayşe", "1971-11-30")


@pytest.fixture
def new_case(store, bundle):
    def new(script=((30, 2.0),), patient=ANNA):
        store.expect_patient(patient)
        return Case(store, store_procedure(store, bundle, script, 5), "Dr Test")

    return new


def marked(case):
    for place, segment in enumerate(SEGMENTS):
        case.edit(Edit("segment", segment, 6.0 * place))
    return case


def test_signing_0_leaves_no_segment_score_or_picture_above_it(new_case, store):
    case = marked(new_case())
    case.edit(Edit("extent", 21))
    case.sign(0, case.version())
    results = case.record().results
    assert (set(results.segments.values()), results.mmes) == ({0}, 0)
    text = pdf_text(*exported(store, "pdf"))
    assert ("clinician 0" in text, "model 2" in text) == (True, False)


def test_the_worst_must_lie_in_some_segment(new_case):
    case = marked(new_case())
    with pytest.raises(ReviewError, match="No segment is Mayo 3"):
        case.sign(3, case.version())
    assert case.assess().grade == 2
    case.edit(Edit("sigmoid", 3))
    case.sign(3, case.version())
    authors = {one.subject: one.by for one in report_of(case, Path()).observations}
    assert (authors["sigmoid"], authors["rectum"]) == ("clinician", "reviewed")


def test_a_lowered_frame_stays_within_its_segment_and_an_excluded_one_can_be_graded(
    new_case, store
):
    case = marked(new_case())
    times = [picture.time for picture in store.pictures(1)]
    case.edit(Edit("grade", 0, next(time for time in times if 8 < time < 11)))
    assert list(case.assess().results().segments.values()) == [2, 0, 2, 2, 2]
    case.edit(Edit("exclude", None, 0.0, 30.0))
    assert case.assess().grade is None
    case.edit(Edit("grade", 3, times[0]))
    assert case.assess().grade == 3


def test_a_booked_sigmoidoscopy_is_reported_as_one(new_case, store):
    case = new_case(patient=Patient("7", booked_as="Fleksibel sigmoideoskopi"))
    case.sign(0, case.version())
    assert list(case.record().results.segments.values()) == [0, 0, None, None, None]
    assert "Sigmoidoscopy report" in pdf_text(*exported(store, "pdf"))
    [procedure] = fhir_resources(exported(store, "fhir")[0].read_bytes())["Procedure"]
    assert procedure["code"]["coding"][0]["code"] == "44441009"


def test_a_moved_report_is_withdrawn_from_the_wrong_patient(new_case, store, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    change_setting(store.data, "records", "folder", str(folder))
    case, client = new_case(), client_of(store.data)

    def filed():
        assert deliver(store, "folder")
        objects = [dcmread(path) for path in sorted(folder.glob("*/*.dcm"))]
        return sorted((one.PatientID, one.get("DocumentTitle", "picture")) for one in objects)

    def move_to(patient):
        case.amend()
        assert "has not changed" in sign(client, 1, grade="2", reason="Wrong patient").text
        case.set_patient(patient)
        assert "has changed" in sign(client, 1, grade="2", reason="Grade reconsidered").text
        sign(client, 1, grade="2", reason="Wrong patient")

    sign(client, 1, grade="2")
    final, withdrawn = (f"Colonoscopy report ({its})" for its in ("final", "entered-in-error"))
    assert filed() == [(ANNA.number, final), (ANNA.number, "picture")]
    first_objects = {path.name for path in folder.glob("*/*.dcm")}
    move_to(AYSE)
    assert "yet to be sent" in client.get("/cases/1").text
    assert filed() == [(ANNA.number, withdrawn), ("18", final), ("18", "picture")]
    assert "Wrong patient" not in pdf_text(*exported(store, "pdf"))
    assert "withdrawal has been sent" in client.get("/cases/1").text
    move_to(ANNA)
    assert {(ANNA.number, "picture"), (ANNA.number, final), ("18", withdrawn)} < set(filed())
    assert not first_objects & {path.name for path in folder.glob("*/*.dcm")}


def test_a_date_changes_only_with_a_signature(new_case, store):
    case, client = new_case(), client_of(store.data)
    store.rows("UPDATE procedures SET performed = NULL")
    sign(client, 1, grade="2", date="2027-01-01")
    before = [path.name for path in exported(store, "dicom")]
    case.amend()
    assert "reason" in sign(client, 1, grade="2", date="2027-01-02").text
    client.send("/cases/1/date", date="2027-01-02")
    case.cancel()
    assert [path.name for path in exported(store, "dicom")] == before
    assert "2027-01-01" in client.get("/history").text


def test_joined_parts_have_one_blinded_grade_and_keep_their_interruption(new_case, store):
    first, second = new_case([(1, 2.0)]), new_case()
    store.end(first.id, "interrupted")
    first.edit(Edit("own", 2))
    second.edit(Edit("own", 1))
    whole = Case(store, second.join(), "Dr Test")
    assert (whole.findings().entered, whole.procedure.state) == ({"own": 2}, "interrupted")
    assert study_table(store).splitlines()[1].endswith(",2")


def test_the_outbox_says_when_there_is_nowhere_to_send(new_case, store, tmp_path):
    client = client_of(store.data)
    sign(client, new_case().id, grade="2")
    assert "No destination is set" in client.get("/outbox").text
    change_setting(store.data, "records", "folder", str(tmp_path))
    assert "1 signed report has been sent nowhere" in client.get("/outbox").text
    client.send("/outbox", earlier="")
    deliver(store, "folder")
    assert "Everything that is signed has been sent" in client.get("/outbox").text


def test_a_second_tap_is_no_error(new_case, store):
    case, client = new_case(), client_of(store.data)
    form = {"version": case.version(), "grade": "1", "confirmed": "on"}
    for path in ("/stop", "/cases/1/discard", "/cases/1/bring_back", "/cases/1/sign"):
        assert [client.send(path, **form).status_code for _ in range(2)] == [303, 303]
    assert len(case.signatures()) == 1


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ({"number": ANNA.number, "name": "Other"}, "belonged to Sørensen"),
        ({"number": ANNA.number, "born": "1961-02-01"}, "born 1960-02-01"),
        ({"number": ANNA.number, "name": "ANNA SORENSEN"}, "already has case 1 today"),
        ({"name": "Other"}, "no patient number"),
    ],
)
def test_a_doubtful_patient_is_asked_about_first(typed, words, new_case, store):
    new_case()
    client = client_of(store.data)
    assert words in client.send("/patient", newest="1", **typed).text
    assert store.waiting_patient() == Patient()
    client.send("/patient", newest="1", answer="this", **typed)
    assert store.waiting_patient() != Patient()


def test_discarding_an_accidental_start_gives_the_patient_back(new_case, store):
    new_case([]).discard()
    assert store.waiting_patient() == ANNA


@pytest.mark.parametrize(
    ("words", "found"),
    [
        *(
            (words, 1)
            for words in ("SORENSEN", "0102601234", "010260 1234", "01.02.1960", "1960-2-1")
        ),
        *((words, 2) for words in ("YILMAZ", "ayse", "19711130", "30/11/1971")),
    ],
)
def test_search_minds_neither_accents_nor_separators(words, found, new_case, store):
    new_case([])
    new_case([], AYSE)
    assert [case.id for case in find_cases(store, words, 0)] == [found]


def test_no_message_gives_shell_advice_or_a_bare_status(store):
    client = client_of(store.data)
    assert "not on this box" in client.get("/nowhere").text
    assert "Call the engineer" in (refused := client.send("/start").text)
    assert "`" not in refused
    assert str(store.data) not in refused
