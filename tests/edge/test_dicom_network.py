"""A real Orthanc over TLS, its worklist's orders, and archives that hang."""

import socket
import threading
import time
from concurrent.futures import Future
from contextlib import closing
from datetime import date

import pytest
from pydicom import dcmread, uid
from pynetdicom import AE, evt

from endoscore.edge import settings
from endoscore.edge.records import dimse
from endoscore.edge.records.dicom import objects_of
from endoscore.edge.records.dispatcher import deliver
from endoscore.edge.records.report import report_of
from endoscore.edge.settings import Peer, Settings, Worklist, change_setting, read_settings
from endoscore.edge.store.patients import Patient
from endoscore.errors import UnreachableError
from tests.orthanc import Orthanc
from tests.reports import delivery, recorded, signed
from tests.servers import certificate
from tests.support import free_port
from tests.validators import check_dicom, exported


def tls_options(pem, trusted):
    return {
        "DicomTlsEnabled": True,
        "DicomTlsCertificate": str(pem),
        "DicomTlsPrivateKey": str(pem),
        "DicomTlsTrustedCertificates": str(trusted.with_suffix(".crt")),
        "DicomTlsRemoteCertificateRequired": True,
    }


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(dimse, "CONNECT_S", 0.5)
    monkeypatch.setattr(dimse, "ANSWER_S", 1)


def soon(work, *arguments):
    """Return the work's result, and fail if it hangs."""
    future = Future()

    def run():
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result(timeout=15)


def test_the_default_port_follows_tls():
    assert Peer().ports == (2762, 104)
    assert Peer(tls=False).ports == (104,)
    assert Peer(port=104).ports == (104,)
    assert Settings().with_options(archive={"tls": False}).archive.ports == (104,)


@pytest.mark.parametrize("listening", ["DICOM_TLS_PORT", "DICOM_PORT"])
def test_an_order_goes_from_the_worklist_to_the_archive_over_mutual_tls(
    listening, store, bundle, tmp_path, monkeypatch
):
    authority = certificate(tmp_path, "authority")
    box = certificate(tmp_path, "box", authority)
    options = tls_options(certificate(tmp_path, "archive", authority), authority)
    peer = f'host = "127.0.0.1"\nca = "{authority}"\ncertificate = "{box}"\n'
    (store.data / "settings.toml").write_text(f"[archive]\n{peer}[worklist]\n{peer}")
    with closing(Orthanc(tmp_path / "orthanc", **options).start()) as orthanc:
        for name in ("DICOM_TLS_PORT", "DICOM_PORT"):
            monkeypatch.setattr(settings, name, orthanc.port if name == listening else free_port())
        study = orthanc.book("Lovelace^Ada", "7")
        [item] = dimse.query_worklist(read_settings(store.data).worklist, date.today())
        signed(recorded(store, bundle, item.patient), store)
        assert deliver(store, "archive")
        stored = orthanc.stored()
    request = {
        "AccessionNumber": "A7",
        "StudyInstanceUID": study,
        "RequestedProcedureID": "R1",
        "RequestedProcedureDescription": "Lower endoscopy",
        "ScheduledProcedureStepID": "S1",
        "ScheduledProcedureStepDescription": "Colonoscopy",
    }
    assert [made["IssuerOfPatientID"] for made in stored] == ["NORTH"] * 2
    assert [made["RequestAttributesSequence"] for made in stored] == [[request]] * 2
    for path in exported(store, "dicom"):
        check_dicom(path)
    unnamed = exported(store, "dicom", "--no-patient")[0].read_bytes()
    assert b"NORTH" not in unnamed
    assert b"Lower endoscopy" not in unnamed


