"""Reports as PDF, DICOM and FHIR, and their way to a real archive."""

import csv
import io
import subprocess
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pydicom import dcmread, uid
from pynetdicom import AE, evt

from endoscore.edge import clock
from endoscore.edge.programs.findings import Edit
from endoscore.edge.records import dimse
from endoscore.edge.records.dispatcher import deliver
from endoscore.edge.settings import Worklist
from endoscore.edge.store import outbox
from endoscore.edge.store.patients import Patient
from endoscore.edge.store.retention import apply_retention
from tests.browsing import inspect_at_each_size, serving, tap, touchscreen
from tests.cases import store_procedure
from tests.forms import client_of, sign
from tests.orthanc import Orthanc
from tests.reports import NAME, PATIENT, delivery, recorded, reviewed, signed
from tests.support import free_port, in_process
from tests.validators import check_dicom, exported, fhir_resources, pdf_text


@pytest.fixture
def orthanc(tmp_path, store):
    with closing(Orthanc(tmp_path / "orthanc").start()) as orthanc:
        (store.data / "settings.toml").write_text(
            orthanc.settings("archive") + orthanc.settings("worklist")
        )
        yield orthanc


def test_the_report_is_one_page_and_keeps_the_two_grades_apart(store, bundle):
    case = reviewed(store, bundle)
    assert "Preliminary: not signed" in pdf_text(*exported(store, "pdf"))
    signed(case, store)
    text = pdf_text(*exported(store, "pdf"))
    for part in (
        NAME,
        "Mayo endoscopic subscore 2 (moderate) 3 (severe)",
        "Dr Ørsted <b>",
        bundle.id,
        "scored 1:04 of the recording (1:10)",
    ):
        assert part in text
    assert "research software" in text
    assert NAME not in pdf_text(*exported(store, "pdf", "--no-patient"))
    assert "2 (moderate); model 3 (severe)" in exported(store, "text")[0].read_text()


@pytest.mark.parametrize("patient", [PATIENT, Patient(), Patient("1", "a\\b^c=d " + "x" * 100)])
def test_dicom_objects_pass_the_validators(patient, store, bundle):
    signed(reviewed(store, bundle, patient), store, 3)
    files = exported(store, "dicom")
    for path in files:
        check_dicom(path)
    objects = list(map(dcmread, files))
    assert sorted(one.Modality for one in objects) == ["DOC", "ES", "ES", "ES"]
    assert {one.BurnedInAnnotation for one in objects if one.Modality == "ES"} == {"NO"}
    assert len({one.StudyInstanceUID for one in objects}) == 1
    assert all(
        one.PrimaryAnatomicStructureSequence[0].CodeValue == "60184004"
        for one in objects
        if "Rows" in one
    )
    assert [path.name for path in exported(store, "dicom")] == [path.name for path in files]


def test_fhir_follows_the_case_from_unsigned_to_amended(store, bundle):
    def grades():
        resources = fhir_resources(exported(store, "fhir")[0].read_bytes())
        assert set(resources) == {"DiagnosticReport", "Procedure", "Observation", "Device"}
        by_author = {
            (one["method"]["coding"][0]["code"], one.get("bodySite", {}).get("text")): one
            for one in resources["Observation"]
        }
        return resources["DiagnosticReport"][0]["status"], by_author

    case = reviewed(store, bundle)
    status, draft = grades()
    assert (status, ("clinician", None) in draft) == ("preliminary", False)
    signed(case, store, grade=0)
    case.amend()
    case.edit(Edit("segment", "descending", 30, 70))
    case.set_patient(Patient("0042", "Corrected"))
    status, final = grades()  # the amendment is not signed yet
    assert (
        status,
        final["clinician", None]["valueInteger"],
        final["model", None]["valueInteger"],
    ) == ("final", 0, 3)
    assert final["model", None]["subject"]["display"] == NAME
    signed(case, store, None, "Grade reconsidered")
    status, amended = grades()
    assert (status, amended["clinician", None]["dataAbsentReason"]["text"]) == (
        "amended",
        "Not assessable",
    )
    assert amended["clinician", None]["identifier"] == final["clinician", None]["identifier"]
    assert amended["clinician", "Sigmoid colon"]["status"] == "entered-in-error"
    case.amend()
    signed(case, store, 2, "Entered in error")
    status, retracted = grades()
    assert {status} == {one["status"] for one in retracted.values()} == {"entered-in-error"}
    assert (
        "0 pictures"
        in in_process("corrections", "--data", store.data, "--out", store.data / "out").stderr
    )


