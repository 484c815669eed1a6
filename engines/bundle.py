"""A bundle is a folder that holds one model, with a manifest that names each file's hash."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from engines.errors import BundleError, explain
from engines.manifest import Manifest

STARTER = Path(__file__).with_name("starter")

MANIFEST = "manifest.json"
CPU_MODEL = "int8.onnx"
GPU_MODEL = "fp16.onnx"
WEIGHTS = "weights.safetensors"
REFERENCE = "reference.npz"
CARD = "MODEL_CARD.md"
HASHED = (CPU_MODEL, GPU_MODEL, WEIGHTS, REFERENCE)

ADVICE = "Copy the bundle again, or train it anew."


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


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
            content = (path / MANIFEST).read_bytes()
            manifest = Manifest.model_validate_json(content)
        except OSError as error:
            raise BundleError(
                f"{path}: not a bundle ({MANIFEST}: {error.strerror}). "
                "Name a folder that `endoscore train` wrote."
            ) from error
        except ValidationError as error:
            raise BundleError(f"{path}: bad manifest ({explain(error)}). {ADVICE}") from error
        bundle = cls(path, manifest, digest(content)[:12])
        for name in HASHED:
            bundle.read(name)
        return bundle

    def read(self, name: str) -> bytes:
        """Return a file's content, having checked those very bytes against the manifest."""
        try:
            content = (self.path / name).read_bytes()
        except OSError as error:
            raise BundleError(f"{self.path}: {name}: {error.strerror}. {ADVICE}") from error
        if digest(content) != self.manifest.files.get(name):
            raise BundleError(f"{self.path}: {name} is damaged or was changed. {ADVICE}")
        return content