@pytest.mark.parametrize("fault", ["another name", "no certificate of ours"])
def test_nothing_is_stored_when_either_side_fails_the_tls_check(
    fault, store, bundle, tmp_path, impatient
):
    authority = certificate(tmp_path, "authority")
    names = "DNS:elsewhere.example" if fault == "another name" else "IP:127.0.0.1"
    options = tls_options(certificate(tmp_path, "archive", authority, names), authority)
    with closing(Orthanc(tmp_path / "orthanc", **options).start()) as orthanc:
        peer = orthanc.settings("archive").replace("tls = false", f'ca = "{authority}"')
        (store.data / "settings.toml").write_text(peer)
        if fault == "another name":
            box = certificate(tmp_path, "box", authority)
            change_setting(store.data, "archive", "certificate", str(box))
        signed(recorded(store, bundle), store)
        assert not deliver(store, "archive")
        assert "TLS" in delivery(store)[1]
        assert orthanc.stored() == []


def test_a_patient_stored_by_an_earlier_version_opens_and_keeps_the_uids(store, bundle):
    order = '{"study": "1.2.3", "request": "R1", "booked_as": "Colonoscopy"}'
    case = signed(recorded(store, bundle, Patient.of("7", "Ada", "", order)), store)
    report = report_of(case, store.data)
    hashed = ("7", "Ada", "", "", "", "", "1.2.3", "", "R1")
    sent = report.identifier(hashed, report.performed, uid.EncapsulatedPDFStorage, "1")
    assert f"2.25.{sent.int}" in {dcmread(path).SOPInstanceUID for path in exported(store, "dicom")}


def test_one_number_from_two_issuers_is_two_patients():
    north = Patient("7", issuer="NORTH")
    assert north.is_same_person(Patient("7"))
    assert not north.is_same_person(Patient("7", issuer="SOUTH"))


@pytest.mark.parametrize("tls", [True, False])
def test_an_archive_that_connects_and_says_nothing_is_given_up(tls, impatient):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        peer = Worklist(host="127.0.0.1", port=silent.getsockname()[1], tls=tls)
        with pytest.raises(UnreachableError, match="does not answer"):
            soon(dimse.query_worklist, peer, date.today())


def test_an_archive_that_stops_in_mid_sentence_is_given_up(impatient):
    with socket.create_server(("127.0.0.1", 0)) as server:
        held = []

        def begin_to_accept():
            held.append(server.accept()[0])
            held[0].sendall(b"\x02\0\0\0\x01\0")  # a header, whose 256 bytes never come

        threading.Thread(target=begin_to_accept, daemon=True).start()
        peer = Worklist(host="127.0.0.1", port=server.getsockname()[1], tls=False)
        with pytest.raises(UnreachableError, match="does not answer"):
            soon(dimse.query_worklist, peer, date.today())
        held[0].close()


def test_an_archive_that_never_answers_a_store_leaves_the_case_waiting(store, bundle, impatient):
    recovered = threading.Event()
    archive = AE()
    for kind in (uid.VLEndoscopicImageStorage, uid.EncapsulatedPDFStorage):
        archive.add_supported_context(kind)
    handlers = [(evt.EVT_C_STORE, lambda _: 0 if recovered.wait(20) else 0x0110)]
    port = archive.start_server(("127.0.0.1", 0), False, evt_handlers=handlers).server_address[1]
    (store.data / "settings.toml").write_text(
        f'[archive]\nhost = "127.0.0.1"\nport = {port}\ntls = false'
    )
    signed(recorded(store, bundle), store)
    start = time.monotonic()
    assert not deliver(store, "archive")
    assert time.monotonic() - start < 15
    assert delivery(store) == ("waiting", "The archive broke off.")
    recovered.set()
    assert deliver(store, "archive")
    archive.shutdown()


def test_an_archive_that_freezes_with_the_line_full_is_given_up(store, bundle, tmp_path, impatient):
    report = report_of(signed(recorded(store, bundle), store), store.data)
    objects = objects_of(report, bytes(20_000_000))  # more than the sockets' buffers hold
    with closing(Orthanc(tmp_path / "orthanc").start()) as orthanc:
        peer = Peer(host="127.0.0.1", port=orthanc.port, tls=False)
        with pytest.raises(UnreachableError, match="broke off"):
            soon(dimse.store_objects, peer, objects, lambda _: orthanc.freeze())
