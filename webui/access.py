"""The box's secrets: the engineer's PIN, paired tablets and its certificate. None has a default."""

import hmac
import json
import secrets
import threading
import time
from pathlib import Path
from typing import Any

from werkzeug.security import check_password_hash, generate_password_hash

from endoscore.disk import write_whole
from endoscore.edge.network import named_certificate
from endoscore.edge.store.clinicians import check_pin
from endoscore.engines.bundle import digest

CODE_LASTS_S = 600
TRIES, LOCKED_S = 5, 60


class Attempts:
    """Stops guessing: after a few failures there is one try a minute, whoever asks."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failures = 0
        self._last_at = 0.0

    def allow(self) -> bool:
        with self._lock:
            if self._failures >= TRIES and time.monotonic() - self._last_at < LOCKED_S:
                return False
            self._failures = self._failures + 1
            self._last_at = time.monotonic()
            return True

    def succeeded(self) -> None:
        self._failures = 0


class Access:
    """The engineer's PIN and the paired tablets, as they are kept on disk."""

    def __init__(self, data: Path) -> None:
        self._folder = data / "access"
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        self.certificate = self._folder / "tls.pem"
        self._pairing = threading.Lock()

    def _get(self, name: str) -> Any:
        path = self._folder / name
        return json.loads(path.read_bytes()) if path.exists() else None

    def _put(self, name: str, value: object) -> None:
        write_whole(self._folder / name, json.dumps(value).encode())

    def session_key(self) -> str:
        if not self._get("session"):
            self._put("session", secrets.token_hex())
        return self._get("session")

    @property
    def has_pin(self) -> bool:
        return bool(self._get("pin"))

    @property
    def pin_stamp(self) -> str:
        """Changes with the PIN, which signs out whoever used the old one."""
        return digest(f"{self._get('pin')} {self.session_key()}".encode())[:16]

    def set_pin(self, pin: str) -> None:
        check_pin(pin)
        self._put("pin", generate_password_hash(pin))

    def is_pin(self, pin: str) -> bool:
        return self.has_pin and check_password_hash(self._get("pin"), pin)

    def _is_pairing(self) -> bool:
        code = self._get("code")
        return bool(code) and 0 <= time.time() - code["made"] < CODE_LASTS_S

    @property
    def admits_tablets(self) -> bool:
        return self.certificate.exists() and bool(self._get("tablets") or self._is_pairing())

    def start_pairing(self) -> tuple[str, str]:
        """Return a code that pairs one tablet, and the fingerprint that its browser will show."""
        fingerprint = named_certificate(self.certificate)
        code = f"{secrets.randbelow(10**8):08}"
        self._put("code", {"digest": digest(code.encode()), "made": time.time()})
        return code, fingerprint

    def pair(self, code: str) -> str | None:
        """Trade the code, once, for a tablet's token."""
        with self._pairing:
            given = digest(code.replace(" ", "").encode())
            if not (self._is_pairing() and hmac.compare_digest(given, self._get("code")["digest"])):
                return None
            token = secrets.token_hex()
            self._put("tablets", [*(self._get("tablets") or ()), digest(token.encode())])
            self._put("code", None)
            return token

    def is_paired(self, token: str) -> bool:
        return digest(token.encode()) in (self._get("tablets") or ())

    def forget_tablets(self) -> None:
        self._put("tablets", None)
        self._put("code", None)
        self.certificate.unlink(missing_ok=True)  # the next names the box's address as it is then
