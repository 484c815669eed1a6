"""The latest message from one process to others, with no lock that a hung process could hold."""

import json
import struct
import zlib
from typing import Any

from endoscore.schema import Array

SIZE = 4096
HEADER = struct.Struct("<II")  # length and checksum


class Mailbox:
    """The latest message of one writer, in shared memory."""

    def __init__(self, memory: Array) -> None:
        self._memory = memory.data
        self._last: Any = None

    def put(self, message: object) -> None:
        body = json.dumps(message).encode()
        packet = HEADER.pack(len(body), zlib.crc32(body)) + body
        self._memory[: len(packet)] = packet

    def get(self) -> Any:
        """Return the latest whole message. One that is being written fails its checksum."""
        length, checksum = HEADER.unpack_from(self._memory)
        body = bytes(self._memory[HEADER.size : HEADER.size + length])
        if body and zlib.crc32(body) == checksum:
            self._last = json.loads(body)
        return self._last
