"""A bundle is a folder that holds one model, with a manifest that names each file's hash."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from engines.disk import read_limited
from engines.errors import BundleError, explain
from engines.manifest import Described, LiveManifest, Manifest, parse_manifest

STARTER = Path(__file__).with_name("starter")

MANIFEST = "manifest.json"
CPU_MODEL = "int8.onnx"
GPU_MODEL = "fp16.onnx"
WEIGHTS = "weights.safetensors"
REFERENCE = "reference.npz"
CARD = "MODEL_CARD.md"
MAX_FILE_BYTES = 2_000_000_000

ADVICE = "Copy the bundle again, or train it anew."

Kind = TypeVar("Kind", bound=Described)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def id_of(manifest: bytes) -> str:
    return digest(manifest)[:12]


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest
    id: str  # the manifest's hash, so it covers the weights and the thresholds alike

    @classmethod
    def open(cls, path: Path | None = None) -> "Bundle":
        """Open the bundle at `path`, or the starter, and check that it is whole."""
        path = path or STARTER
        try:
            content = read_limited(path / MANIFEST)
            manifest = parse_manifest(content)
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

    def manifest_of(self, kind: type[Kind]) -> Kind:
        """Return the manifest, or refuse a bundle of another program."""
        if not isinstance(self.manifest, kind):
            wanted = kind.model_fields["program"].default
            raise BundleError(
                f"{self.path}: a {self.manifest.program} bundle. Name one for {wanted}."
            )
        return self.manifest

    def live_manifest(self) -> LiveManifest:
        if not isinstance(self.manifest, LiveManifest):
            raise BundleError(
                f"{self.path}: a {self.manifest.program} bundle does not run on video."
            )
        return self.manifest

    def read(self, name: str) -> bytes:
        """Return a file's content, having checked those very bytes against the manifest."""
        try:
            content = read_limited(self.path / name, MAX_FILE_BYTES)
        except OSError as error:
            raise BundleError(f"{self.path}: {name}: {error.strerror}. {ADVICE}") from error
        if digest(content) != self.manifest.files.get(name):
            raise BundleError(f"{self.path}: {name} is damaged or was changed. {ADVICE}")
        return content
