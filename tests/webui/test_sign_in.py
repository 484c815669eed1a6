"""Only an enrolled clinician sees names and signs, and the record says who and where."""

import re
from types import SimpleNamespace

import pytest

from endoscore.edge.review.case import Case
from endoscore.edge.store.clinicians import Clinicians
from endoscore.edge.store.history import audit_trail
from endoscore.edge.store.patients import Patient
from endoscore.webui import sign_in
from endoscore.webui.access import Access
from endoscore.webui.guard import NEED_NO_CLINICIAN
from tests.cases import store_procedure
from tests.forms import DOCTOR, PIN, client_of, enrol, locked_client_of, sign
from tests.support import endoscore

ANNA = Patient("4471", "Anna Møller", "1960-02-01")


@pytest.fixture(autouse=True)
def a_case_and_a_waiting_patient(store, bundle):
    store.expect_patient(ANNA)
    store_procedure(store, bundle, [(6, 2.0)], 5)
    store.expect_patient(ANNA)


def is_locked(client):
    return client.get("/history").status_code == 303


@pytest.mark.parametrize("enrolled", [False, True])
def test_a_locked_screen_shows_no_name_or_picture_and_changes_nothing(enrolled, store):
    if enrolled:
        enrol(store.data)
    client = locked_client_of(store.data)
    before = Case(store, 1, "").version()
    for rule in client.application.url_map.iter_rules():
        path = re.sub(r"<any\((\w+).*?>", r"\1", re.sub(r"<(?!any).*?>", "1", rule.rule))
        for answer in (client.get(path), client.send(path, name="Dr Real", grade="0")):
            assert not re.search("Anna|4471|1960", answer.text), path
            needs_nobody = rule.endpoint in NEED_NO_CLINICIAN or path == "/engineer/unlock"
            assert needs_nobody or answer.status_code in (303, 405), path
    assert (store.get(1).review, Case(store, 1, "").version()) == ("open", before)
    assert "Start" in client.get("/").text


def test_a_signature_and_the_audit_hold_the_person_and_the_device(store):
    client = client_of(store.data)
    for _ in range(3):
        assert client.get("/cases/1/picture?at=2").status_code == 200
    sign(client, 1, grade="2", name="Dr Real")
    [signature] = Case(store, 1, "").signatures()
    assert (signature.clinician, signature.device) == (DOCTOR, "touchscreen")
    assert [entry[1:4] for entry in audit_trail(store)] == [
        (DOCTOR, "touchscreen", action) for action in ("signed in", "viewed the pictures", "signed")
    ]


def test_a_screen_locks_when_idle_however_often_its_page_asks(store, monkeypatch):
    client = client_of(store.data)
    started = sign_in.time.monotonic()
    for later_s, locked in ((500, False), (700, True)):
        monkeypatch.setattr(
            sign_in, "time", SimpleNamespace(monotonic=(started + later_s).__float__)
        )
        client.get("/cases/1", headers={"X-Watching": "1"})
        assert client.get("/now?live_status").json["locked"] == locked
    assert is_locked(client)


@pytest.mark.parametrize("change", [("add", DOCTOR), ("remove", DOCTOR)])
def test_a_new_pin_or_a_removal_signs_out(change, store):
    client = client_of(store.data)
    endoscore("clinician", "add", "Dr Other", "--data", store.data, input="999999")
    assert not is_locked(client)
    endoscore("clinician", *change, "--data", store.data, input="222222")
    assert is_locked(client)
    assert "wrong" in client.send("/clinician", name=DOCTOR, pin=PIN).text


def test_a_new_engineers_pin_signs_the_engineer_out(store):
    client = locked_client_of(store.data)
    Access(store.data).set_pin("246810")
    client.send("/engineer/unlock", pin="246810")
    client.send("/engineer/clinicians", name="Dr New", pin="121212")
    assert list(Clinicians(store.data).enrolled) == ["Dr New"]
    assert is_locked(client)
    Access(store.data).set_pin("975310")
    assert client.get("/engineer").status_code == 303


def test_guessing_a_pin_is_stopped_and_signing_in_leads_nowhere_else(store):
    enrol(store.data)
    client = locked_client_of(store.data)
    assert client.send("/clinician?next=//example.org", name=DOCTOR, pin=PIN).location == "/"
    client.send("/clinician/out")
    for pin in ("1", "2", "3", "4", "", PIN):
        client.send("/clinician", name=DOCTOR, pin=pin)
    assert is_locked(client)


def test_a_demo_needs_no_sign_in_until_someone_is_enrolled(store):
    Clinicians(store.data).start_demo()
    client = locked_client_of(store.data)
    assert not is_locked(client)
    enrol(store.data)
    assert is_locked(client)
