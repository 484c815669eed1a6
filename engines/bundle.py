"""A bundle is a folder that holds one model, with a manifest that names each file's hash."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from endoscore.disk import read_limited
from endoscore.engines.manifest import AnyManifest, Manifest
from endoscore.engines.shipped import STARTER
from endoscore.errors import BundleError, explain

MANIFEST = "manifest.json"
CPU_MODEL = "int8.onnx"
GPU_MODEL = "fp16.onnx"
WEIGHTS = "weights.safetensors"
REFERENCE = "reference.npz"
CARD = "MODEL_CARD.md"
MAX_FILE_BYTES = 2_000_000_000

ADVICE = "Copy the bundle again, or train it anew."

OwnManifest = TypeVar("OwnManifest", bound=Manifest)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def id_of(manifest: bytes) -> str:
    return digest(manifest)[:12]


@dataclass(frozen=True)
class Bundle:
    """One model on disk, whose files have been checked against its manifest."""

    path: Path
    manifest: Manifest
    id: str  # the manifest's hash, so it covers the weights and the thresholds alike

    @classmethod
    def open(cls, path: Path | None = None) -> "Bundle":
        """Open the bundle at `path`, or the starter, and check that it is whole."""
        path = path or STARTER
        try:
            content = read_limited(path / MANIFEST)
            manifest = AnyManifest.model_validate_json(content)
        except OSError as error:
            raise BundleError(
                f"{path}: not a bundle ({MANIFEST}: {error.strerror}). "
                "Name a folder that `endoscore train` wrote."
            ) from error
        except ValidationError as error:
            raise BundleError(f"{path}: bad manifest ({explain(error)}). {ADVICE}") from error
        bundle = cls(path, manifest, id_of(content))
        for name in sorted({*manifest.files, REFERENCE}):
            bundle.read(name)
        return bundle

    def manifest_of(self, kind: type[OwnManifest]) -> OwnManifest:
        """Return the manifest with its program's own fields, or refuse another program's."""
        if self.manifest.program != (wanted := kind.model_fields["program"].default):
            raise BundleError(
                f"{self.path}: a {self.manifest.program} bundle. Name one for {wanted}."
            )
        if isinstance(self.manifest, kind):
            return self.manifest
        try:
            return kind.model_validate(self.manifest.model_dump())
        except ValidationError as error:
            raise BundleError(f"{self.path}: bad manifest ({explain(error)}). {ADVICE}") from error

    def read(self, name: str) -> bytes:
        """Return a file's content, having checked those very bytes against the manifest."""
        try:
            content = read_limited(self.path / name, MAX_FILE_BYTES)
        except OSError as error:
            raise BundleError(f"{self.path}: {name}: {error.strerror}. {ADVICE}") from error
        if digest(content) != self.manifest.files.get(name):
            raise BundleError(f"{self.path}: {name} is damaged or was changed. {ADVICE}")
        return content
