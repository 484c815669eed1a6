"""A box's own key. It is locked to the machine, so a copy of the data folder is not the box."""

import socket
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from endoscore.disk import locked, write_whole
from endoscore.engines.bundle import digest
from endoscore.engines.signing import private_pem, read_private

# A Jetson's serial number differs even between boxes that were flashed from one image.
MACHINE_FILES = (Path("/proc/device-tree/serial-number"), Path("/etc/machine-id"))


def _machine() -> bytes:
    found = b"".join(path.read_bytes() for path in MACHINE_FILES if path.exists())
    return digest(found or socket.gethostname().encode()).encode()


def box_key(data: Path) -> Ed25519PrivateKey:
    path = data / "identity" / f"{digest(_machine())[:12]}.key"
    with locked(path.with_name("lock")):
        if not path.exists():
            write_whole(path, private_pem(Ed25519PrivateKey.generate(), _machine()), private=True)
    return read_private(path, _machine())
