"""Review, correct and sign one case."""

from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, send_from_directory
from flask.typing import ResponseReturnValue

from endoscore.edge.live.locks import close_abandoned
from endoscore.edge.programs.findings import Edit
from endoscore.edge.programs.interface import VideoProgram
from endoscore.edge.review.case import Case
from endoscore.edge.scoring.timeline_chart import COLUMNS
from endoscore.edge.store.history import RETRACTED
from endoscore.edge.store.outbox import deliveries_of
from endoscore.edge.store.procedures import Store
from endoscore.errors import ReviewError
from endoscore.schema import Array
from endoscore.webui.context import (
    actor,
    case,
    is_blinded,
    number,
    services,
    settings,
    signed_in,
    store,
    typed,
    whole_number,
)

pages = Blueprint("review", __name__, url_prefix="/cases/<int:procedure>")

PER_PAGE = 24
AMENDMENT_REASONS = (
    "Grade reconsidered",
    "Wrong patient",
    "Findings completed",
    RETRACTED,
)


@lru_cache(2)
def _stored_timeline(data: Path, procedure: int, frames: int) -> Array:
    """A timeline that has ended changes only by a join, which changes its number of frames."""
    with closing(Store(data)) as own:
        return own.timeline(procedure)


def _timeline(opened: Case) -> Array:
    return _stored_timeline(services().data, opened.id, opened.procedure.summary.frames)


def _page(opened: Case) -> str:
    procedure = opened.procedure
    signatures = opened.signatures()
    shown: dict[str, Any] = {"case": opened, "procedure": procedure, "program": opened.program}
    if is_blinded(opened):
        return render_template("blinded.html", **shown)
    assessment = opened.assess(_timeline(opened))
    shown |= {
        "here": f"/cases/{opened.id}",
        "assessment": assessment,
        "can_edit": procedure.review in ("open", "amending"),
        "signatures": signatures,
        "signed": signatures[-1] if procedure.review == "signed" else None,
        "deliveries": deliveries_of(store(), opened.id),
    }
    first = max(request.args.get("from", 0, int), 0)
    layout = {"first": first, "per_page": PER_PAGE, "columns": COLUMNS}
    return render_template(f"programs/{opened.program.name}.html", **shown, **layout)


@pages.get("")
def show(procedure: int) -> ResponseReturnValue:
    close_abandoned(store())
    opened = case(procedure)
    if opened.procedure.state == "recording":
        return redirect("/")
    if "X-Watching" not in request.headers:  # the page that is open already, asking again
        store().audit(actor(), "viewed", procedure)
    return _page(opened)


@pages.get("/picture")
def picture(procedure: int) -> ResponseReturnValue:
    """Send the picture nearest to a time."""
    file = store().picture_near(procedure, number("at")) or abort(404)
    if (viewer := signed_in()) and viewer.is_new_look(procedure):
        store().audit(viewer.name, "viewed the pictures", procedure)
    return send_from_directory(services().data.absolute(), file)


def _edit_in_form(opened: Case) -> Edit:
    kind = typed("kind")
    start = number("start")
    until = number("until")
    if not isinstance(program := opened.program, VideoProgram):
        abort(404)
    if kind == "stretch" and start is not None:
        return Edit("exclude", None, *program.stretch(_timeline(opened), start))
    if kind == "span":
        kind = "segment" if typed("value") else "exclude"
        if until is None:
            raise ReviewError("Drag over the timeline first.")
    value = typed("value") if kind in ("segment", "levels") else whole_number("value")
    return Edit(kind, value, start, until)


@pages.post("/edit")
def edit(procedure: int) -> ResponseReturnValue:
    opened = case(procedure)
    opened.edit(_edit_in_form(opened), _timeline(opened))
    return after_change(procedure)


@pages.post("/<any(undo, amend, cancel, discard, bring_back):action>")
def act(procedure: int, action: str) -> ResponseReturnValue:
    getattr(case(procedure), action)()
    return after_change(procedure)


def after_change(procedure: int) -> ResponseReturnValue:
    """The script takes the new page from the answer, which saves it a second request."""
    if "X-In-Place" in request.headers:
        return _page(case(procedure))
    return redirect(f"/cases/{procedure}", 303)


@pages.route("/join", methods=["GET", "POST"])
def join(procedure: int) -> ResponseReturnValue:
    opened = case(procedure)
    if request.method == "POST":
        return redirect(f"/cases/{opened.join()}", 303)
    first = opened.first_part() or abort(404)
    return render_template("join.html", procedure=opened.procedure, first=first)


def _sign(opened: Case) -> None:
    if opened.program.scale and "grade" not in request.form:
        raise ReviewError("Choose a grade first.")
    if any(opened.procedure.patient.who) and "confirmed" not in request.form:
        raise ReviewError("Confirm the patient's name and birth date first.")
    opened.confirm_date(typed("date"))
    grade = whole_number("grade")
    destinations = settings().destinations
    opened.sign(grade, typed("version"), typed("reason"), destinations, _timeline(opened))
    services().jobs.send_now()


@pages.route("/sign", methods=["GET", "POST"])
def sign(procedure: int) -> ResponseReturnValue:
    opened = case(procedure)
    if is_blinded(opened) or opened.procedure.state == "recording":
        return redirect(f"/cases/{procedure}", 303)
    if request.method == "POST":
        _sign(opened)
        return redirect(f"/cases/{procedure}", 303)
    assessment = opened.assess(_timeline(opened))
    earlier = [signature.grade for signature in opened.signatures()]
    return render_template(
        "sign.html",
        case=opened,
        procedure=opened.procedure,
        program=opened.program,
        assessment=assessment,
        proposed=earlier[-1] if earlier else assessment.proposed_grade,
        reasons=AMENDMENT_REASONS if earlier else (),
        sends=bool(settings().destinations),
    )
