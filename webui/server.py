"""Serve the pages: on loopback, and to paired tablets over TLS alone."""

import http.client
import logging
import signal
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from cheroot import wsgi
from flask import Flask

from endoscore.edge.live import locks
from endoscore.edge.live.watchdog import Watchdog
from endoscore.edge.network import named_certificate
from endoscore.edge.settings import Web
from endoscore.edge.store.procedures import Store
from endoscore.edge.web_server import listening
from endoscore.webui.access import Access
from endoscore.webui.app import create_app
from endoscore.webui.guard import MAX_UPLOAD_BYTES

LOOK_EVERY_S = 0.25
MAX_BODY_BYTES = max(MAX_UPLOAD_BYTES.values())

log = logging.getLogger(__name__)


class Listeners:
    """A port that is taken is tried again, because nothing else should stop for it."""

    def __init__(self, app: Flask, data: Path, web: Web) -> None:
        self._app = app
        self._data = data
        self._web = web
        self._access = Access(data)
        self.port: int | None = None
        self._loopback: wsgi.Server | None = None
        self._tablets: wsgi.Server | None = None
        self._trouble = ""

    def _serve(self, address: str, port: int, certificate: Path | None = None) -> wsgi.Server:
        server = listening(self._app, address, port, MAX_BODY_BYTES, certificate)
        threading.Thread(target=server.serve, daemon=True).start()
        return server

    def _open_loopback(self) -> None:
        self._loopback = self._serve("127.0.0.1", self._web.port)
        self.port = int(self._loopback.bind_addr[1])
        (self._data / "web.port").write_text(f"{self.port}\n")
        log.info("the touchscreen is at http://127.0.0.1:%d/", self.port)

    def _open_to_tablets(self) -> None:
        address = str(self._web.tablet_address)
        certificate = self._access.certificate
        fingerprint = named_certificate(certificate)
        self._tablets = self._serve(address, self._web.tablet_port, certificate)
        log.info("tablets see the fingerprint %s", fingerprint)

    def keep_open(self) -> None:
        try:
            if self.port is None:
                self._open_loopback()
            if self._tablets is None and self._access.admits_tablets:
                self._open_to_tablets()
            elif self._tablets and not self._access.admits_tablets:
                self._tablets.stop()
                self._tablets = None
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
        for server in filter(None, (self._loopback, self._tablets)):
            server.stop()


def serve(data: Path, web: Web) -> None:
    # A flag and not an exception, which could strike while a listener is half closed.
    stops: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: stops.append(received))
    # One connection stays open, or SQLite would checkpoint after every request.
    with locks.hold(data, "web"), closing(Store(data)):
        watchdog = Watchdog()
        app = create_app(data)
        app.extensions["endoscore"].jobs.start()
        with closing(Listeners(app, data, web)) as listeners:
            while not stops:
                listeners.keep_open()
                if listeners.port is None or listeners.answers():
                    watchdog.ping()
                time.sleep(LOOK_EVERY_S)
