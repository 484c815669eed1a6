"""Report progress to whoever started this process: systemd, or `endoscore run`."""

import os
import socket
import time
from contextlib import suppress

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
            with suppress(OSError):  # a stalled supervisor must not stall us
                self._socket.sendto(b"READY=1\nWATCHDOG=1", self._address)
