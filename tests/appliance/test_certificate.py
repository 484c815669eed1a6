"""The certificate that tablets see, on a box that has one from an earlier version."""

import socket
import ssl
from contextlib import closing
from ipaddress import IPv4Address

import pytest
from cryptography import x509

from endoscore.edge.network import own_certificate
from endoscore.edge.settings import Web
from endoscore.webui.access import Access
from endoscore.webui.app import create_app
from endoscore.webui.server import Listeners
from tests.support import free_port


@pytest.fixture
def paired(store, monkeypatch):
    access = Access(store.data)
    with monkeypatch.context() as earlier:
        earlier.setattr(x509.CertificateBuilder, "add_extension", lambda self, *_, **__: self)
        code, fingerprint = access.start_pairing()
    return access, access.pair(code), fingerprint


def test_it_is_replaced_once_by_one_that_names_the_box(store, paired):
    access, token, old_fingerprint = paired
    web = Web(port=0, tablet_port=free_port(), tablet_address=IPv4Address("127.0.0.1"))
    with closing(Listeners(create_app(store.data), store.data, web)) as listeners:
        listeners.keep_open()
        tablet = ssl.create_default_context(cafile=access.certificate)
        tablet.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
        name = f"{socket.gethostname().lower()}.local"
        plain = socket.create_connection(("127.0.0.1", web.tablet_port))
        with tablet.wrap_socket(plain, server_hostname=name) as secure:
            assert ("IP Address", "127.0.0.1") in secure.getpeercert()["subjectAltName"]
    assert access.is_paired(token)
    served = own_certificate(access.certificate)
    assert access.start_pairing()[1] == served != old_fingerprint


def test_a_pinned_one_is_never_replaced(paired):
    access, _, fingerprint = paired
    assert own_certificate(access.certificate) == fingerprint
