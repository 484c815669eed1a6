"""Who is at each screen. It is kept in memory alone, so a restart signs everyone out."""

import secrets
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field

from endoscore.edge.store.clinicians import Clinicians, Credentials
from endoscore.webui.access import Attempts

LIST_LASTS_S = 12 * 3600
SAME_LOOK_S = 60


@dataclass
class SignIn:
    """One clinician, at one screen."""

    name: str
    credentials: Credentials  # as they were then, so that a new PIN ends it
    since: float = field(default_factory=time.monotonic)
    active_at: float = field(default_factory=time.monotonic)
    _looked_at: dict[int, float] = field(default_factory=dict)

    def is_new_look(self, procedure: int) -> bool:
        """A page has many pictures, and the audit needs them only once a minute."""
        now = time.monotonic()
        is_new = now - self._looked_at.get(procedure, -SAME_LOOK_S) >= SAME_LOOK_S
        if is_new:
            self._looked_at[procedure] = now
        return is_new


class SignIns:
    """The open sign-ins, by the token in each screen's cookie."""

    def __init__(self, clinicians: Clinicians) -> None:
        self.clinicians = clinicians
        self._lock = threading.Lock()
        self._open: dict[str, SignIn] = {}
        self._attempts: dict[str | None, Attempts] = defaultdict(Attempts)

    def _start(self, name: str) -> str:
        token = secrets.token_hex()
        with self._lock:
            now = time.monotonic()
            self._open = {
                key: one for key, one in self._open.items() if now - one.since < LIST_LASTS_S
            }
            self._open[token] = SignIn(name, self.clinicians.enrolled[name])
        return token

    def with_pin(self, name: str, pin: str) -> str | None:
        if name not in self.clinicians.enrolled:
            return None
        attempts = self._attempts[name]
        if not (attempts.allow() and self.clinicians.has_pin(name, pin)):
            return None
        attempts.succeeded()
        return self._start(name)

    def with_badge(self, badge: str) -> str | None:
        attempts = self._attempts[None]
        if not (attempts.allow() and (name := self.clinicians.owner_of(badge))):
            return None
        attempts.succeeded()
        return self._start(name)

    def get(self, token: str, idle_s: float) -> SignIn | None:
        now = time.monotonic()
        found = self._open.get(token)
        if found is None or now - found.active_at > idle_s or now - found.since > LIST_LASTS_S:
            return None
        return found if self.clinicians.enrolled.get(found.name) == found.credentials else None

    def end(self, token: str) -> None:
        with self._lock:
            self._open.pop(token, None)
