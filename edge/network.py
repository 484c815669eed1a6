"""TLS certificates and HTTP requests, for tablets, the hub and FHIR servers."""

from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from endoscore.disk import write_whole
from endoscore.errors import RefusedError, UnreachableError

TIMEOUT = urllib3.Timeout(connect=5, read=30)
TRY_AGAIN = (408, 425, 429)
MAX_REASON_LETTERS = 300


def _self_signed() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "endoscore")])
    # Fixed dates, because the box's clock may be wrong. The fingerprint is what is trusted.
    start, end = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (2020, 2100))
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), start, end
    )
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
