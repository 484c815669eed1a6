"""A case's report, the outbox, and how far the model and the clinicians agree."""

import io

from flask import Blueprint, redirect, render_template, request, send_file
from flask.typing import ResponseReturnValue

from endoscore.edge.records.files import files_of
from endoscore.edge.records.study import agreements
from endoscore.edge.store import outbox
from endoscore.errors import ReviewError
from endoscore.webui.context import actor, case, is_blinded, services, settings, store, typed

pages = Blueprint("records", __name__)


@pages.get("/cases/<int:procedure>/report.<any(pdf, text, fhir, csv):form>")
def report(procedure: int, form: str) -> ResponseReturnValue:
    if is_blinded(opened := case(procedure)):
        raise ReviewError("Give your own grade first.")
    [(name, content)] = files_of(store(), opened, [form], settings()).items()
    store().audit(actor(), f"exported as {form}", procedure)
    if form == "text":
        return render_template("journal.html", text=content.decode(), procedure=procedure)
    return send_file(io.BytesIO(content), download_name=name, as_attachment=True)


@pages.post("/cases/<int:procedure>/date")
def confirm_date(procedure: int) -> ResponseReturnValue:
    case(procedure).confirm_date(typed("date"))
    outbox.try_again(store(), procedure)
    services().jobs.send_now()
    return redirect(f"/cases/{procedure}", 303)


@pages.route("/outbox", methods=["GET", "POST"])
def unsent() -> ResponseReturnValue:
    if request.method == "POST":
        outbox.try_again(store())
        store().audit(actor(), "asked to send again")
        services().jobs.send_now()
        return redirect("/outbox", 303)
    return render_template("outbox.html", deliveries=outbox.unsent(store()))


@pages.get("/agreement")
def agreement() -> ResponseReturnValue:
    return render_template("agreement.html", agreements=agreements(store()))
