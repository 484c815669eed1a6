"""The ready and recording screen, and who is present."""

import time
from typing import Any

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue

from endoscore.edge.live.control import request as ask_box
from endoscore.edge.live.video.badge import Badge
from endoscore.edge.programs.findings import Edit
from endoscore.edge.programs.registry import program_class
from endoscore.edge.store import outbox
from endoscore.edge.store.history import count_unsigned, newest_id
from endoscore.edge.store.retention import LOW_GB, free_gb
from endoscore.engines.slots import Slots
from endoscore.errors import ReviewError
from endoscore.webui.context import (
    box_state,
    case,
    clinician,
    services,
    settings,
    stay_signed_in,
    store,
    typed,
)
from endoscore.webui.patients import being_recorded, patient_of, worklist

pages = Blueprint("ready", __name__)


def _live_status() -> dict[str, Any]:
    now = time.monotonic()
    state = box_state()
    status, signal = state or (None, None)
    look = Badge(now).look(status, not signal.problem, now) if status and signal else None
    free = free_gb(services().data)
    seconds = now - status.origin if status and status.procedure else None
    return {"status": status, "signal": signal, "look": look, "seconds": seconds} | {
        "program_title": program_class(settings().engine.program).title,
        "free_gb": free,
        "disk_low": free < LOW_GB,
        "scoring": bool(
            status and status.state in ("idle", "recording") and not status.is_stale(now)
        ),
    }


def _still_programs() -> dict[str, str]:
    """Return the title of each program that is installed and takes pictures by hand."""
    kinds = {
        engine.program: program_class(engine.program) for engine in Slots(services().data).of()
    }
    return {name: kind.title for name, kind in kinds.items() if not kind.MANIFEST.LIVE}


def _showing(recording: int | None) -> str:
    """Changes with the patient that the case has, or would get, so that the page is drawn anew."""
    return store().pseudonym("showing", repr((recording, patient_of(recording))))


@pages.get("/")
def home() -> ResponseReturnValue:
    recording = being_recorded()
    marks = case(recording).findings().segments if recording else []
    return render_template(
        "ready.html",
        **_live_status(),
        recording=recording,
        patient=patient_of(recording),
        showing=_showing(recording),
        segment=marks[-1][1] if marks else None,
        unsigned=count_unsigned(store()),
        unsent=outbox.count_unsent(store()),
        segments=store().get(recording).program.segments if recording else (),
        still_programs=_still_programs(),
        has_worklist=settings().worklist.host,
        **worklist(),
    )


@pages.get("/now")
def now() -> ResponseReturnValue:
    """What every page asks a few times a second, so that it can follow the button."""
    live_status = (
        render_template("live_status.html", **_live_status())
        if "live_status" in request.args
        else None
    )
    recording = being_recorded()
    if recording and live_status:  # the clinician has both hands on the scope
        stay_signed_in()
    return {
        "recording": recording,
        "live_status": live_status,
        "showing": _showing(recording) if live_status else None,
        "locked": not clinician(),
    }


@pages.post("/<any(start, stop):action>")
def press(action: str) -> ResponseReturnValue:
    recording = being_recorded()
    if (action == "stop") == bool(recording):  # or else it is a second tap, and is done already
        ask_box(services().data, action)
    stopped = recording or newest_id(store())
    return redirect(f"/cases/{stopped}" if action == "stop" and stopped else "/", 303)


@pages.post("/segment")
def mark_segment() -> ResponseReturnValue:
    state = box_state()
    if state is None or state[0].procedure is None:
        raise ReviewError("The box is not recording.")
    marked = case(state[0].procedure)
    if "undo" in request.form:
        marked.undo()
    else:
        marked.edit(Edit("segment", typed("segment"), round(time.monotonic() - state[0].origin, 2)))
    return redirect("/", 303)
