"""The clinicians whom the engineer has enrolled. Their PINs and badges are kept only as hashes."""

import hashlib
import json
import secrets
from pathlib import Path
from typing import NamedTuple

from endoscore.disk import locked, write_whole
from endoscore.errors import SettingsError

PIN_DIGITS = (6, 12)
MIN_BADGE, MAX_NAME = 6, 64
DEMO_SIGNER = "Demo"


class Credentials(NamedTuple):
    """The hashes of what one clinician signs in with. Either may be empty."""

    pin: str = ""
    badge: str = ""


def check_pin(pin: str) -> None:
    if not (pin.isascii() and pin.isdigit() and PIN_DIGITS[0] <= len(pin) <= PIN_DIGITS[1]):
        raise SettingsError("A PIN has {} to {} digits. Choose another.".format(*PIN_DIGITS))


class Clinicians:
    """One box's list, as it is on disk now."""

    def __init__(self, data: Path) -> None:
        self._path = data / "access/clinicians"
        self._lock = data / "clinicians.lock"
        self._demo = data / "access/demo"

    def _read(self) -> tuple[str, dict[str, Credentials]]:
        if not self._path.exists():
            return secrets.token_hex(), {}
        kept = json.loads(self._path.read_bytes())
        return kept["salt"], {name: Credentials(*its) for name, its in kept["enrolled"].items()}

    def _write(self, salt: str, enrolled: dict[str, Credentials]) -> None:
        content = json.dumps({"format": 1, "salt": salt, "enrolled": enrolled})
        self._path.parent.mkdir(0o700, exist_ok=True)
        write_whole(self._path, content.encode(), private=True)

    @property
    def enrolled(self) -> dict[str, Credentials]:
        return dict(sorted(self._read()[1].items()))

    def enrol(self, name: str, pin: str = "", badge: str = "") -> str:
        """Add a clinician, or give one a new PIN or badge. Return the name as it is kept."""
        name = " ".join(name.split())
        if not 0 < len(name) <= MAX_NAME or not name.isprintable():
            raise SettingsError(f"A name has 1 to {MAX_NAME} letters. Give it as it should sign.")
        if pin or not badge:
            check_pin(pin)
        if 0 < len(badge) < MIN_BADGE:
            raise SettingsError(f"A badge types {MIN_BADGE} characters or more. Hold it up again.")
        with locked(self._lock):
            salt, enrolled = self._read()
            name = next((known for known in enrolled if known.casefold() == name.casefold()), name)
            if badge and (owner := self.owner_of(badge)) not in (None, name):
                raise SettingsError(f"That badge belongs to {owner}. Use another.")
            before = enrolled.get(name, Credentials())
            enrolled[name] = Credentials(
                _hashed(pin, salt + name) if pin else before.pin,
                _hashed(badge, salt) if badge else before.badge,
            )
            self._write(salt, enrolled)
        self.end_demo()
        return name

    def remove(self, name: str) -> None:
        with locked(self._lock):
            salt, enrolled = self._read()
            if enrolled.pop(name, None) is None:
                raise SettingsError(f"Nobody is enrolled as {name}. Check the spelling.")
            self._write(salt, enrolled)

    def has_pin(self, name: str, pin: str) -> bool:
        salt, enrolled = self._read()
        kept = enrolled.get(name, Credentials()).pin
        return secrets.compare_digest(kept, _hashed(pin, salt + name))

    def owner_of(self, badge: str) -> str | None:
        salt, enrolled = self._read()
        hashed = _hashed(badge, salt)
        return next((name for name, its in enrolled.items() if its.badge == hashed), None)

    @property
    def is_demo(self) -> bool:
        """A demo needs no sign-in. A folder stops being one as soon as it is put to real use."""
        return self._demo.exists()

    def start_demo(self) -> None:
        self._demo.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._demo.touch(0o600)

    def end_demo(self) -> None:
        self._demo.unlink(missing_ok=True)


def _hashed(secret: str, salt: str) -> str:
    return hashlib.scrypt(secret.encode(), salt=salt.encode(), n=2**14, r=8, p=1).hex()
