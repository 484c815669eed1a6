"""A package is a bundle and its version, signed, in one file."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import IO

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import Field, ValidationError

from endoscore.engines import archive, signing
from endoscore.engines.bundle import CARD, MANIFEST, Bundle, digest, id_of
from endoscore.engines.manifest import AnyManifest, Manifest
from endoscore.errors import BundleError, EndoscoreError, explain
from endoscore.schema import Record

KIND = signing.Envelope("package", max_bytes=500_000_000)
SUFFIX = ".endoscore"
LABEL = "package.json"
MAX_VERSION = 2**53


class Label(Record):
    """What a package adds to its bundle."""

    version: int = Field(ge=1, le=MAX_VERSION)  # the starter's is 0


def version_now() -> int:
    return int(datetime.now(timezone.utc).strftime("%Y%m%d%H%M%S"))


def pack(bundle: Bundle, version: int, key: Ed25519PrivateKey) -> bytes:
    files = {name: bundle.read(name) for name in bundle.manifest.files}
    files |= {name: (bundle.path / name).read_bytes() for name in (MANIFEST, CARD)}
    files[LABEL] = Label(version=version).model_dump_json().encode()
    return signing.sign(KIND, archive.pack(files), key)


@dataclass(frozen=True)
class Package:
    """A package whose signature and hashes have been checked."""

    version: int
    manifest: Manifest
    files: dict[str, bytes]

    @property
    def id(self) -> str:
        return id_of(self.files[MANIFEST])

    @classmethod
    def read(cls, file: IO[bytes], trusted: Container[bytes] | None) -> "Package":
        files = archive.unpack(signing.verify(KIND, file, trusted)[1])
        try:
            version = Label.model_validate_json(files.pop(LABEL, b"")).version
            manifest = AnyManifest.model_validate_json(files.get(MANIFEST, b""))
        except ValidationError as error:
            raise BundleError(
                f"does not suit this software ({explain(error)}). Upgrade endoscore."
            ) from error
        hashes = {name: digest(files[name]) for name in files.keys() - {MANIFEST, CARD}}
        if hashes != manifest.files:
            raise BundleError("its files are not those that its manifest names. Pack it again.")
        return cls(version, manifest, files)

    @classmethod
    def open(cls, path: Path, trusted: Container[bytes] | None) -> "Package":
        try:
            with path.open("rb") as file:
                return cls.read(file, trusted)
        except EndoscoreError as error:
            raise type(error)(f"{path}: {error}") from error


def release_name(package: Package) -> str:
    """A hub and a box both file a release so, and then know its version without opening it."""
    return f"{package.manifest.program}-{package.version}{SUFFIX}"


def releases_in(folder: Path, program: str) -> dict[int, Path]:
    """Return a program's releases, by version."""
    return {int(path.stem.partition("-")[2]): path for path in folder.glob(f"{program}-*{SUFFIX}")}
