"""Enter the next patient, or a case's own. Whatever is in doubt is asked first."""

import time
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, Any

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue

from endoscore.edge.clock import typed_date
from endoscore.edge.live.control import request as ask_box
from endoscore.edge.live.locks import close_abandoned
from endoscore.edge.review.identity import doubts_about
from endoscore.edge.store.history import ids_after, newest_id
from endoscore.edge.store.patients import Patient
from endoscore.errors import ReviewError
from endoscore.webui.context import (
    actor,
    box_state,
    case,
    clinician,
    number,
    services,
    store,
    typed,
)

if TYPE_CHECKING:
    from endoscore.edge.records.dimse import WorklistItem

pages = Blueprint("patients", __name__)


def being_recorded() -> int | None:
    close_abandoned(store())
    return max(store().unfinished(), default=None)


def patient_of(procedure: int | None) -> Patient:
    return store().get(procedure).patient if procedure else store().waiting_patient()


@pages.app_template_global()
def worklist_token(worklist_item: "WorklistItem") -> str:
    """A form names the patient and not a place in the list, which may change under a finger."""
    return store().pseudonym("booking", repr(astuple(worklist_item.patient)))


def worklist() -> dict[str, Any]:
    jobs = services().jobs
    return {
        "worklist_items": jobs.worklist_items if clinician() else [],
        "worklist_trouble": jobs.worklist.trouble,
        "newest": newest_id(store()),
    }


def _patient_in_form(known: Patient) -> Patient:
    if "booking" in request.form:
        for item in services().jobs.worklist_items:
            if worklist_token(item) == typed("booking"):
                return item.patient
        raise ReviewError("The worklist has changed. Choose the patient again.")
    born = typed("born") and typed_date(typed("born"), "The birth date")
    entered = Patient(typed("number").upper(), typed("name"), born)
    if not known.study or known.number.upper() != entered.number:
        return entered
    # The same number with a corrected name or birth date is still the worklist's order.
    as_ordered = known.dicom_name if entered.name == known.name else ""
    return replace(known, name=entered.name, born=entered.born, dicom_name=as_ordered)


def _case_meant(procedure: int | None, entered: Patient) -> int | None:
    """The button may have been pressed while the form for the next patient was open."""
    since = [] if procedure else ids_after(store(), number("newest"))
    if len(since) > 1 or any(patient_of(one) not in (Patient(), entered) for one in since):
        raise ReviewError("Another case has started since. Find the right one in History.")
    return procedure or next(iter(since), None)


def _may_be_the_next(procedure: int | None, entered: Patient) -> bool:
    """Tell whether the stop may have been forgotten, so that this is not the case's own patient."""
    if procedure is None or procedure != being_recorded():
        return False
    if not patient_of(procedure).is_same_person(entered):
        return True
    state = box_state()
    is_outside = not (state and state[0].in_body and not state[0].is_stale(time.monotonic()))
    is_unnamed = patient_of(procedure) == Patient()
    return is_unnamed and is_outside and bool(store().timeline(procedure)["in_body"].any())


def _enter(procedure: int | None) -> ResponseReturnValue:
    entered = _patient_in_form(patient_of(procedure))
    procedure = _case_meant(procedure, entered)
    doubts = doubts_about(entered, store(), procedure)
    may_be_next = _may_be_the_next(procedure, entered)
    if (doubts or may_be_next) and not typed("answer"):
        asked = {"doubts": doubts, "may_be_next": may_be_next, "current": patient_of(procedure)}
        return render_template("doubts.html", entered=entered, **asked)
    if typed("answer") == "next":
        if procedure == being_recorded():
            ask_box(services().data, "stop")
        procedure = None
    if procedure is None:
        store().expect_patient(entered)
        return redirect("/", 303)
    case(procedure).set_patient(entered)
    return redirect("/" if procedure == being_recorded() else f"/cases/{procedure}", 303)


@pages.route("/patient", methods=["GET", "POST"])
def patient() -> ResponseReturnValue:
    procedure = request.args.get("case", type=int)
    shown = patient_of(procedure)
    problem = ""
    if request.method == "POST":
        shown = Patient(*map(typed, ("number", "name", "born")))
        try:
            if typed("answer") != "change":
                return _enter(procedure)
        except ReviewError as error:
            problem = str(error)
    elif procedure:
        store().audit(actor(), "viewed the patient", procedure)
    form = {"patient": shown, "procedure": procedure, "problem": problem, **worklist()}
    return render_template("patient.html", **form), 409 if problem else 200
