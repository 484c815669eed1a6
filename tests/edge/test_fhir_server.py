"""Signed reports on their way to Medplum's real transaction engine."""

import base64
import json
import logging
from contextlib import closing
from dataclasses import replace
from urllib.parse import parse_qs

import pytest
import urllib3

from endoscore.edge.programs.findings import Edit
from endoscore.edge.records.dispatcher import deliver
from endoscore.edge.settings import Settings, change_setting
from endoscore.edge.store import outbox
from endoscore.edge.store.patients import Patient
from endoscore.errors import SettingsError
from tests.forms import client_of
from tests.medplum import Medplum
from tests.reports import PATIENT, delivery, recorded, reviewed, signed
from tests.servers import answering, certificate
from tests.validators import exported

KINDS = ("Device", "Observation", "DiagnosticReport", "Procedure")


@pytest.fixture(scope="module")
def engine():
    with closing(Medplum()) as engine:
        yield engine


@pytest.fixture
def medplum(engine, store):
    engine.configure(clear=True)
    (store.data / "settings.toml").write_text(engine.settings())
    return engine


def ids(medplum):
    return sorted((kind, found["id"]) for kind in KINDS for found in medplum.search(kind))


def chart(medplum, patient, kind):
    return medplum.search(f"{kind}?patient=Patient/{patient['id']}")


def statuses(medplum, patient):
    return {found["status"] for kind in KINDS[1:] for found in chart(medplum, patient, kind)}


def passed_on(medplum, request):
    headers = {"Content-Type": request.headers["Content-Type"]}
    answer = urllib3.request("POST", medplum.url + request.path, body=request.body, headers=headers)
    return answer.status, answer.data


def move(case, store, patient):
    case.amend()
    case.set_patient(patient)
    signed(case, store, reason="Wrong patient")
    assert deliver(store, "fhir")


@pytest.mark.parametrize("transactions", [True, False])
def test_a_retry_and_an_amendment_leave_one_report_in_the_chart(
    transactions, medplum, store, bundle
):
    medplum.configure(transactions)
    patient = medplum.register("0042")
    case = reviewed(store, bundle)
    for start, segment in enumerate(("sigmoid", "descending", "transverse", "ascending"), 3):
        case.edit(Edit("segment", segment, 10 * start, 10 * start + 10))
    signed(case, store, 3)
    assert deliver(store, "fhir")
    assert delivery(store) == ("sent", "")
    first = ids(medplum)
    assert len(first) > 8  # which is more than Medplum takes at once
    outbox.queue(store, 1, ["fhir"])
    assert deliver(store, "fhir")
    assert (delivery(store), ids(medplum)) == (("sent", ""), first)

    case.amend()
    signed(case, store, 1, "Grade reconsidered")
    assert deliver(store, "fhir")
    assert set(first) <= set(ids(medplum))
    assert "final" not in statuses(medplum, patient)
    [report] = chart(medplum, patient, "DiagnosticReport")
    [procedure] = chart(medplum, patient, "Procedure")
    assert procedure["report"] == [{"reference": f"DiagnosticReport/{report['id']}"}]
    results = [medplum.ask("GET", result["reference"]) for result in report["result"]]
    current = medplum.search("Observation?status=amended&category=procedure")
    assert {found["id"] for found in current} == {result["id"] for result in results}
    assert max(result.get("valueInteger", 0) for result in results if "performer" in result) == 1
    [device] = {result["device"]["reference"] for result in results if "device" in result}
    assert medplum.ask("GET", device)["deviceName"][0]["name"] == "endoscore"
    assert medplum.search("DiagnosticReport?category=ES") == [report]
    assert medplum.search("Patient") == [patient]


def test_an_exported_file_can_be_posted_twice(medplum, store, bundle):
    signed(recorded(store, bundle), store)
    transaction = json.loads(exported(store, "fhir")[0].read_bytes())
    for _ in range(2):
        medplum.ask("POST", "", transaction)
    assert len(ids(medplum)) == len(transaction["entry"])


@pytest.mark.parametrize(
    ("registered", "words"),
    [
        ([], "no patient"),
        ([{"system": "https://elsewhere.example"}], "no patient"),
        ([{"link": [{"type": "replaced-by", "other": {"reference": "Patient/1"}}]}], "no patient"),
        ([{}, {}], "several patients"),
        ([{"born": "1971-02-01"}], "another birth date"),
    ],
)
def test_nothing_is_sent_for_a_patient_who_is_not_found(registered, words, medplum, store, bundle):
    patients = [medplum.register("0042", **details) for details in registered]
    signed(recorded(store, bundle), store)
    deliver(store, "fhir")
    assert delivery(store)[0] == "refused"
    assert words in client_of(store.data).get("/outbox").text
    assert (ids(medplum), medplum.search("Patient")) == ([], patients)


def test_a_patient_who_is_registered_later_gets_the_report(medplum, store, bundle):
    medplum.register("1")
    signed(recorded(store, bundle, replace(PATIENT, number="1,2&3")), store)
    deliver(store, "fhir")
    assert delivery(store)[0] == "refused"
    patient = medplum.register("1,2&3")
    outbox.try_again(store)
    deliver(store, "fhir")
    assert len(chart(medplum, patient, "DiagnosticReport")) == 1


