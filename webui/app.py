"""Put the pages together."""

from datetime import timedelta
from pathlib import Path

from flask import Flask, g, render_template
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from edge.exports import clock
from edge.programs.colitis import MAYO, SEGMENTS, UCEIS
from engines.errors import EndoscoreError, ReviewError
from webui import engineer, guard, history, ready, review
from webui.access import Access
from webui.context import Site, clinician

MAX_REQUEST_BYTES = 16_000


def _problem(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        texts = {403: "That request was refused. Go back, and load the page again."}
        text = texts.get(error.code or 0, f"{error.name}.")
        return render_template("problem.html", text=text), error.code or 500
    return render_template("problem.html", text=error), 409 if isinstance(
        error, ReviewError
    ) else 503


def create_app(data: Path) -> Flask:
    app, access = Flask(__name__), Access(data)
    app.extensions["endoscore"] = Site(data, access)
    app.config.update(
        SECRET_KEY=access.session_key(),
        SESSION_COOKIE_NAME="endoscore",
        SESSION_COOKIE_SAMESITE="Strict",
        PERMANENT_SESSION_LIFETIME=timedelta(days=1),
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
    )
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(SCALE=MAYO, SEGMENTS=SEGMENTS, UCEIS=UCEIS, clinician=clinician)
    app.add_template_filter(clock)
    app.add_template_filter(lambda stamp: stamp[:16].replace("T", " "), "when")
    for module in (guard, ready, review, history, engineer):
        app.register_blueprint(module.pages)
    for kind in (EndoscoreError, HTTPException):
        app.register_error_handler(kind, _problem)
    app.teardown_appcontext(lambda _: g.store.close() if "store" in g else None)
    return app
