"""Sign a case, or an amendment to it."""

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue

from endoscore.edge.review.case import Case
from endoscore.edge.review.record import MOVED, REASONS
from endoscore.edge.store.history import RETRACTED
from endoscore.errors import ReviewError
from endoscore.webui.context import (
    case,
    clinician,
    is_blinded,
    services,
    settings,
    typed,
    whole_number,
)
from endoscore.webui.review import timeline_of

pages = Blueprint("signing", __name__, url_prefix="/cases/<int:procedure>")


def _sign(opened: Case) -> None:
    reason = typed("reason")
    if opened.program.scale and "grade" not in request.form and reason != RETRACTED:
        raise ReviewError("Choose a grade first.")
    if any(opened.procedure.patient.who) and "confirmed" not in request.form:
        raise ReviewError("Confirm the patient's name and birth date first.")
    grade = whole_number("grade")
    destinations = settings().destinations
    opened.sign(grade, typed("version"), reason, destinations, timeline_of(opened), typed("date"))
    services().jobs.send_now()


def _is_second_tap(opened: Case) -> bool:
    """Signing another grade adds an edit, so the version alone cannot tell."""
    if opened.procedure.review != "signed":
        return False
    last = opened.signatures()[-1]
    is_same_grade = last.grade == whole_number("grade") or last.reason == RETRACTED
    return (last.clinician, last.reason) == (clinician(), typed("reason")) and is_same_grade


def _reasons(opened: Case) -> list[str]:
    if opened.procedure.review != "amending":
        return []
    return [reason for reason in REASONS if (reason == MOVED) == opened.is_moved]


@pages.route("/sign", methods=["GET", "POST"])
def sign(procedure: int) -> ResponseReturnValue:
    opened = case(procedure)
    back = redirect(f"/cases/{procedure}", 303)
    if is_blinded(opened) or opened.procedure.state == "recording":
        return back
    if request.method == "POST":
        if not _is_second_tap(opened):
            _sign(opened)
        return back
    if opened.procedure.review not in ("open", "amending"):
        return back
    return render_template(
        "sign.html",
        case=opened,
        procedure=opened.procedure,
        program=opened.program,
        assessment=opened.assess(timeline_of(opened)),
        reasons=_reasons(opened),
        sends=bool(settings().destinations),
    )
