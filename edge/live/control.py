"""Requests to the scorer, over a socket in the data folder that only its owner can reach."""

import json
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from endoscore.errors import BoxError, EndoscoreError

SOCKET = "control.sock"
ANSWER_WITHIN_S = 3.0
MAX_BYTES = 4096


@contextmanager
def _address(data: Path) -> Iterator[str]:
    """A socket's path may be only 107 bytes long, and this one always is shorter."""
    folder = os.open(data, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)


def request(data: Path, action: str) -> str:
    """Ask the running scorer to act, and return what it did."""
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client, _address(data) as address:
            client.bind("")  # an address of our own, for the answer
            client.settimeout(ANSWER_WITHIN_S)
            client.connect(address)
            client.send(json.dumps([action, time.monotonic() + ANSWER_WITHIN_S / 2]).encode())
            done, text = json.loads(client.recv(MAX_BYTES))
    except PermissionError as error:
        raise BoxError(f"{data}: permission denied. Run this as the box's user.") from error
    except OSError as error:
        raise BoxError(f"{data}: no box is ready there. Start one with `endoscore run`.") from error
    if not done:
        raise BoxError(text)
    return text


class Control:
    """The socket at which the scorer takes presses from other processes."""

    def __init__(self, data: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        (data / SOCKET).unlink(missing_ok=True)
        with _address(data) as address:
            self.socket.bind(address)
        (data / SOCKET).chmod(0o600)

    def answer(self, act: Callable[[str], str]) -> None:
        """Carry out the request that is waiting, if there is one."""
        try:
            packet, sender = self.socket.recvfrom(MAX_BYTES)
            action, deadline = json.loads(packet)
            if time.monotonic() > deadline:
                return  # the sender is told that it failed, so it must not happen late
        except (BlockingIOError, ValueError, TypeError):
            return
        try:
            answer = True, act(action)
        except EndoscoreError as error:
            answer = False, str(error)[:500]
        with suppress(OSError, TypeError):
            self.socket.sendto(json.dumps(answer).encode(), sender)
