"""Answer questions about a case's items, and enter numbers about the case."""

from flask import Blueprint, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue

from endoscore.edge.programs.findings import Edit
from endoscore.webui.context import case, number, settings, typed
from endoscore.webui.review import after_change

pages = Blueprint("entries", __name__, url_prefix="/cases/<int:procedure>")


@pages.post("/answer")
def answer(procedure: int) -> ResponseReturnValue:
    case(procedure).edit(Edit.answer(number("item"), typed("key"), typed("choice")))
    return after_change(procedure)


@pages.post("/factor")
def factor(procedure: int) -> ResponseReturnValue:
    case(procedure).enter({typed("name"): number("value")}, settings().engine.bundle)
    return after_change(procedure)


@pages.route("/index/<name>", methods=["GET", "POST"])
def index(procedure: int, name: str) -> ResponseReturnValue:
    opened = case(procedure)
    items = opened.program.indices.get(name) or abort(404)
    if request.method == "POST":
        opened.enter({f"{name}.{item}": number(item) for item in items if item in request.form})
        return redirect(request.path, 303)
    return render_template(
        f"programs/{opened.program.name}-index.html",
        procedure=opened.procedure,
        assessment=opened.assess(),
        name=name,
        items=items,
    )
