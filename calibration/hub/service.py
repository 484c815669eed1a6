"""The hub's two endpoints. Each request is signed by an enrolled box."""

import io
from pathlib import Path

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from flask import Flask, request, send_file
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from calibration.hub.holdings import Holdings
from edge.network import own_certificate
from edge.sharing import contribution
from edge.sharing.hub_client import REQUEST, Wanted
from engines.console import say
from engines.errors import EndoscoreError, SignatureError, StoreError
from engines.signing import unseal

MAX_REQUEST_BYTES = contribution.KIND.max_bytes + 1000


def create_app(data: Path) -> Flask:
    app, holdings = Flask(__name__), Holdings(data)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    def body() -> io.BufferedReader:
        """A stream, so that a stranger is refused on the envelope's first bytes."""
        return io.BufferedReader(request.stream)  # type: ignore[arg-type]

    @app.post("/contributions")
    def take() -> ResponseReturnValue:
        return {"new": holdings.take(body())}

    @app.post("/release")
    def release() -> ResponseReturnValue:
        wanted = Wanted.model_validate_json(unseal(REQUEST, body(), holdings.enrolled())[1])
        path = holdings.release(wanted.program, wanted.newer_than)
        return send_file(path.absolute(), "application/octet-stream") if path else ("", 204)

    def refuse(error: Exception) -> ResponseReturnValue:
        status = {SignatureError: 403, StoreError: 503}.get(type(error), 400)  # type: ignore[arg-type]
        return str(error)[:300], status, {"Content-Type": "text/plain; charset=utf-8"}

    for kind in (EndoscoreError, ValidationError):
        app.register_error_handler(kind, refuse)
    return app


def serve(data: Path, address: str, port: int) -> None:
    app, certificate = create_app(data), data / "tls.pem"
    fingerprint = own_certificate(certificate)
    server = wsgi.Server((address, port), app, numthreads=4)
    server.ssl_adapter = BuiltinSSLAdapter(*[str(certificate)] * 2)
    server.max_request_header_size = 16_000
    server.prepare()
    say("The hub is listening. A box needs its address, and this in its settings:")
    print(f'[hub]\nurl = "https://{address}:{server.bind_addr[1]}"', flush=True)
    print(f'fingerprint = "{fingerprint}"', flush=True)
    try:
        server.serve()
    finally:
        server.stop()
