"""Who is let in, and what a form may say."""

import http.cookiejar
import re
import socket
import ssl
import urllib.parse
import urllib.request

import pytest

from endoscore.edge.review.case import Case
from endoscore.edge.store.history import audit_trail
from endoscore.webui.access import Access
from tests.browsing import serving
from tests.cases import store_procedure
from tests.forms import DOCTOR, PIN, client_of, token_in
from tests.support import endoscore, free_port, until


@pytest.fixture
def client(store, bundle):
    store_procedure(store, bundle, [(6, 2.0)], 10)
    return client_of(store.data)


def test_foreign_hosts_origins_and_forged_posts_are_refused(client, store):
    assert client.get("/history", headers={"Host": "box.example"}).status_code == 403
    assert client.get("/now", headers={"Origin": "http://localhost:9"}).status_code == 403
    assert client.post("/cases/1/discard").status_code == 403
    assert client.send("/cases/1/discard", token="é").status_code == 403
    assert store.get(1).review == "open"
    assert client.send("/cases/1/discard").status_code == 303
    assert store.get(1).review == "discarded"


def test_there_is_no_default_pin_and_guessing_is_stopped(client, store):
    assert "No PIN is set" in client.get("/engineer", follow_redirects=True).text
    assert client.send("/engineer/unlock", pin="").status_code == 200
    assert "digits" in endoscore("pair", "--data", store.data, input="123\n", ok=False).stderr
    Access(store.data).set_pin("246810")
    for pin in ("0", "1", "2", "3", "246810"):
        assert "wrong" in client.send("/engineer/unlock", pin=pin).text
    client.send("/engineer/setting", name="clinic.blinded", choice="yes")
    assert not (store.data / "settings.toml").exists()


@pytest.mark.parametrize(
    "form",
    [
        {"kind": "grade", "value": "4", "start": "2"},
        {"kind": "grade", "value": "1", "start": "0.12345"},
        {"kind": "grade", "value": "1"},
        {"kind": "span", "start": "nan", "until": "3"},
        {"kind": "span", "start": "5", "until": "3"},
        {"kind": "span", "value": "ileum", "start": "1", "until": "3"},
        {"kind": "extent", "value": "1e99"},
        {"kind": "extent", "value": "inf"},
        {"kind": "extent", "value": "5", "start": "nan"},
        {"kind": "anything"},
    ],
)
def test_a_change_that_makes_no_sense_is_refused(form, client, store):
    assert client.send("/cases/1/edit", **form).status_code == 409
    assert Case(store, 1, "").undoable() is None


def test_a_birth_date_that_could_be_two_days_is_refused(client, store):
    assert "year first" in client.send("/patient?case=1", born="01-02-1960").text
    client.send("/patient?case=1", born="1960/2/1", number="5")
    assert store.get(1).patient.born == "1960-02-01"
    assert client.send("/patient", name="x" * 50_000).status_code == 413


def test_a_tablet_is_let_in_only_once_paired_and_only_over_tls(store):
    port = free_port()
    (store.data / "settings.toml").write_text(
        f'[web]\ntablet_port = {port}\ntablet_address = "127.0.0.1"'
    )

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def tablet():
        trusting = ssl.create_default_context(cafile=Access(store.data).certificate)
        trusting.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
        cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=trusting), cookies)

        def get(path, **form):
            body = urllib.parse.urlencode(form).encode() or None
            return opener.open(f"https://127.0.0.1:{port}{path}", body).read().decode()

        return get

    with serving(store.data):
        assert not listens()
        code = endoscore("pair", "--data", store.data, input="246810\n").stdout.split()[-1]
        until(listens)
        with pytest.raises(OSError):
            urllib.request.urlopen(f"http://127.0.0.1:{port}/history")
        for get, paired in ((tablet(), True), (tablet(), False)):  # a code works once
            page = get("/history")
            assert "Pair this tablet" in page
            get("/pair", code=code, token=token_in(page))
            assert ("Sign in" in get("/history")) == paired
            if paired:
                get("/clinician", name=DOCTOR, pin=PIN, token=token_in(page))
                assert re.fullmatch(r"tablet \w{6}", audit_trail(store)[-1].device)
        endoscore("pair", "--data", store.data, "--forget")
        until(lambda: not listens())
    assert all(not path.stat().st_mode & 0o077 for path in (store.data / "access").iterdir())


def test_a_name_typed_during_a_procedure_goes_to_that_one(client, store, bundle):
    assert 'name="newest" value="1"' in client.get("/patient").text
    store_procedure(store, bundle, [])
    client.send("/patient", name="Alice", number="5", newest="1")
    assert (store.get(2).patient.name, store.waiting_patient().name) == ("Alice", "")