def test_from_the_worklist_to_the_archive_in_three_taps(orthanc, browser, store, bundle):
    listening = Path("/proc/net/tcp").read_text() + Path("/proc/net/tcp6").read_text()
    assert f" 0100007F:{orthanc.port:04X} " in listening
    assert f"00000000:{orthanc.port:04X} 0000" not in listening
    study = orthanc.book("Παπαδοπούλου^Жанна", "x7")
    orthanc.book("Tomorrow^Not", "8", date.today() + timedelta(1))
    orthanc.book("Scanner^Not", "9", modality="CT")
    with serving(store.data) as address, touchscreen(browser, address) as page:
        page.goto("/")
        expect(page.locator("#worklist button")).to_have_count(1)
        inspect_at_each_size(page, "worklist")
        page.locator("#worklist button").tap()  # which only shows the hidden names
        page.wait_for_timeout(400)
        assert store.waiting_patient() == Patient()
        page.locator("#worklist button").tap()
        expect(page.locator(".ready")).to_contain_text("Παπαδοπούλου, Жанна")
        page.goto("about:blank")  # Ready would follow the new case by itself, in a race with us
        page.goto(f"/cases/{store_procedure(store, bundle, fps=5)}")
        tap(page, "Sign")
        page.get_by_label("Παπαδοπούλου, Жанна x7 born 1960-02-01").tap()
        inspect_at_each_size(page, "confirm")
        tap(page, "Sign as Dr Test")
        expect(page.locator("#deliveries")).to_contain_text("Sent to the archive")
        inspect_at_each_size(page, "sent")
        for path in ("agreement", "cases/1/report.text"):
            page.goto(f"/{path}")
            inspect_at_each_size(page, path[-4:])
    stored = {one["Modality"]: one for one in orthanc.stored()}
    for one in stored.values():
        assert (one["PatientName"], one["StudyInstanceUID"], one["AccessionNumber"]) == (
            "Παπαδοπούλου^Жанна",
            study,
            "Ax7",
        )
    assert orthanc.get(f"instances/{stored['DOC']['id']}/pdf").startswith(b"%PDF")
    rendered = np.asarray(
        Image.open(io.BytesIO(orthanc.get(f"instances/{stored['ES']['id']}/preview"))), int
    )
    [evidence] = (
        one for one in store.pictures(1) if one.time == store.get(1).summary.evidence[0].time
    )
    assert np.abs(rendered - np.asarray(Image.open(store.data / evidence.file))).mean() < 2


def test_an_archive_that_dies_in_mid_send_ends_with_each_object_once(
    orthanc, store, bundle, monkeypatch
):
    case = signed(reviewed(store, bundle), store)
    with monkeypatch.context() as patched:  # it has stored the first, and we never learn of it
        patched.setattr(outbox, "note_delivered", lambda *_: orthanc.close())
        assert not deliver(store, "archive")
    assert not deliver(store, "archive")
    assert delivery(store) == ("waiting", "The archive does not answer.")
    store.rows("UPDATE procedures SET sent = 1, reviewed = '2027-01-01T00:00:00+00:00'")
    assert apply_retention(store, keep_days=0) == 0
    assert len(orthanc.start().stored()) == 1
    assert deliver(store, "archive")
    assert sorted(one["Modality"] for one in orthanc.stored()) == ["DOC", "ES", "ES", "ES"]
    case.amend()
    signed(case, store, 1, "Grade reconsidered")
    assert deliver(store, "archive")
    assert sorted(one["Modality"] for one in orthanc.stored()) == ["DOC", "DOC", "ES", "ES", "ES"]
    assert apply_retention(store, keep_days=0) == 1


def test_tls_is_the_default_and_an_archive_without_jpeg_gets_pixels(store, bundle, tmp_path):
    pem, secret = tmp_path / "tls.pem", tmp_path / "tls.key"
    subject = ["-subj", "/CN=archive", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        ["openssl", "req", "-x509", "-nodes", "-out", pem, "-keyout", secret, *subject],
        check=True,
        capture_output=True,
    )
    tls = {
        "DicomTlsEnabled": True,
        "DicomTlsCertificate": str(pem),
        "DicomTlsPrivateKey": str(secret),
    }
    tls |= {"DicomTlsRemoteCertificateRequired": False, "DicomTlsTrustedCertificates": str(pem)}
    plain = {"AcceptedTransferSyntaxes": [uid.ExplicitVRLittleEndian]}
    with closing(Orthanc(tmp_path / "orthanc", **tls, **plain).start()) as orthanc:
        settings = orthanc.settings("archive").replace("tls = false\n", "")
        (store.data / "settings.toml").write_text(settings)
        signed(reviewed(store, bundle), store)
        assert not deliver(store, "archive")
        assert "TLS" in delivery(store)[1]
        (store.data / "settings.toml").write_text(f'{settings}ca = "{pem}"')
        assert deliver(store, "archive")
        image = next(one for one in orthanc.stored() if one["Modality"] == "ES")
        (tmp_path / "back.dcm").write_bytes(orthanc.get(f"instances/{image['id']}/file"))
    check_dicom(tmp_path / "back.dcm")
    red, green, _ = dcmread(tmp_path / "back.dcm").pixel_array.mean((0, 1))
    assert (image["PhotometricInterpretation"], red > 1.3 * green) == ("RGB", True)


