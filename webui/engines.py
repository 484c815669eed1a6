"""Engines, on the engineer's screen: from a USB stick or the hub, and back again."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flask import Blueprint, abort, redirect, render_template
from flask.typing import ResponseReturnValue

from endoscore.edge.sharing.hub_client import waiting_releases
from endoscore.engines import package, trust
from endoscore.engines.bundle import digest
from endoscore.engines.signing import fingerprint, read_public
from endoscore.engines.slots import Slots
from endoscore.errors import EndoscoreError, ReviewError
from endoscore.webui.context import services, settings, store, typed
from endoscore.webui.engineer import require_pin
from endoscore.webui.sticks import sticks, the_stick

pages = Blueprint("engines", __name__, url_prefix="/engineer/engines")
pages.before_request(require_pin)

MAX_LOOKED_AT = 200  # files of a stick
LOG = "installer.log"


def _on_sticks() -> Iterator[Path]:
    usb = settings().web.usb
    for folder in (usb, *sticks()):
        with suppress(OSError):
            yield from sorted(path for path in folder.iterdir() if path.is_file())[:MAX_LOOKED_AT]


def _packages() -> Iterator[Path]:
    yield from waiting_releases(services().data)
    for path in _on_sticks():
        with suppress(OSError), path.open("rb") as file:
            if file.read(32).startswith(package.KIND.prefix) or path.suffix == package.SUFFIX:
                yield path


def _keys() -> dict[str, tuple[Path, bytes]]:
    found = {}
    for path in (path for path in _on_sticks() if path.suffix == ".pub"):
        with suppress(EndoscoreError, OSError):
            key = read_public(path)
            found[fingerprint(key)] = path, key
    return found


def _is_busy() -> bool:
    return (job := services().installer) is not None and job.poll() is None


def _run(*words: str) -> None:
    """In a process of its own: a build takes minutes, and its memory comes back when it ends."""
    if _is_busy():
        raise ReviewError("The last job is still running. Wait for it.")
    command = [sys.executable, "-m", "endoscore", *words, "--data", str(services().data)]
    with (services().data / LOG).open("w") as log:
        services().installer = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    store().audit("engineer", f"asked for: {' '.join(words[:2])}")


@pages.get("")
def show() -> ResponseReturnValue:
    slots = Slots(services().data)
    trusted = trust.trusted_keys(services().data)
    busy = _is_busy()
    job = services().installer
    log = services().data / LOG
    return render_template(
        "engines.html",
        slots=slots,
        packages=list(_packages()),
        fetched=waiting_releases(services().data),
        trusted=sorted(map(fingerprint, trusted)),
        offered={name: path for name, (path, key) in _keys().items() if key not in trusted},
        busy=busy,
        failed=bool(job and job.returncode),
        told=log.read_text(errors="replace").strip().rpartition("\n")[2] if job else "",
        hub=settings().hub,
        hub_trouble=services().jobs.hub.trouble,
    )


@pages.post("/<any(trust, install, rollback, fetch, contribute):action>")
def act(action: str) -> ResponseReturnValue:
    if action == "trust":
        trust.trust(services().data, _keys().get(typed("key"), (None, b""))[1] or abort(404))
        store().audit("engineer", f"trusted the key {typed('key')}")
    elif action == "install":
        path = next(
            (package for package in _packages() if path_token(package) == typed("file")), None
        ) or abort(404)
        _run("engine", "install", str(path.absolute()))
    elif action == "rollback":
        _run("engine", "rollback", f"--program={typed('program')}", f"--to={typed('to')}")
    elif action == "fetch":
        _run("engine", "fetch")
    else:
        _run("share", "export", "--out", str(the_stick() / f"contribution-{secrets.token_hex(4)}"))
    return redirect("/engineer/engines", 303)


@pages.app_template_global()
def path_token(path: Path) -> str:
    """A form names a file that was listed, and never a path."""
    return digest(os.fsencode(path))[:16]
