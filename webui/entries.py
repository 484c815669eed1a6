"""Answer questions about a case's items, and enter numbers about the case."""

from flask import Blueprint, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue

from endoscore.edge.programs.findings import Edit
from endoscore.webui.context import case, number, settings, typed, whole_number
from endoscore.webui.review import after_change

pages = Blueprint("entries", __name__, url_prefix="/cases/<int:procedure>")


@pages.post("/answer")
def answer(procedure: int) -> ResponseReturnValue:
    case(procedure).edit(Edit.answer(number("item"), typed("key"), typed("choice")))
    return after_change(procedure)


@pages.post("/factor")
def factor(procedure: int) -> ResponseReturnValue:
    opened = case(procedure)
    name = typed("name")
    value = whole_number("value", *opened.program.ranges.get(name, ()))
    opened.enter({name: value}, settings().engine.bundle)
    return after_change(procedure)


@pages.app_template_filter("item_title")
def _title(item: str) -> str:
    return item.replace(".", ": ").replace("_", " ").capitalize()


@pages.route("/index/<name>", methods=["GET", "POST"])
def index(procedure: int, name: str) -> ResponseReturnValue:
    opened = case(procedure)
    items = opened.program.indices.get(name) or abort(404)
    if request.method == "POST":
        given = [item for item in items if item in request.form or "clear" in request.form]
        opened.enter({f"{name}.{item}": number(item, _title(item)) for item in given})
        return redirect(request.path, 303)
    return render_template(
        f"programs/{opened.program.name}-index.html",
        procedure=opened.procedure,
        assessment=opened.assess(),
        name=name,
        items=items,
    )
