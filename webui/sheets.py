"""Correct photographs, slides and lesions, and enter what the indices and the detector need."""

from flask import Blueprint, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue

from edge.programs.indices import INDICES
from edge.rereading import lesions_with
from edge.store.cases import Case
from edge.store.findings import Edit
from edge.store.sheet import Sheet
from webui.context import case, number, settings, store, typed
from webui.review import after_change

pages = Blueprint("sheets", __name__, url_prefix="/cases/<int:procedure>")


def _sheet(opened: Case, program: str) -> Sheet:
    sheet = opened.assess() if opened.procedure.program == program else None
    return sheet if isinstance(sheet, Sheet) else abort(404)


@pages.post("/answer")
def answer(procedure: int) -> ResponseReturnValue:
    case(procedure).edit(Edit.answer(number("item"), typed("key"), typed("choice")))
    return after_change(procedure)


@pages.post("/factor")
def factor(procedure: int) -> ResponseReturnValue:
    opened, name, value = case(procedure), typed("name"), number("value")
    sheet, entered = _sheet(opened, "hysteroscopy"), {name: value}
    reread = None
    if Edit.entries(entered).is_valid(sheet.manifest):
        known = {
            key: one for key, one in (sheet.findings.entries | entered).items() if one is not None
        }
        reread = lesions_with(known, store(), opened.procedure, settings().engine.bundle)
    opened.edit(Edit.entries(entered, reread))
    return after_change(procedure)


@pages.route("/index/<name>", methods=["GET", "POST"])
def index(procedure: int, name: str) -> ResponseReturnValue:
    opened = case(procedure)
    sheet, items = _sheet(opened, "skin"), (INDICES.get(name) or abort(404)).items
    if request.method == "POST":
        opened.edit(
            Edit.entries({f"{name}.{item}": number(item) for item in items if item in request.form})
        )
        return redirect(request.path, 303)
    return render_template(
        "index.html",
        procedure=opened.procedure,
        name=name,
        items=items,
        entered=sheet.entered_for(name),
        seen=sheet.from_photographs(name),
        result=sheet.index(name),
    )
