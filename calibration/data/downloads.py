"""Fetch a large archive over a connection that may break."""

import hashlib
import http.client
import ssl
import urllib.error
import urllib.request
from collections.abc import Callable
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path

from endoscore.errors import InputError

ATTEMPTS = 5  # in a row that bring nothing
TIMEOUT_S = 60
MAX_BYTES = 20 * 10**9
NO_ISSUER = (20, 21)  # OpenSSL's codes for a chain that leads to no known authority


def _continue(url: str, partial: Path, on_progress: Callable[[float], None]) -> None:
    have = partial.stat().st_size
    headers = {"User-Agent": f"endoscore/{version('endoscore')}"}
    if have:
        headers["Range"] = f"bytes={have}-"
    request = urllib.request.Request(url, headers=headers)
    context = ssl.create_default_context()
    with urllib.request.urlopen(request, timeout=TIMEOUT_S, context=context) as response:
        resumed = response.status == HTTPStatus.PARTIAL_CONTENT
        total = have * resumed + (response.length or 0)
        with partial.open("ab" if resumed else "wb") as file:
            while block := response.read1(1 << 20):
                file.write(block)
                if max(total, file.tell()) > MAX_BYTES:
                    raise InputError(f"{url}: over the limit of {MAX_BYTES // 10**9} GB.")
                on_progress(file.tell() / total if total else 0)
            if file.tell() < total:
                raise ConnectionError("the connection broke")


def _why_unverified(error: ssl.SSLCertVerificationError, path: Path) -> str:
    if error.verify_code not in NO_ISSUER:
        return (
            f"its certificate is refused ({error.verify_message.rstrip('.')}). "
            "Check this computer's clock and proxy, or give --mirror."
        )
    return (
        "its certificate chain is incomplete, or from an unknown authority. Download it with a "
        f"browser, which can complete a chain, and save it as {path}. Or set SSL_CERT_FILE to a "
        "PEM file with the missing certificate and its root."
    )


def download(url: str, path: Path, on_progress: Callable[[float], None]) -> None:
    """Download to `path`, going on from wherever an earlier attempt or run stopped."""
    partial = path.with_name(path.name + ".part")
    partial.touch()
    failures = most = 0
    while True:
        try:
            _continue(url, partial, on_progress)
            break
        except (OSError, http.client.HTTPException, ValueError) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else None
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise InputError(f"{url}: {_why_unverified(cause, path)}") from error
            status = error.code if isinstance(error, urllib.error.HTTPError) else None
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                break  # it was whole already
            size = partial.stat().st_size
            failures = 0 if size > most else failures + 1
            most = max(most, size)
            if failures >= ATTEMPTS or status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                raise InputError(
                    f"{url}: {error}. Run this again to resume, or download it by hand as {path}."
                ) from error
    partial.replace(path)


def check_sha256(path: Path, expected: str) -> None:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    if digest.hexdigest() != expected:
        raise InputError(
            f"{path}: its SHA-256 is {digest.hexdigest()}, not {expected}. Remove it, and run this "
            f"again. If you trust it as a new edition, unpack it into {path.with_suffix('')}."
        )