@pytest.mark.parametrize(("born", "state"), [("1960-02-01", "sent"), ("", "refused")])
def test_with_no_system_the_birth_date_must_confirm_the_number(born, state, medplum, store, bundle):
    medplum.register("0042")
    change_setting(store.data, "fhir", "patient_system", None)
    signed(recorded(store, bundle, replace(PATIENT, born=born)), store)
    deliver(store, "fhir")
    assert delivery(store)[0] == state


def test_a_report_that_was_half_stored_is_withdrawn_when_it_moves(medplum, store, bundle):
    wrong = medplum.register("0042")
    right = medplum.register("7")
    medplum.configure(transactions=False, type="Procedure", reason="Not now")
    case = signed(recorded(store, bundle), store)
    deliver(store, "fhir")
    assert (delivery(store)[0], statuses(medplum, wrong)) == ("refused", {"final"})
    medplum.configure()
    move(case, store, Patient("7"))
    assert statuses(medplum, wrong) == {"entered-in-error"}
    assert statuses(medplum, right) == {"final", "completed"}


def test_a_report_is_withdrawn_though_its_patient_has_gone(medplum, store, bundle):
    wrong = medplum.register("0042")
    medplum.register("7")
    case = signed(recorded(store, bundle), store)
    deliver(store, "fhir")
    [first] = chart(medplum, wrong, "DiagnosticReport")
    medplum.ask("DELETE", f"Patient/{wrong['id']}")
    move(case, store, Patient("7"))
    assert medplum.ask("GET", f"DiagnosticReport/{first['id']}")["status"] == "entered-in-error"
    assert delivery(store) == ("sent", "")


@pytest.mark.parametrize("transactions", [True, False])
def test_the_servers_reason_is_shown_as_text_and_never_logged(
    transactions, medplum, store, bundle, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    medplum.register("0042")
    medplum.configure(transactions, type="DiagnosticReport", reason="<i>Lovelace</i>\nis locked")
    signed(recorded(store, bundle), store)
    client = client_of(store.data)
    client.application.extensions["endoscore"].jobs.dispatchers[-1]._attempt()
    assert delivery(store)[0] == "refused"
    assert "(HTTP 400): &lt;i&gt;Lovelace&lt;/i&gt; is locked." in client.get("/outbox").text
    logged = caplog.text + "".join(capfd.readouterr())
    assert "Lovelace" not in logged
    assert "identifier=" not in logged


def test_fhir_is_posted_until_it_is_taken_and_follows_no_redirect(medplum, store, bundle, tmp_path):
    mishaps = [(503, b""), (307, b""), (200, b"Log in"), (200, b'{"type": "transaction-response"}')]

    def gateway(request):
        answer = passed_on(medplum, request)  # so the server has it, whatever the box is told
        return mishaps.pop(0) if mishaps and request.path == "/" else answer

    medplum.register("0042")
    (tmp_path / "token").write_text("secret\n")
    change_setting(store.data, "fhir", "token", str(tmp_path / "token"))
    signed(recorded(store, bundle), store)
    with answering(gateway) as (url, requests):
        change_setting(store.data, "fhir", "url", url)
        for state in ("waiting", "refused", "refused", "refused", "sent"):
            outbox.try_again(store)
            deliver(store, "fhir")
            assert delivery(store)[0] == state
    assert {request.headers["Authorization"] for request in requests} == {"Bearer secret"}
    assert {request.path for request in requests} == {"/", "/Patient/_search"}
    assert len(medplum.search("DiagnosticReport")) == 1


def test_client_credentials_are_exchanged_for_a_token_over_tls(medplum, store, bundle, tmp_path):
    def gateway(request):
        given = request.headers["Authorization"]
        if request.path != "/token":
            return passed_on(medplum, request) if given == "Bearer granted" else (401, b"")
        if base64.b64decode(given.removeprefix("Basic ")) != b"box%3A1:s%2Bcret":
            return 401, b'{"error": "invalid_client", "error_description": "Wrong secret"}'
        return 200, b'{"access_token": "granted", "token_type": "Bearer"}'

    def attempt():
        outbox.try_again(store)
        deliver(store, "fhir")
        return delivery(store)

    medplum.register("0042")
    pem = certificate(tmp_path, "gateway")
    secret = tmp_path / "secret"
    with answering(gateway, pem) as (url, requests):
        (store.data / "settings.toml").write_text(
            f'[fhir]\nurl = "{url}"\ntoken_url = "{url}/token"\nclient_id = "box:1"\n'
            f'client_secret = "{secret}"\nscope = "system/*.*"'
        )
        signed(recorded(store, bundle), store)
        assert "secret cannot be read" in attempt()[1]
        secret.write_text("old")
        assert "TLS" in attempt()[1]
        assert not requests
        change_setting(store.data, "fhir", "ca", str(pem))
        assert "(HTTP 401): Wrong secret." in attempt()[1]
        secret.write_text("s+cret\n")
        assert attempt() == ("sent", "")
    form = parse_qs(requests[0].body.decode())
    assert form == {"grant_type": ["client_credentials"], "scope": ["system/*.*"]}


@pytest.mark.parametrize(
    ("fhir", "words"),
    [
        ({"url": "http://records.example/fhir"}, "https://"),
        ({"token_url": "http://records.example/token"}, "https://"),
        ({"client_id": "box"}, "all of token_url"),
    ],
)
def test_settings_that_cannot_sign_in_safely_are_refused(fhir, words):
    with pytest.raises(SettingsError, match=words):
        Settings().with_options(fhir=fhir)
