"""Review, correct and sign one case."""

from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, send_from_directory
from flask.typing import ResponseReturnValue

from edge.live.locks import close_abandoned
from edge.programs.questions import questions_of
from edge.scoring.edits import stretch
from edge.store.cases import Case
from edge.store.findings import Edit
from edge.store.history import RETRACTED
from edge.store.outbox import deliveries_of
from edge.store.procedures import Store
from edge.store.sheet import Sheet
from edge.store.strip import COLUMNS, strip_of
from engines.errors import ReviewError
from engines.manifest import ColitisManifest
from engines.runner import Array
from webui.context import (
    actor,
    case,
    clinician,
    is_blinded,
    number,
    settings,
    site,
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
    return _stored_timeline(site().data, opened.id, opened.procedure.summary.frames)


def _page(opened: Case) -> str:
    procedure, signatures = opened.procedure, opened.signatures()
    shown: dict[str, Any] = {"case": opened, "procedure": procedure}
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
    if isinstance(assessment, Sheet):
        first, questions = (
            max(request.args.get("from", 0, int), 0),
            questions_of(procedure.manifest),
        )
        return render_template(
            "sheet.html", **shown, questions=questions, first=first, per_page=PER_PAGE
        )
    return render_template("review.html", **shown, strip=strip_of(assessment), columns=COLUMNS)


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
    return send_from_directory(site().data.absolute(), file)


def _edit_in_form(opened: Case) -> Edit:
    kind, start, until = typed("kind"), number("start"), number("until")
    if not isinstance(manifest := opened.procedure.manifest, ColitisManifest):
        abort(404)
    if kind == "stretch" and start is not None:
        return Edit("exclude", None, *stretch(_timeline(opened), start, manifest))
    if kind == "span":
        kind = "segment" if typed("value") else "exclude"
        if until is None:
            raise ReviewError("Drag over the timeline first.")
    value = typed("value") if kind in ("segment", "levels") else whole_number("value")
    return Edit(kind, value, start, until)  # type: ignore[arg-type]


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
    if opened.procedure.program == "colitis" and "grade" not in request.form:
        raise ReviewError("Choose a grade first.")
    if any(opened.procedure.patient.who) and "confirmed" not in request.form:
        raise ReviewError("Confirm the patient's name and birth date first.")
    opened.confirm_date(typed("date"))
    grade, destinations = whole_number("grade"), settings().destinations
    opened.sign(grade, typed("version"), typed("reason"), destinations, _timeline(opened))
    site().errands.send_now()


@pages.route("/sign", methods=["GET", "POST"])
def sign(procedure: int) -> ResponseReturnValue:
    opened = case(procedure)
    if is_blinded(opened) or opened.procedure.state == "recording":
        return redirect(f"/cases/{procedure}", 303)
    if not clinician():
        return redirect(f"/clinician?sign={procedure}", 303)
    if request.method == "POST":
        _sign(opened)
        return redirect(f"/cases/{procedure}", 303)
    assessment = opened.assess(_timeline(opened))
    earlier, proposed = [signature["grade"] for signature in opened.signatures()], None
    if not isinstance(assessment, Sheet):
        proposed = assessment.findings.entered.get("own", assessment.summary.score)
    return render_template(
        "sign.html",
        case=opened,
        procedure=opened.procedure,
        assessment=assessment,
        proposed=earlier[-1] if earlier else proposed,
        reasons=AMENDMENT_REASONS if earlier else (),
        sends=bool(settings().destinations),
    )
