"""A case's report, the outbox, and how far the model and the clinicians agree."""

import base64
import io

from flask import Blueprint, redirect, render_template, request, send_file
from flask.typing import ResponseReturnValue

from endoscore.edge.records.files import files_of
from endoscore.edge.records.study import agreements
from endoscore.edge.store import outbox
from endoscore.errors import ReviewError
from endoscore.webui.context import actor, case, is_blinded, services, settings, store, typed
from endoscore.webui.sticks import save_to_stick

pages = Blueprint("records", __name__)


def _exported(procedure: int, form: str, action: str) -> dict[str, bytes]:
    if is_blinded(opened := case(procedure)):
        raise ReviewError("Give your own grade first.")
    files = files_of(store(), opened, [form], settings())
    store().audit(actor(), action, procedure)
    return files


@pages.route("/cases/<int:procedure>/report.<any(pdf, fhir, csv):form>", methods=["GET", "POST"])
def export(procedure: int, form: str) -> ResponseReturnValue:
    files = _exported(procedure, form, f"exported as {form}")
    if request.method == "POST":
        save_to_stick(files)
        return redirect(f"/cases/{procedure}?tab=more", 303)
    [(name, content)] = files.items()
    return send_file(io.BytesIO(content), download_name=name, as_attachment=True)


@pages.get("/cases/<int:procedure>/report.text")
def journal(procedure: int) -> ResponseReturnValue:
    [text] = _exported(procedure, "text", "exported as text").values()
    return render_template("journal.html", text=text.decode(), procedure=procedure)


@pages.get("/cases/<int:procedure>/report")
def read(procedure: int) -> ResponseReturnValue:
    """Show the very PDF that is sent, since a kiosk has no viewer for one."""
    from endoscore.edge.records.pdf import first_page_as_png

    [pdf] = _exported(procedure, "pdf", "read the report").values()
    page = base64.b64encode(first_page_as_png(pdf)).decode()
    return render_template("report.html", page=page, procedure=procedure)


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
        for procedure in outbox.never_queued(store()) if "earlier" in request.form else ():
            outbox.queue(store(), procedure, settings().destinations)
        store().audit(actor(), "asked to send again")
        services().jobs.send_now()
        return redirect("/outbox", 303)
    return render_template(
        "outbox.html",
        deliveries=outbox.unsent(store()),
        never_queued=len(outbox.never_queued(store())),
        sends=bool(settings().destinations),
    )


@pages.get("/agreement")
def agreement() -> ResponseReturnValue:
    return render_template("agreement.html", agreements=agreements(store()))
