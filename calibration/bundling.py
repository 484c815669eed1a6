"""Write a bundle, whole or not at all."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.programs.colitis import INPUT_SIZE, MAYO, TIMING, VIEWS
from engines.bundle import CARD, CPU_MODEL, HASHED, MANIFEST, Bundle, digest
from engines.errors import InputError
from engines.manifest import Manifest
from engines.onnx_runner import OnnxRunner
from engines.runner import reference_error

# A broken engine misses by whole logits; rounding in FP16 stays ten times below this.
FP16_TOLERANCE = 0.15
INT8_HEADROOM = 3  # CPUs round differently, so allow this many times the error seen here


def check_destination(out: Path) -> None:
    """Refuse before training, not after it."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: already exists. Name a new folder, or remove it first.")
    out.parent.mkdir(parents=True, exist_ok=True)
    TemporaryDirectory(dir=out.parent).cleanup()


def manifest_for(
    backbone: str, thresholds: Mapping[str, object], files: Mapping[str, bytes] | None = None
) -> Manifest:
    return Manifest.model_validate(
        {
            "program": "colitis",
            "backbone": backbone,
            "scale": MAYO,
            "input_size": INPUT_SIZE,
            "views": VIEWS,
            "timing": TIMING,
            "tolerance": {"int8": FP16_TOLERANCE, "fp16": FP16_TOLERANCE},
            "files": {name: digest(content) for name, content in (files or {}).items()},
            **thresholds,
        }
    )


def write_bundle(out: Path, files: Mapping[str, bytes], manifest: Manifest, card: str) -> Bundle:
    with TemporaryDirectory(dir=out.parent, prefix=".") as parent:
        draft = Path(parent, "bundle")
        draft.mkdir()
        for name in HASHED:
            (draft / name).write_bytes(files[name])
        error = reference_error(OnnxRunner(files[CPU_MODEL]), Bundle(draft, manifest, ""))
        allowed = round(max(INT8_HEADROOM * error, FP16_TOLERANCE), 2)
        manifest = manifest.model_copy(
            update={"tolerance": {**manifest.tolerance, "int8": allowed}}
        )
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (draft / CARD).write_text(card, encoding="utf-8")
        if out.is_dir():
            out.rmdir()
        shutil.move(draft, out)
    return Bundle.open(out)
