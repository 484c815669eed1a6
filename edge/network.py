"""TLS certificates and HTTP requests, for tablets, the hub and FHIR servers."""

import socket
import subprocess
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from endoscore.disk import write_whole
from endoscore.errors import RefusedError, UnreachableError

TIMEOUT = urllib3.Timeout(connect=5, read=30)
TRY_AGAIN = (408, 425, 429)
MAX_REASON_LETTERS = 300


def _own_names() -> x509.SubjectAlternativeName:
    """Browsers ignore the common name, and compare the address that was typed with these."""
    host = socket.gethostname().lower()
    hosts = {host, f"{host}.local", "localhost"}
    addresses = {"127.0.0.1"}
    with suppress(OSError):
        listed = subprocess.run(["hostname", "-I"], capture_output=True, text=True)
        addresses.update(listed.stdout.split())
    names: list[x509.GeneralName] = [x509.DNSName(name) for name in sorted(hosts) if name.isascii()]
    names += [x509.IPAddress(ip_address(address)) for address in sorted(addresses)]
    return x509.SubjectAlternativeName(names)


def _self_signed() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "endoscore")])
    # Fixed dates, because the box's clock may be wrong. The fingerprint is what is trusted.
    start, end = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (2020, 2100))
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), start, end
    )
    builder = builder.add_extension(_own_names(), critical=False)
    for_servers = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
    builder = builder.add_extension(for_servers, critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return builder.sign(key, hashes.SHA256()).public_bytes(pem) + private


def own_certificate(path: Path) -> str:
    """Make a certificate and its key if there is none, and return its SHA-256 fingerprint."""
    if not path.exists():
        write_whole(path, _self_signed(), private=True)
    certificate = x509.load_pem_x509_certificate(path.read_bytes())
    return certificate.fingerprint(hashes.SHA256()).hex(":").upper()


def check_status(peer: str, status: int, reason: str) -> None:
    """Raise unless an HTTP status is a success, with the peer's own reason as one short line."""
    letters = (letter if letter.isprintable() else " " for letter in reason[:MAX_REASON_LETTERS])
    line = " ".join("".join(letters).split()).rstrip(".")
    because = f": {line}." if line else "."
    if status >= 500 or status in TRY_AGAIN:
        raise UnreachableError(f"{peer} is busy or broken (HTTP {status}){because}")
    if status >= 300:
        raise RefusedError(f"{peer} refused it (HTTP {status}){because}")


def named_certificate(path: Path) -> str:
    """As `own_certificate`, but replace one that names no host. Not for one that peers pin."""
    if path.exists():
        extensions = x509.load_pem_x509_certificate(path.read_bytes()).extensions
        if not any(isinstance(each.value, x509.SubjectAlternativeName) for each in extensions):
            write_whole(path, _self_signed(), private=True)
    return own_certificate(path)


def post(
    peer: str,
    url: str,
    body: bytes,
    headers: dict[str, str],
    max_bytes: int,
    reason_in: Callable[[bytes], str] = lambda _: "",
    /,
    **tls: Any,
) -> bytes:
    """Return the answer's body. No redirect is followed, so nothing goes to a third party."""
    try:
        with urllib3.PoolManager(timeout=TIMEOUT, retries=False, **tls) as pool:
            answer = pool.request("POST", url, body, headers=headers, preload_content=False)
            content = answer.read(max_bytes + 1)
    except urllib3.exceptions.SSLError as error:
        raise UnreachableError(f"{peer} failed the TLS check. Check its certificate.") from error
    except (urllib3.exceptions.HTTPError, OSError) as error:
        raise UnreachableError(f"{peer} does not answer.") from error
    if answer.status >= 300:
        is_text = answer.headers.get("Content-Type", "").startswith("text/plain")
        reason = content.decode(errors="replace") if is_text else reason_in(content)
        check_status(peer, answer.status, reason or answer.reason or "")
    return content
