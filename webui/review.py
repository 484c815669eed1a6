"""Review and correct one case."""

from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, abort, redirect, render_template, request, send_from_directory
from flask.typing import ResponseReturnValue

from endoscore.edge.live.locks import close_abandoned
from endoscore.edge.programs.findings import Edit
from endoscore.edge.programs.interface import VideoProgram
from endoscore.edge.review.case import Case
from endoscore.edge.review.record import moves_of
from endoscore.edge.scoring.timeline_chart import COLUMNS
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

STRIP_LENGTH = 9
MIN_SPAN_S = 0.5
# What each key leads to. A case that is there already has had a second tap.
STATE_AFTER = {
    "amend": "amending",
    "cancel": "signed",
    "discard": "discarded",
    "bring_back": "open",
}


@lru_cache(2)
def _stored_timeline(data: Path, procedure: int, frames: int) -> Array:
    """A timeline that has ended changes only by a join, which changes its number of frames."""
    with closing(Store(data)) as own:
        return own.timeline(procedure)


def timeline_of(opened: Case) -> Array:
    return _stored_timeline(services().data, opened.id, opened.procedure.summary.frames)


@pages.app_template_global()
def view(path: str = "", **changes: object) -> str:
    """Return an address within this case, with the picture and the tab that are on show."""
    chosen = {
        name: value for name, value in (request.args.to_dict() | changes).items() if value != ""
    }
    procedure = (request.view_args or {})["procedure"]
    return f"/cases/{procedure}{path}?{urlencode(chosen)}".rstrip("?")


def _page(opened: Case) -> str:
    procedure = opened.procedure
    shown: dict[str, Any] = {"case": opened, "procedure": procedure, "program": opened.program}
    if is_blinded(opened):
        return render_template("blinded.html", **shown)
    assessment = opened.assess(timeline_of(opened))
    records = opened.records()
    deliveries = deliveries_of(store(), opened.id)
    signed = records[-1] if procedure.review == "signed" else None
    shown |= {
        "assessment": assessment,
        "results": signed.results if signed else assessment.results(),
        "grade": signed.grades.clinician if signed else assessment.grade,
        "can_edit": procedure.review in ("open", "amending"),
        "records": records,
        "signed": signed,
        "deliveries": deliveries,
        "moves": list(moves_of(records, deliveries)),
        "sends": bool(settings().destinations),
    }
    layout = {"strip_length": STRIP_LENGTH, "columns": COLUMNS}
    return render_template(f"programs/{opened.program.name}.html", **shown, **layout)


@pages.get("")
def show(procedure: int) -> ResponseReturnValue:
    close_abandoned(store())
    opened = case(procedure)
    if opened.procedure.state == "recording":
        return redirect("/")
    if not {"X-Watching", "X-In-Place"} & set(request.headers.keys()):  # it is open already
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
        return Edit("exclude", None, *program.stretch(timeline_of(opened), start))
    if kind == "span":
        kind = "segment" if typed("value") else "exclude"
        if start is None or until is None or not until - start >= MIN_SPAN_S:
            raise ReviewError("Drag along the timeline first, over half a second or more.")
    value = typed("value")
    if kind in program.ranges or (value.isdecimal() and kind != "levels"):
        return Edit(kind, whole_number("value", *program.ranges.get(kind, ())), start, until)
    return Edit(kind, value or None, start, until)


@pages.post("/edit")
def edit(procedure: int) -> ResponseReturnValue:
    opened = case(procedure)
    opened.edit(_edit_in_form(opened), timeline_of(opened))
    return after_change(procedure)


@pages.post("/<any(undo, redo, amend, cancel, discard, bring_back):action>")
def act(procedure: int, action: str) -> ResponseReturnValue:
    opened = case(procedure)
    if opened.procedure.review != STATE_AFTER.get(action):
        getattr(opened, action)()
    return after_change(procedure)


def after_change(procedure: int) -> ResponseReturnValue:
    """The script takes the new page from the answer, which saves it a second request."""
    if "X-In-Place" in request.headers:
        return _page(case(procedure))
    return redirect(view(), 303)


@pages.route("/join", methods=["GET", "POST"])
def join(procedure: int) -> ResponseReturnValue:
    opened = case(procedure)
    if request.method == "POST":
        return redirect(f"/cases/{opened.join()}", 303)
    first = opened.first_part() or abort(404)
    return render_template("join.html", procedure=opened.procedure, first=first)
