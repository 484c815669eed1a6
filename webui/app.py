"""Put the pages together."""

import json
from datetime import timedelta
from pathlib import Path

from flask import Flask, g, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from endoscore.edge.appliance.background_jobs import BackgroundJobs
from endoscore.edge.programs.items import REJECTED
from endoscore.edge.programs.registry import program_class
from endoscore.edge.store.clinicians import Clinicians
from endoscore.errors import EndoscoreError, InputError, ReviewError
from endoscore.formatting import minutes_and_seconds
from endoscore.webui import (
    clinicians,
    engineer,
    engines,
    entries,
    guard,
    history,
    pictures,
    ready,
    records,
    review,
)
from endoscore.webui.access import Access
from endoscore.webui.context import Services, clinician
from endoscore.webui.sign_in import SignIns

TEXTS = {
    403: "That request was refused. Go back, and load the page again.",
    413: "That is over the limit on size. Send less at a time.",
    503: "The box is busy with other pictures. Try again.",
    504: "That picture took too long. Send a smaller one.",
}


def _problem(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        text = TEXTS.get(error.code or 0, f"{error.name}.")
        status = error.code or 500
    elif isinstance(error, OSError):
        text = f"The box cannot use its disk: {error.strerror}. Call the engineer."
        status = 503
    else:
        text, status = str(error), {ReviewError: 409, InputError: 422}.get(type(error), 503)  # type: ignore[arg-type]
    is_api = request.path.startswith(guard.API)
    return {"error": text} if is_api else render_template("problem.html", text=text), status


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
    )
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(
        REJECTED=REJECTED, clinician=clinician, program_class=program_class
    )
    app.add_template_filter(json.loads, "from_json")
    app.add_template_filter(minutes_and_seconds, "duration")
    app.add_template_filter(lambda stamp: stamp[:16].replace("T", " "), "when")
    modules = ready, clinicians, review, entries, pictures, records, history, engineer, engines
    for module in (guard, *modules):
        app.register_blueprint(module.pages)
    for kind in (EndoscoreError, HTTPException, OSError):
        app.register_error_handler(kind, _problem)
    app.teardown_appcontext(lambda _: g.store.close() if "store" in g else None)
    return app