@pytest.mark.parametrize(
    ("status", "state", "words"),
    [
        (0xB000, "sent", "warning"),
        (0xA700, "waiting", "full"),
        (0x0124, "refused", "not authorised"),
        (0xC211, "refused", "understand"),
    ],
)
def test_each_answer_of_an_archive_is_put_in_plain_words(status, state, words, store, bundle):
    archive = AE()
    for kind in (uid.VLEndoscopicImageStorage, uid.EncapsulatedPDFStorage):
        archive.add_supported_context(kind)
    server = archive.start_server(
        ("127.0.0.1", 0), False, evt_handlers=[(evt.EVT_C_STORE, lambda _: status)]
    )
    (store.data / "settings.toml").write_text(
        f'[archive]\nhost = "127.0.0.1"\nport = {server.server_address[1]}\ntls = false'
    )
    signed(recorded(store, bundle), store)
    deliver(store, "archive")
    archive.shutdown()
    assert delivery(store)[0] == state
    assert words in client_of(store.data).get("/cases/1").text


def test_a_worklist_that_does_not_name_its_character_set_is_read_by_the_setting():
    def answer(event):
        found = event.identifier
        del found.SpecificCharacterSet
        found.PatientName = "Жанна".encode("iso8859-5").decode("latin-1")
        yield 0xFF00, found

    (worklist := AE()).add_supported_context(dimse.WORKLIST)
    port = worklist.start_server(
        ("127.0.0.1", 0), False, evt_handlers=[(evt.EVT_C_FIND, answer)]
    ).server_address[1]
    [worklist_item] = dimse.query_worklist(
        Worklist(host="127.0.0.1", port=port, tls=False, character_set="ISO_IR 144"), date.today()
    )
    worklist.shutdown()
    assert worklist_item.patient.name == "Жанна"


def test_a_patient_can_be_typed_in_while_the_worklist_is_down(store):
    (store.data / "settings.toml").write_text(
        f'[worklist]\nhost = "127.0.0.1"\nport = {free_port()}'
    )
    client = client_of(store.data)
    client.application.extensions["endoscore"].jobs.worklist._attempt()
    assert "The worklist does not answer" in client.get("/").text
    client.send("/patient", name="Ada", number="5", newest="0")
    assert store.waiting_patient().who == ("5", "Ada", "")


def test_a_stick_is_waited_for(store, bundle, tmp_path):
    (store.data / "settings.toml").write_text(f'[records]\nfolder = "{tmp_path}/stick"')
    signed(recorded(store, bundle), store)
    assert not deliver(store, "folder")
    (tmp_path / "stick").mkdir()
    assert deliver(store, "folder")
    assert {path.suffix for path in (tmp_path / "stick").glob("*/*")} == {".pdf", ".dcm", ".json"}


def test_a_doubtful_date_and_the_patient_are_confirmed_before_anything_leaves(
    store, bundle, tmp_path, monkeypatch
):
    (store.data / "settings.toml").write_text(f'[records]\nfolder = "{tmp_path}"')
    with monkeypatch.context() as patched:
        patched.setattr(clock, "timestamp", lambda: "1970-01-01T00:05:00+00:00")
        recorded(store, bundle)
    options = "--data", store.data, "--format", "pdf", "--out", tmp_path
    assert "Confirm its date" in in_process("export", 1, *options, ok=False).stderr
    client = client_of(store.data)
    assert "before 2027" in sign(client, 1, grade="2", date="1970-01-01").text
    assert "not come yet" in sign(client, 1, grade="2", date="2720-01-01").text
    assert "Confirm the patient" in client.send("/cases/1/sign", grade="2").text
    assert sign(client, 1, grade="2", date="2027-01-02").status_code == 303
    assert {dcmread(path).StudyDate for path in exported(store, "dicom")} == {"20270102"}
    signed(recorded(store, bundle, Patient(), [(9, 2)]), store)
    deliver(store, "folder")
    assert "no patient number" in client.get("/outbox").text


def test_the_study_table_names_nobody_and_never_calls_unassessable_0(store, bundle, tmp_path):
    for script, grade in (([(9, 2.0)], 2), ([(9, 0.1)], 1), ([(9, None)], None)):
        signed(recorded(store, bundle, script=script), store, grade)
    recorded(store, bundle, Patient("=1+1"), [(9, 2.9)])
    in_process("procedures", "--data", store.data, "--csv", tmp_path / "study.csv")
    text = (tmp_path / "study.csv").read_text()
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {(row["model_grade"], row["clinician_grade"]) for row in rows} == {
        ("2", "2"),
        ("0", "1"),
        ("not assessable",) * 2,
        ("3", ""),
    }
    assert len({row["patient"] for row in rows}) == 2
    assert not any(
        part in text for part in (",0042,", "Ørsted", "Жанна", "=", "1960-", str(date.today()))
    )
    assert "Mayo, signed: 2 cases" in client_of(store.data).get("/agreement").text


def test_a_corrected_name_keeps_the_order_and_every_letter(store, bundle):
    recorded(store, bundle, Patient("ab1", "Old", dicom_name="Old^", study="1.2.3"), [(9, 2)])
    name = "Константинопольская, Александра Владимировна"
    client_of(store.data).send("/patient?case=1", number="AB1", name=name, born="1960-02-01")
    made = dcmread(exported(store, "dicom")[0])
    assert (made.PatientID, made.StudyInstanceUID, made.PatientName) == (
        "ab1",
        "1.2.3",
        name.replace(", ", "^"),
    )
