"""The ready and recording screen, and who is present."""

import re
import time
from datetime import date
from typing import Any

from flask import Blueprint, redirect, render_template, request, session
from flask.typing import ResponseReturnValue

from edge.live.control import request as ask_box
from edge.live.locks import close_abandoned
from edge.store.cases import expect_patient
from edge.store.findings import Edit
from edge.store.history import count_unsigned
from edge.store.procedures import Patient
from edge.store.upkeep import LOW_GB, free_gb
from edge.video.badge import Badge
from engines.errors import ReviewError
from webui.context import actor, box_state, case, number, site, store, typed

pages = Blueprint("ready", __name__)


def _recording() -> int | None:
    close_abandoned(store())
    return max(store().unfinished(), default=None)


def _glance() -> dict[str, Any]:
    now, state = time.monotonic(), box_state()
    status, signal = state or (None, None)
    look = Badge(now).look(status, not signal.problem, now) if status and signal else None
    free = free_gb(site().data)
    seconds = now - status.origin if status and status.procedure else None
    return {"status": status, "signal": signal, "look": look, "seconds": seconds} | {
        "free_gb": free,
        "disk_low": free < LOW_GB,
        "scoring": bool(
            status and status.state in ("idle", "recording") and not status.is_stale(now)
        ),
    }


def _patient_of(procedure: int | None) -> Patient:
    if procedure:
        return store().get(procedure).patient
    return Patient(*(store().waiting_patient() or ())[:3])


@pages.get("/")
def home() -> ResponseReturnValue:
    recording = _recording()
    marks = case(recording).findings().segments if recording else []
    return render_template(
        "ready.html",
        **_glance(),
        recording=recording,
        patient=_patient_of(recording),
        segment=marks[-1][1] if marks else None,
        unsigned=count_unsigned(store()),
    )


@pages.get("/now")
def now() -> ResponseReturnValue:
    """What every page asks a few times a second, so that it can follow the button."""
    glance = render_template("glance.html", **_glance()) if "glance" in request.args else None
    return {"recording": _recording(), "glance": glance}


@pages.post("/<any(start, stop):action>")
def press(action: str) -> ResponseReturnValue:
    recording = _recording()
    ask_box(site().data, action)
    return redirect(f"/cases/{recording}" if recording else "/", 303)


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


def _birth_date(text: str) -> str:
    """Only with the year first, because 01-02-1960 is two different days."""
    parts = re.fullmatch(r"(\d{4})(\d\d)(\d\d)|(\d{4})\D(\d\d?)\D(\d\d?)", text)
    try:
        born = date(*(int(part) for part in (parts.groups() if parts else "000") if part))
        if born.year > 1880:
            return born.isoformat()
    except ValueError:
        pass
    raise ReviewError(f"{text} is not a date with the year first, such as 1960-02-01.")


@pages.route("/patient", methods=["GET", "POST"])
def patient() -> ResponseReturnValue:
    procedure = request.args.get("case", type=int)
    if request.method == "GET":
        if procedure:
            store().audit(actor(), "viewed the patient", procedure)
        newest = store().rows("SELECT coalesce(max(id), 0) FROM procedures")[0][0]
        shown = _patient_of(procedure)
        return render_template("patient.html", patient=shown, procedure=procedure, newest=newest)
    entered = Patient(
        typed("number").upper(), typed("name"), typed("born") and _birth_date(typed("born"))
    )
    recording = _recording()
    since = store().rows("SELECT id FROM procedures WHERE id > ?", number("newest"))
    if procedure is None and since:  # the button was pressed while the form was open
        procedure = since[0]["id"]
        if len(since) > 1 or _patient_of(procedure) not in (Patient(), entered):
            raise ReviewError("Another case has started since. Find the right one in History.")
    if procedure:
        case(procedure).set_patient(entered)
    else:
        expect_patient(store(), entered)
    return redirect(f"/cases/{procedure}" if procedure and procedure != recording else "/", 303)


@pages.route("/clinician", methods=["GET", "POST"])
def identify() -> ResponseReturnValue:
    signing = request.args.get("sign", type=int)
    if request.method == "GET":
        query = "SELECT clinician FROM signatures GROUP BY clinician ORDER BY max(id) DESC LIMIT 6"
        return render_template("clinician.html", recent=[row[0] for row in store().rows(query)])
    session["clinician"], session.permanent = (typed("name"), time.time()), True
    return redirect(f"/cases/{signing}/sign" if signing else "/", 303)
