"""What every page can reach."""

import re
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from flask import current_app, g, request, session

from endoscore.edge.appliance.background_jobs import BackgroundJobs
from endoscore.edge.live import locks
from endoscore.edge.live.shared import Shared
from endoscore.edge.live.status import Signal, Status
from endoscore.edge.review.case import Case
from endoscore.edge.settings import Clinic, Settings, read_settings
from endoscore.edge.store.clinicians import DEMO_SIGNER
from endoscore.edge.store.procedures import Store
from endoscore.engines.bundle import digest
from endoscore.errors import ReviewError, SettingsError
from endoscore.webui.access import Access, Attempts
from endoscore.webui.sign_in import SignIn, SignIns

TABLET_COOKIE = "__Host-tablet"
MAX_TEXT = 120


@dataclass
class Services:
    """What the pages of one box share."""

    data: Path
    access: Access
    jobs: BackgroundJobs
    sign_ins: SignIns
    installer: subprocess.Popen[bytes] | None = None
    pin_attempts: Attempts = field(default_factory=Attempts)
    code_attempts: Attempts = field(default_factory=Attempts)


def services() -> Services:
    return current_app.extensions["endoscore"]


def device() -> str:
    """A tablet is known by the start of its token's hash."""
    if request.is_secure:
        return f"tablet {digest(request.cookies.get(TABLET_COOKIE, '').encode())[:6]}"
    return "touchscreen"


def store() -> Store:
    if "store" not in g:
        g.store = Store(services().data, device())
    return g.store


def settings() -> Settings:
    if "settings" not in g:
        g.settings = read_settings(services().data)
    return g.settings


def shared() -> Shared | None:
    return Shared.open(services().data) if locks.is_running(services().data) else None


def box_state() -> tuple[Status, Signal] | None:
    """Return what the running box says, if there is one."""
    memory = shared()
    return (memory.status, memory.signal) if memory else None


def is_recent(since: float, seconds: float) -> bool:
    return 0 <= time.time() - since < seconds


def signed_in() -> SignIn | None:
    if "sign_in" not in g:
        idle_s = _clinic().lock_after_s
        g.sign_in = services().sign_ins.get(session.get("sign_in", ""), idle_s)
    return g.sign_in


def clinician() -> str:
    """Return who may see names and sign at this screen, or nothing while it is locked."""
    if services().sign_ins.clinicians.is_demo:
        return DEMO_SIGNER
    return found.name if (found := signed_in()) else ""


def stay_signed_in() -> None:
    if found := signed_in():
        found.active_at = time.monotonic()


def actor() -> str:
    return clinician() or "not signed in"


def case(procedure: int) -> Case:
    return Case(store(), procedure, actor())


def is_blinded(opened: Case) -> bool:
    waiting = opened.procedure.review in ("open", "discarded") and settings().clinic.blinded
    return bool(waiting and opened.program.scale) and "own" not in opened.findings().entered


def typed(name: str) -> str:
    """Return a field of the form, on one line."""
    text = " ".join(request.values.get(name, "").split())
    if len(text) > MAX_TEXT:
        raise ReviewError(f"The {name} is longer than {MAX_TEXT} letters. Shorten it.")
    return text


def number(name: str, title: str = "That") -> float | None:
    """Return a number of the form, or None for an empty field."""
    try:
        return float(typed(name).replace(",", ".")) if typed(name) else None
    except ValueError:
        raise ReviewError(f"{title} must be a number, and {typed(name)} is not one.") from None


def whole_number(name: str, title: str = "That", highest: int = MAX_TEXT) -> int | None:
    value = number(name, title)
    if value is not None and not (value.is_integer() and 0 <= value <= highest):
        raise ReviewError(f"{title} must be a whole number from 0 to {highest}.")
    return None if value is None else int(value)


def _clinic() -> Clinic:
    """Every page needs these, even the one that says what is wrong with the settings."""
    try:
        return settings().clinic
    except SettingsError:
        return Clinic()


def keyboard() -> str:
    return _clinic().keyboard


def is_kiosk() -> bool:
    """A kiosk has nowhere to put a download."""
    return not request.is_secure and settings().kiosk.card is not None


def for_touch(message: object) -> str:
    """Leave out the paths and the advice that are meant for someone at a shell."""
    sentences = re.split(r"(?<=\.) ", re.sub(r"^\S*/\S*: ", "", str(message)))
    kept = [sentence for sentence in sentences if not re.search(r"`| --|command line", sentence)]
    text = " ".join(kept if len(kept) == len(sentences) else [*kept, "Call the engineer."])
    return text[:1].upper() + text[1:]
