"""Review, correct and sign one case."""

from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, send_from_directory
from flask.typing import ResponseReturnValue

from edge.live.locks import close_abandoned
from edge.scoring.edits import stretch
from edge.store.cases import Case
from edge.store.findings import Edit
from edge.store.procedures import Store
from engines.errors import ReviewError
from engines.runner import Array
from webui.context import actor, case, clinician, number, settings, site, store, typed, whole_number
from webui.strip import COLUMNS, strip_of

pages = Blueprint("review", __name__, url_prefix="/cases/<int:procedure>")

AMENDMENT_REASONS = (
    "Grade reconsidered",
    "Wrong patient",
    "Findings completed",
    "Entered in error",
)


@lru_cache(2)
def _stored_timeline(data: Path, procedure: int, frames: int) -> Array:
    """A timeline that has ended changes only by a join, which changes its number of frames."""
    with closing(Store(data)) as own:
        return own.timeline(procedure)


def _timeline(opened: Case) -> Array:
    return _stored_timeline(site().data, opened.id, opened.procedure.summary.frames)


def _is_blinded(opened: Case) -> bool:
    waiting = opened.procedure.review in ("open", "discarded") and settings().clinic.blinded
    return waiting and "own" not in opened.findings().entered


def _page(opened: Case) -> str:
    shown: dict[str, Any] = {"case": opened, "procedure": opened.procedure}
    if _is_blinded(opened):
        return render_template("blinded.html", **shown)
    assessment = opened.assess(_timeline(opened))
    return render_template(
        "review.html",
        **shown,
        assessment=assessment,
        strip=strip_of(assessment),
        columns=COLUMNS,
        can_edit=opened.procedure.review in ("open", "amending"),
    )


@pages.get("")
def show(procedure: int) -> ResponseReturnValue:
    close_abandoned(store())
    opened = case(procedure)
    if opened.procedure.state == "recording":
        return redirect("/")
    store().audit(actor(), "viewed", procedure)
    return _page(opened)


@pages.get("/picture")
def picture(procedure: int) -> ResponseReturnValue:
    """Send the picture nearest to a time."""
    near = "procedure = ? AND abs(time - ?2) < 3 ORDER BY abs(time - ?2) LIMIT 1"
    query = f"SELECT file FROM pictures WHERE {near}"
    [row] = store().rows(query, min(procedure, 2**62), number("at")) or abort(404)
    return send_from_directory(site().data.absolute(), row["file"])


def _edit_in_form(opened: Case) -> Edit:
    kind, start, until = typed("kind"), number("start"), number("until")
    if kind == "stretch" and start is not None:
        return Edit(
            "exclude", None, *stretch(_timeline(opened), start, opened.procedure.manifest.timing)
        )
    if kind == "span":
        kind = "segment" if typed("value") else "exclude"
        if until is None:
            raise ReviewError("Drag over the timeline first.")
    value = typed("value") if kind == "segment" else whole_number("value")
    return Edit(kind, value, start, until)  # type: ignore[arg-type]


@pages.post("/edit")
def edit(procedure: int) -> ResponseReturnValue:
    opened = case(procedure)
    opened.edit(_edit_in_form(opened), _timeline(opened))
    return _after_change(procedure)


@pages.post("/<any(undo, amend, cancel, discard, bring_back):action>")
def act(procedure: int, action: str) -> ResponseReturnValue:
    getattr(case(procedure), action)()
    return _after_change(procedure)


def _after_change(procedure: int) -> ResponseReturnValue:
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


@pages.route("/sign", methods=["GET", "POST"])
def sign(procedure: int) -> ResponseReturnValue:
    opened = case(procedure)
    if _is_blinded(opened) or opened.procedure.state == "recording":
        return redirect(f"/cases/{procedure}", 303)
    if not clinician():
        return redirect(f"/clinician?sign={procedure}", 303)
    if request.method == "POST":
        if "grade" not in request.form:
            raise ReviewError("Choose a grade first.")
        opened.sign(whole_number("grade"), typed("version"), typed("reason"))
        return redirect(f"/cases/{procedure}", 303)
    assessment = opened.assess(_timeline(opened))
    earlier = [signature["grade"] for signature in opened.signatures()]
    proposed = assessment.findings.entered.get("own", assessment.summary.score)
    return render_template(
        "sign.html",
        case=opened,
        procedure=opened.procedure,
        assessment=assessment,
        proposed=earlier[-1] if earlier else proposed,
        reasons=AMENDMENT_REASONS if earlier else (),
    )
