"""Put the pages together."""

import json
from datetime import timedelta
from pathlib import Path

from flask import Flask, g, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from endoscore.edge.appliance.background_jobs import BackgroundJobs
from endoscore.edge.programs.items import NOT_GIVEN, REJECTED
from endoscore.edge.programs.registry import program_class
from endoscore.edge.store.clinicians import Clinicians
from endoscore.errors import EndoscoreError, InputError, ReviewError, SettingsError
from endoscore.formatting import minutes_and_seconds
from endoscore.webui import (
    clinicians,
    engineer,
    engines,
    entries,
    guard,
    history,
    patients,
    pictures,
    ready,
    records,
    review,
    signing,
)
from endoscore.webui.access import Access
from endoscore.webui.context import Services, clinician, for_touch, is_kiosk, keyboard
from endoscore.webui.sign_in import SignIns

TEXTS = {
    403: "That request was refused. Go back, and load the page again.",
    404: "That is not on this box, or no longer is.",
    413: "That is over the limit on size. Send less at a time.",
    500: "Something went wrong in the box. Tell the engineer.",
    503: "The box is busy with other pictures. Try again.",
    504: "That picture took too long. Send a smaller one.",
}
STATUSES: dict[type[Exception], int] = {ReviewError: 409, SettingsError: 409, InputError: 422}


def _problem(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        text = TEXTS.get(
            error.code or 0, "The box did not understand that. Go back, and try again."
        )
        status = error.code or 500
    elif isinstance(error, OSError):
        text = f"The box cannot use its disk: {error.strerror}. Call the engineer."
        status = 503
    else:
        text = str(error)
        status = STATUSES.get(type(error), 503)
    is_api = request.path.startswith(guard.API)
    return {"error": text} if is_api else render_template(
        "problem.html", text=for_touch(text)
    ), status


def create_app(data: Path) -> Flask:
    app = Flask(__name__)
    access = Access(data)
    app.extensions["endoscore"] = Services(
        data, access, BackgroundJobs(data), SignIns(Clinicians(data))
    )
    app.config.update(
        SECRET_KEY=access.session_key(),
        SESSION_COOKIE_NAME="endoscore",
        SESSION_COOKIE_SAMESITE="Strict",
        PERMANENT_SESSION_LIFETIME=timedelta(days=1),
        MAX_CONTENT_LENGTH=guard.MAX_FORM_BYTES,
        MAX_FORM_PARTS=5000,  # well over what a case takes, so that its own limit is what is told
    )
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(
        NOT_GIVEN=NOT_GIVEN,
        REJECTED=REJECTED,
        clinician=clinician,
        is_kiosk=is_kiosk,
        keyboard=keyboard,
        program_class=program_class,
    )
    app.add_template_filter(for_touch)
    app.add_template_filter(json.loads, "from_json")
    app.add_template_filter(minutes_and_seconds, "duration")
    app.add_template_filter(lambda stamp: stamp[:16].replace("T", " "), "when")
    modules = (
        ready,
        clinicians,
        patients,
        review,
        signing,
        entries,
        pictures,
        records,
        history,
        engineer,
        engines,
    )
    for module in (guard, *modules):
        app.register_blueprint(module.pages)
    for kind in (EndoscoreError, HTTPException, OSError):
        app.register_error_handler(kind, _problem)
    app.teardown_appcontext(lambda _: g.store.close() if "store" in g else None)
    return app
