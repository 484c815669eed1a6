"""Report progress to whoever started this process: systemd, or `endoscore run`."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PING_EVERY_S = 0.25


class Watchdog:
    """Tells whoever started this process that it is still making progress."""

    def __init__(self) -> None:
        address = os.environ.pop("NOTIFY_SOCKET", "")  # so that no child can ping for us
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._pinged_at = 0.0

    def ping(self) -> None:
        """Call this only where a hang would stop the calls."""
        now = time.monotonic()
        if self._address and now - self._pinged_at >= PING_EVERY_S:
            self._pinged_at = now
            self._send()

    @contextmanager
    def patient_for(self, limit_s: float) -> Iterator[None]:
        """Ping for a step that is slow but sound, until `limit_s` after the last real ping.

        A step that hangs is therefore still caught, only later. So is a call that keeps Python's
        interpreter lock, which stops these pings at once.
        """
        ended = threading.Event()

        def stand_in() -> None:
            while not ended.wait(PING_EVERY_S):
                # A first ping would say "ready", and so end the longer time allowed for a start.
                if self._pinged_at and time.monotonic() - self._pinged_at < limit_s:
                    self._send()

        thread = threading.Thread(target=stand_in, name="watchdog", daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def _send(self) -> None:
        with suppress(OSError):  # a stalled supervisor must not stall us
            self._socket.sendto(b"READY=1\nWATCHDOG=1", self._address)
