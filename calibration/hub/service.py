"""The hub's endpoints. Each request is signed by an enrolled box."""

import io
from pathlib import Path

from flask import Flask, request, send_file
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from endoscore.calibration.hub.store import HubStore
from endoscore.console import say
from endoscore.edge.network import own_certificate
from endoscore.edge.sharing import contribution
from endoscore.edge.sharing.hub_client import QUERY, REQUEST, ReleaseRequest, WithdrawalQuery
from endoscore.edge.web_server import listening
from endoscore.engines.signing import verify
from endoscore.errors import EndoscoreError, SignatureError, StoreError

MAX_REQUEST_BYTES = contribution.KIND.max_bytes + 1000


def create_app(data: Path) -> Flask:
    app = Flask(__name__)
    hub_store = HubStore(data)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    def body() -> io.BufferedReader:
        """A stream, so that a stranger is refused on the envelope's first bytes."""
        return io.BufferedReader(request.stream)  # type: ignore[arg-type]

    @app.post("/contributions")
    def take() -> ResponseReturnValue:
        return {"new": hub_store.take(body())}

    @app.post("/withdrawals")
    def withdrawals() -> ResponseReturnValue:
        _, query = verify(QUERY, body(), hub_store.enrolled())
        asked = WithdrawalQuery.model_validate_json(query).patients
        return {"patients": sorted(hub_store.withdrawn().intersection(asked))}

    @app.post("/release")
    def release() -> ResponseReturnValue:
        wanted = ReleaseRequest.model_validate_json(
            verify(REQUEST, body(), hub_store.enrolled())[1]
        )
        path = hub_store.release(wanted.program, wanted.newer_than)
        return send_file(path.absolute(), "application/octet-stream") if path else ("", 204)

    def refuse(error: Exception) -> ResponseReturnValue:
        status = {SignatureError: 403, StoreError: 503}.get(type(error), 400)  # type: ignore[arg-type]
        return str(error)[:300], status, {"Content-Type": "text/plain; charset=utf-8"}

    for kind in (EndoscoreError, ValidationError):
        app.register_error_handler(kind, refuse)
    return app


def serve(data: Path, address: str, port: int) -> None:
    app = create_app(data)
    certificate = data / "tls.pem"
    fingerprint = own_certificate(certificate)
    server = listening(app, address, port, 2 * MAX_REQUEST_BYTES, certificate)
    say("The hub is listening. A box needs its address, and this in its settings:")
    print(f'[hub]\nurl = "https://{address}:{server.bind_addr[1]}"', flush=True)
    print(f'fingerprint = "{fingerprint}"', flush=True)
    try:
        server.serve()
    finally:
        server.stop()
