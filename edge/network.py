"""TLS certificates and HTTP requests, for tablets, the hub and FHIR servers."""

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


def post(
    peer: str, url: str, body: bytes, headers: dict[str, str], max_bytes: int, **tls: Any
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
    if answer.status >= 500 or answer.status in TRY_AGAIN:
        raise UnreachableError(f"{peer} is busy or broken (HTTP {answer.status}).")
    if answer.status >= 300:
        is_text = answer.headers.get("Content-Type", "").startswith("text/plain")
        cause = content[:300].decode(errors="replace") if is_text else answer.reason
        raise RefusedError(f"{peer} refused it (HTTP {answer.status}): {cause}")
    return content
