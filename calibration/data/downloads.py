"""Fetch a large archive over a connection that may break."""

import http.client
import urllib.error
import urllib.request
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

from endoscore.errors import InputError

ATTEMPTS = 5  # in a row that bring nothing
TIMEOUT_S = 60
MAX_BYTES = 20 * 10**9


def _continue(url: str, partial: Path, on_progress: Callable[[float], None]) -> None:
    have = partial.stat().st_size
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    with urllib.request.urlopen(request, timeout=TIMEOUT_S) as response:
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
