"""Sign in and out, with a PIN or a badge."""

import re

from flask import Blueprint, flash, g, redirect, render_template, request, session
from flask.typing import ResponseReturnValue

from endoscore.webui.context import actor, services, signed_in, store, typed

pages = Blueprint("clinicians", __name__, url_prefix="/clinician")


def _next_page() -> str:
    path = request.args.get("next", "")
    return path if re.fullmatch(r"/\w[\w/?=&.%-]*", path) else "/"


def _forget_this_screen() -> None:
    services().sign_ins.end(session.pop("sign_in", ""))
    g.pop("sign_in", None)


@pages.route("", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    sign_ins = services().sign_ins
    name = typed("name")
    if request.method == "POST":
        badge = typed("badge")
        if token := sign_ins.with_badge(badge) if badge else sign_ins.with_pin(name, typed("pin")):
            _forget_this_screen()
            session["sign_in"] = token
            store().audit(actor(), "signed in")
            return redirect(_next_page(), 303)
        what = "badge is not enrolled" if badge else "PIN is wrong"
        flash(f"That {what}. After five tries, wait a minute.")
    enrolled = sign_ins.clinicians.enrolled
    return render_template(
        "clinician.html",
        names=[name for name, credentials in enrolled.items() if credentials.pin],
        anyone=bool(enrolled),
        chosen=name if name in enrolled else "",
        next=_next_page(),
    )


@pages.post("/out")
def sign_out() -> ResponseReturnValue:
    if signed_in():
        store().audit(actor(), "signed out")
    _forget_this_screen()
    return redirect("/", 303)
