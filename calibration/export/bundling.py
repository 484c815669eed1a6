"""Write a bundle, whole or not at all."""

import io
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from endoscore.engines.bundle import CARD, CPU_MODEL, MANIFEST, Bundle, digest
from endoscore.engines.manifest import Manifest, Precision
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.engines.runtime.runner import reference_error
from endoscore.errors import InputError
from endoscore.schema import Array

# A broken engine misses by whole logits; rounding in FP16 stays ten times below this.
FP16_TOLERANCE = 0.15
INT8_HEADROOM = 3  # CPUs round differently, so allow this many times the error seen here


def tolerances(*precisions: Precision) -> dict[Precision, float]:
    return dict.fromkeys(precisions, FP16_TOLERANCE)


def reference_file(inputs: Array, logits: Array) -> bytes:
    np.savez_compressed(content := io.BytesIO(), pictures=inputs, logits=logits)
    return content.getvalue()


def check_destination(out: Path) -> None:
    """Refuse before training, not after it."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: already exists. Name a new folder, or remove it first.")
    out.parent.mkdir(parents=True, exist_ok=True)
    TemporaryDirectory(dir=out.parent).cleanup()


def write_bundle(out: Path, files: Mapping[str, bytes], manifest: Manifest, card: str) -> Bundle:
    """Write the files, and the manifest with their hashes and the measured 8-bit tolerance."""
    hashes = {name: digest(content) for name, content in files.items()}
    manifest = manifest.model_copy(update={"format": manifest.FORMAT, "files": hashes})
    with TemporaryDirectory(dir=out.parent, prefix=".") as parent:
        draft = Path(parent, "bundle")
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)
        if CPU_MODEL in files:
            error = reference_error(OnnxRunner(files[CPU_MODEL]), Bundle(draft, manifest, ""))
            allowed = round(max(INT8_HEADROOM * error, FP16_TOLERANCE), 2)
            tolerance = {**manifest.tolerance, "int8": allowed}
            manifest = manifest.model_copy(update={"tolerance": tolerance})
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (draft / CARD).write_text(card, encoding="utf-8")
        if out.is_dir():
            out.rmdir()
        shutil.move(draft, out)
    return Bundle.open(out)
