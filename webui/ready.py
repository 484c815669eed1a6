"""The ready and recording screen, and who is present."""

import time
from dataclasses import astuple, replace
from typing import Any

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue

from endoscore.edge.clock import typed_date
from endoscore.edge.live.control import request as ask_box
from endoscore.edge.live.locks import close_abandoned
from endoscore.edge.live.video.badge import Badge
from endoscore.edge.programs.findings import Edit
from endoscore.edge.programs.registry import program_class
from endoscore.edge.records.dimse import WorklistItem
from endoscore.edge.store import outbox
from endoscore.edge.store.history import count_unsigned, ids_after, newest_id
from endoscore.edge.store.patients import Patient
from endoscore.edge.store.retention import LOW_GB, free_gb
from endoscore.engines.slots import Slots
from endoscore.errors import ReviewError
from endoscore.webui.context import (
    actor,
    box_state,
    case,
    clinician,
    number,
    services,
    settings,
    stay_signed_in,
    store,
    typed,
)

pages = Blueprint("ready", __name__)


def _recording() -> int | None:
    close_abandoned(store())
    return max(store().unfinished(), default=None)


def _live_status() -> dict[str, Any]:
    now = time.monotonic()
    state = box_state()
    status, signal = state or (None, None)
    look = Badge(now).look(status, not signal.problem, now) if status and signal else None
    free = free_gb(services().data)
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
    return store().waiting_patient()


@pages.app_template_global()
def worklist_token(worklist_item: WorklistItem) -> str:
    """A form names the patient and not a place in the list, which may change under a finger."""
    return store().pseudonym("booking", repr(astuple(worklist_item.patient)))


def _worklist() -> dict[str, Any]:
    jobs = services().jobs
    return {
        "worklist_items": jobs.worklist_items if clinician() else [],
        "worklist_trouble": jobs.worklist.trouble,
        "newest": newest_id(store()),
    }


def _still_programs() -> dict[str, str]:
    """Return the title of each program that is installed and takes pictures by hand."""
    kinds = {
        engine.program: program_class(engine.program) for engine in Slots(services().data).of()
    }
    return {name: kind.title for name, kind in kinds.items() if not kind.MANIFEST.LIVE}


@pages.get("/")
def home() -> ResponseReturnValue:
    recording = _recording()
    marks = case(recording).findings().segments if recording else []
    return render_template(
        "ready.html",
        **_live_status(),
        recording=recording,
        patient=_patient_of(recording),
        segment=marks[-1][1] if marks else None,
        unsigned=count_unsigned(store()),
        unsent=outbox.count_unsent(store()),
        segments=store().get(recording).program.segments if recording else (),
        still_programs=_still_programs(),
        has_worklist=settings().worklist.host,
        **_worklist(),
    )


@pages.get("/now")
def now() -> ResponseReturnValue:
    """What every page asks a few times a second, so that it can follow the button."""
    live_status = (
        render_template("live_status.html", **_live_status())
        if "live_status" in request.args
        else None
    )
    recording = _recording()
    if recording and live_status:  # the clinician has both hands on the scope
        stay_signed_in()
    return {"recording": recording, "live_status": live_status, "locked": not clinician()}


@pages.post("/<any(start, stop):action>")
def press(action: str) -> ResponseReturnValue:
    recording = _recording()
    ask_box(services().data, action)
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


def _patient_in_form(known: Patient) -> Patient:
    if "booking" in request.form:
        chosen = (
            item
            for item in services().jobs.worklist_items
            if worklist_token(item) == typed("booking")
        )
        if worklist_item := next(chosen, None):
            return worklist_item.patient
        raise ReviewError("The worklist has changed. Choose the patient again.")
    entered = Patient(
        typed("number").upper(), typed("name"), typed("born") and typed_date(typed("born"))
    )
    if not known.study or known.number.upper() != entered.number:
        return entered
    # The same number with a corrected name or birth date is still the worklist's order.
    as_ordered = known.dicom_name if entered.name == known.name else ""
    return replace(known, name=entered.name, born=entered.born, dicom_name=as_ordered)


@pages.route("/patient", methods=["GET", "POST"])
def patient() -> ResponseReturnValue:
    procedure = request.args.get("case", type=int)
    if request.method == "GET":
        if procedure:
            store().audit(actor(), "viewed the patient", procedure)
        shown = _patient_of(procedure)
        return render_template("patient.html", patient=shown, procedure=procedure, **_worklist())
    entered = _patient_in_form(_patient_of(procedure))
    recording = _recording()
    since = ids_after(store(), number("newest"))
    if procedure is None and since:  # the button was pressed while the form was open
        procedure = since[0]
        if len(since) > 1 or _patient_of(procedure) not in (Patient(), entered):
            raise ReviewError("Another case has started since. Find the right one in History.")
    if procedure:
        case(procedure).set_patient(entered)
    else:
        store().expect_patient(entered)
    return redirect(f"/cases/{procedure}" if procedure and procedure != recording else "/", 303)
