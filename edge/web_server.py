"""The one web server: for the touchscreen, for paired tablets and for the hub."""

from pathlib import Path

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from flask import Flask

THREADS = 6
MAX_HEADER_BYTES = 16_000


def listening(
    app: Flask, address: str, port: int, max_body_bytes: int, certificate: Path | None = None
) -> wsgi.Server:
    """Return a server that has its port, ready for `serve`. With a certificate it speaks TLS."""
    server = wsgi.Server(
        (address, port), app, THREADS, "endoscore", request_queue_size=64, shutdown_timeout=1
    )
    server.max_request_body_size = max_body_bytes
    server.max_request_header_size = MAX_HEADER_BYTES
    if certificate:
        server.ssl_adapter = BuiltinSSLAdapter(str(certificate), str(certificate))
    # Browsers drop their first handshake, which is not worth a line in the log.
    server.error_log = lambda *_, **__: None  # type: ignore[method-assign]
    server.prepare()
    return server
