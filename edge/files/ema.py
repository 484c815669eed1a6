"""Class a slide."""

from pathlib import Path

import cv2
import numpy as np

from edge.files.reading import ForReview, Result, Wanted
from edge.programs import ema
from edge.scoring.gate import softmax
from edge.scoring.redact import jpeg_of
from edge.video.photographs import read_field
from engines.bundle import Bundle
from engines.console import OnProgress
from engines.manifest import EmaManifest
from engines.onnx_runner import OnnxRunner
from engines.runner import Array


def _pictures(green: Array) -> dict[str, bytes]:
    """Keep the exact pixels too, since a JPEG has another texture and would mislead retraining."""
    exact = np.rint(green * 257).astype(np.uint16)
    is_8_bit = not (exact % 257).any()
    original = cv2.imencode(".png", (exact // 257).astype(np.uint8) if is_8_bit else exact)[1]
    # Every slide is brightened alike, so that a faint one can be read and still looks fainter.
    shown, black = (
        cv2.convertScaleAbs(np.sqrt(255 * ema.gain_of(green) * green)),
        np.zeros(green.shape, np.uint8),
    )
    return {"photograph": jpeg_of(cv2.merge([black, shown, black])), "original": original.tobytes()}


class SlideReader:
    columns: tuple[str, ...] = ("label", "confidence", "flagged", "reason")
    headings: tuple[str, ...] = ("class", "confidence", "needs a person")
    frame_columns: tuple[str, ...] = ()

    def __init__(self, bundle: Bundle) -> None:
        self._manifest, self._runner = bundle.manifest_of(EmaManifest), OnnxRunner.open(bundle)

    def _flag(self, label: str, confidence: float, green: Array) -> str:
        if label in ema.flagged_classes(self._manifest.classes):
            return label
        if sorted(green.shape) != sorted(
            self._manifest.field_size
        ):  # texture depends on the optics
            return "not the size of the training fields"
        return "" if confidence >= self._manifest.min_confidence else "unsure"

    def read(self, path: Path, wanted: Wanted, on_progress: OnProgress | None = None) -> Result:
        green, manifest, label, confidence = read_field(path), self._manifest, None, None
        if not (reason := ema.why_unreadable(green)):
            chances = softmax(
                self._runner.run(ema.model_input(green, manifest))[0] / manifest.temperature
            )
            label, confidence = manifest.classes[chances.argmax()], round(float(chances.max()), 3)
            reason = self._flag(label, confidence, green)
        record = {
            "label": label,
            "confidence": confidence,
            "flagged": bool(reason),
            "reason": reason or None,
        }
        content = {
            "answers": {"label": label} if label else {},
            "confidence": confidence,
            "reason": reason,
        }
        return Result(
            {"score": None, **record},
            [(label, confidence, int(bool(reason)), reason or None)],
            [
                label or "refused",
                f"{confidence:.2f}" if confidence else "",
                (reason, "bold yellow", ""),
            ],
            for_review=ForReview(_pictures(green), content | {"name": path.name})
            if wanted.review
            else None,
        )
