"""Serve the pages: on loopback with waitress, and to paired tablets over TLS alone."""

import http.client
import logging
import signal
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import waitress
from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from flask import Flask

from edge.live import locks
from edge.live.watchdog import Watchdog
from edge.settings import Web
from edge.store.procedures import Store
from webui.access import Access
from webui.app import create_app
from webui.guard import MAX_FORM_BYTES, MAX_UPLOAD_BYTES

LOOK_EVERY_S = 0.25
MAX_BODY_BYTES = max(MAX_UPLOAD_BYTES.values())

log = logging.getLogger(__name__)


class Listeners:
    """A port that is taken is tried again, because nothing else should stop for it."""

    def __init__(self, app: Flask, data: Path, web: Web) -> None:
        self._app, self._data, self._web, self._access = app, data, web, Access(data)
        self.port: int | None = None
        self._tablets: wsgi.Server | None = None
        self._trouble = ""

    def _open_loopback(self) -> None:
        server = waitress.create_server(
            self._app,
            host="127.0.0.1",
            port=self._web.port,
            threads=6,
            ident="endoscore",
            max_request_body_size=MAX_BODY_BYTES,
        )
        threading.Thread(target=server.run, daemon=True).start()
        self.port = int(server.effective_port)
        (self._data / "web.port").write_text(f"{self.port}\n")
        log.info("the touchscreen is at http://127.0.0.1:%d/", self.port)

    def _open_to_tablets(self) -> None:
        # waitress has no TLS.
        server = wsgi.Server((str(self._web.tablet_address), self._web.tablet_port), self._app)
        server.ssl_adapter = BuiltinSSLAdapter(*[str(self._access.certificate)] * 2)
        server.max_request_body_size, server.max_request_header_size = (
            MAX_BODY_BYTES,
            MAX_FORM_BYTES,
        )
        # Browsers drop their first handshake, which is not worth a line in the log.
        server.error_log = lambda *_, **__: None  # type: ignore[method-assign]
        server.prepare()
        threading.Thread(target=server.serve, daemon=True).start()
        self._tablets = server

    def keep_open(self) -> None:
        try:
            if self.port is None:
                self._open_loopback()
            if self._tablets is None and self._access.admits_tablets:
                self._open_to_tablets()
            elif self._tablets and not self._access.admits_tablets:
                self.close()
        except OSError as error:
            if str(error) != self._trouble:
                log.error("cannot listen (%s). Choose another port with --port.", error)
            self._trouble = str(error)

    def answers(self) -> bool:
        asking = http.client.HTTPConnection("127.0.0.1", self.port, timeout=2)
        with suppress(OSError, http.client.HTTPException), closing(asking):
            asking.request("HEAD", "/static/app.js")
            return asking.getresponse().status == 200
        return False

    def close(self) -> None:
        if self._tablets:
            self._tablets.stop()
            self._tablets = None


def serve(data: Path, web: Web) -> None:
    # A flag and not an exception, which could strike while a listener is half closed.
    stops: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: stops.append(received))
    logging.getLogger("waitress").setLevel(logging.ERROR)
    # One connection stays open, or SQLite would checkpoint after every request.
    with locks.hold(data, "web"), closing(Store(data)):
        watchdog, app = Watchdog(), create_app(data)
        app.extensions["endoscore"].errands.start()
        with closing(Listeners(app, data, web)) as listeners:
            while not stops:
                listeners.keep_open()
                if listeners.port is None or listeners.answers():
                    watchdog.ping()
                time.sleep(LOOK_EVERY_S)
