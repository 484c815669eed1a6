"""Who may ask for what. This runs before every request."""

import hmac
import secrets
import socket
from ipaddress import ip_address
from urllib.parse import urlsplit

from flask import Blueprint, abort, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from endoscore.webui.context import TABLET_COOKIE, clinician, services, stay_signed_in, store, typed

API = "/api/"
MAX_FORM_BYTES = 16_000
MAX_UPLOAD_BYTES = {"pictures.score": 30_000_000, "pictures.add": 300_000_000}
# Any page that is not named here needs a clinician. The engineer's have their own PIN.
NEED_NO_CLINICIAN = {
    *("static", "guard.pair", "clinicians.sign_in", "clinicians.sign_out", "pictures.score"),
    *("ready.home", "ready.now", "ready.press", "ready.mark_segment"),
}
YEAR_S = 365 * 86400
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; "
    "frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Cache-Control": "no-store",  # names and pictures stay out of a tablet's cache
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

pages = Blueprint("guard", __name__)


def _is_ours(host: str | None) -> bool:
    """Any other name may be a stranger's, pointed at this address."""
    if not request.is_secure:
        return host in ("127.0.0.1", "localhost")
    try:
        return bool(ip_address(host or ""))
    except ValueError:
        name = socket.gethostname().lower()
        return host in (name, f"{name}.local", "localhost")


@pages.app_template_global()
def form_token() -> str:
    return session.setdefault("token", secrets.token_hex(16))


@pages.before_app_request
def check() -> ResponseReturnValue | None:
    if not _is_ours(urlsplit(f"//{request.host}").hostname):
        abort(403)
    if request.origin not in (None, f"{request.scheme}://{request.host}"):
        abort(403)
    is_api = request.path.startswith(API)
    open_to_all = request.endpoint in ("static", "guard.pair")
    if request.is_secure and not (
        open_to_all or services().access.is_paired(request.cookies.get(TABLET_COOKIE, ""))
    ):
        return abort(403) if is_api else redirect("/pair")
    request.max_content_length = MAX_UPLOAD_BYTES.get(request.endpoint or "", MAX_FORM_BYTES)
    # The API changes nothing, and a browser names the origin of whatever a page posts to it.
    if request.method not in ("GET", "HEAD") and not is_api:
        given = request.form.get("token", "").encode()
        if not hmac.compare_digest(given, form_token().encode()):
            abort(403)
    return _require_clinician()


def _require_clinician() -> ResponseReturnValue | None:
    if request.endpoint in (None, "static"):
        return None
    if request.endpoint != "ready.now" and "X-Watching" not in request.headers:
        stay_signed_in()  # a page that asks by itself is no sign of anyone
    if request.endpoint in NEED_NO_CLINICIAN or request.path.startswith("/engineer") or clinician():
        return None
    # A tap is not replayed, so it leads back to the page that it was on.
    back = request.full_path if request.method == "GET" else urlsplit(request.referrer or "/").path
    return redirect(url_for("clinicians.sign_in", next=back.rstrip("?")), 303)


@pages.after_app_request
def add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response


@pages.route("/pair", methods=["GET", "POST"])
def pair() -> ResponseReturnValue:
    if not request.is_secure:
        abort(404)
    if request.method == "POST":
        attempts = services().code_attempts
        if attempts.allow() and (token := services().access.pair(typed("code"))):
            attempts.succeeded()
            store().audit("engineer", "paired a tablet")
            home = redirect("/")
            home.set_cookie(
                TABLET_COOKIE, token, YEAR_S, secure=True, httponly=True, samesite="Strict"
            )
            return home
        flash("That code is wrong or has expired. After five tries, wait a minute.")
    return render_template("pair.html")
