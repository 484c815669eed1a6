"""Past cases, and one patient's grades over time."""

from datetime import datetime

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

from endoscore.edge.live.locks import close_abandoned
from endoscore.edge.store.history import PAGE, find_cases, signed_cases_of
from endoscore.webui.context import actor, case, settings, store, typed

pages = Blueprint("history", __name__)


@pages.route("/history", methods=["GET", "POST"])  # a search is posted, so no URL holds a name
def search() -> ResponseReturnValue:
    close_abandoned(store())
    page = min(max(request.values.get("page", 0, int), 0), 10**6)
    found = find_cases(store(), typed("words"), page)
    store().audit(actor(), "viewed the history")
    return render_template(
        "history.html",
        cases=found[:PAGE],
        words=typed("words"),
        page=page,
        more=len(found) > PAGE,
        blinded=settings().clinic.blinded,
    )


@pages.get("/cases/<int:procedure>/course")
def course(procedure: int) -> ResponseReturnValue:
    opened = store().get(procedure)
    patient = case(procedure).record().patient
    scale = opened.program.scale or abort(404)
    cases = [
        one for one in signed_cases_of(store(), patient.number) if one.scale == scale.name
    ] or abort(404)
    store().audit(actor(), "viewed the patient's course", procedure)
    times = [datetime.fromisoformat(one.date).timestamp() for one in cases]
    if times != sorted(set(times)):  # a clock was wrong, so only the order is known
        times = list(range(len(cases)))
    span = times[-1] - times[0]
    places = [(time - times[0]) / span if span else 0.5 for time in times]
    return render_template("course.html", patient=patient, scale=scale, cases=cases, places=places)
