"""Hold pictures that may yet become evidence. An hour has thousands, so they wait on disk."""

import io
from tempfile import TemporaryFile

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from PIL import Image

from endoscore.edge.scoring.locator import LocatedFrame
from endoscore.edge.scoring.redact import jpeg_of, jpeg_without_text
from endoscore.parallel import in_order


class Spool:
    """Only the few that are chosen are searched for text, so all wait under a key in memory."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115  (see `close`)
        self._cipher = AESGCM(AESGCM.generate_key(128))
        self._places: dict[float, tuple[int, int]] = {}

    def close(self) -> None:
        self._file.close()

    def add(self, time: float, located: LocatedFrame) -> None:
        start = self._file.seek(0, io.SEEK_END)
        sealed = self._cipher.encrypt(_nonce(start), jpeg_of(located.mucosa()), None)
        self._places[time] = start, self._file.write(sealed)

    def jpegs(self, times: list[float]) -> dict[float, bytes]:
        """Return these pictures, fit to store."""
        redacted = [jpeg for _, jpeg in in_order(_redacted, map(self._read, times))]
        return dict(zip(times, redacted, strict=True))

    def _read(self, time: float) -> bytes:
        start, length = self._places[time]
        self._file.seek(start)
        return self._cipher.decrypt(_nonce(start), self._file.read(length), None)


def _nonce(start: int) -> bytes:
    return start.to_bytes(12, "big")


def _redacted(jpeg: bytes) -> bytes:
    return jpeg_without_text(np.asarray(Image.open(io.BytesIO(jpeg))))
