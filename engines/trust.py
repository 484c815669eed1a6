"""The public keys whose packages a box installs. A new box has none."""

from pathlib import Path

from endoscore.disk import write_whole
from endoscore.engines.signing import fingerprint, public_pem, read_public

FOLDER = "trusted"


def trusted_keys(data: Path) -> set[bytes]:
    return set(map(read_public, (data / FOLDER).glob("*.pub")))


def _path(data: Path, public: bytes) -> Path:
    return data / FOLDER / f"{fingerprint(public)}.pub"


def trust(data: Path, public: bytes) -> None:
    data.mkdir(0o700, parents=True, exist_ok=True)
    (data / FOLDER).mkdir(exist_ok=True)
    write_whole(_path(data, public), public_pem(public))


def distrust(data: Path, public: bytes) -> None:
    for path in (data / FOLDER).glob("*.pub"):
        if read_public(path) == public:
            path.unlink()
