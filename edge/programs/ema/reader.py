"""Class a slide."""

from pathlib import Path

import cv2
import numpy as np

from endoscore.console import OnProgress
from endoscore.edge.media.inputs import Input, name_of
from endoscore.edge.media.photographs import read_field
from endoscore.edge.programs.ema import fields
from endoscore.edge.programs.ema.manifest import EmaManifest
from endoscore.edge.programs.reader import FileResult, ForReview, Wanted
from endoscore.edge.scoring.analysis import softmax
from endoscore.edge.scoring.burned_in_text import find_burned_in_text
from endoscore.edge.scoring.redact import REDACTED, blacken, jpeg_of
from endoscore.engines.bundle import Bundle
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.schema import Array


def _pictures(green: Array) -> dict[str, bytes]:
    """Keep the exact pixels too, since a JPEG has another texture and would mislead retraining."""
    # Every slide is brightened alike, so that a faint one can be read and still looks fainter.
    shown = cv2.convertScaleAbs(np.sqrt(255 * fields.gain_of(green) * green))
    text = find_burned_in_text(cv2.merge([shown] * 3))
    exact = blacken(np.rint(green * 257).astype(np.uint16), text)
    is_8_bit = not (exact % 257).any()
    original = cv2.imencode(".png", (exact // 257).astype(np.uint8) if is_8_bit else exact)[1]
    black = np.zeros(green.shape, np.uint8)
    photograph = jpeg_of(cv2.merge([black, blacken(shown, text), black]), REDACTED)
    return {"photograph": photograph, "original": original.tobytes()}


class SlideReader:
    """Classes a field, and says why a person must read it."""

    columns: tuple[str, ...] = ("label", "confidence", "flagged", "reason")
    headings: tuple[str, ...] = ("class", "confidence", "needs a person")
    frame_columns: tuple[str, ...] = ()

    def __init__(self, bundle: Bundle) -> None:
        self._manifest = bundle.manifest_of(EmaManifest)
        self._runner = OnnxRunner.open(bundle)

    def _flag(self, label: str, confidence: float, green: Array) -> str:
        if label not in (*self._manifest.positive, *self._manifest.negative):
            return label
        if sorted(green.shape) != sorted(
            self._manifest.field_size
        ):  # texture depends on the optics
            return "not the size of the training fields"
        return "" if confidence >= self._manifest.min_confidence else "unsure"

    def read(
        self, path: Input, wanted: Wanted, on_progress: OnProgress | None = None
    ) -> FileResult:
        green = read_field(path)
        manifest = self._manifest
        label = None
        confidence = None
        if not (reason := fields.why_unreadable(green)):
            probabilities = softmax(
                self._runner.run(fields.model_input(green, manifest))[0] / manifest.temperature
            )
            label = manifest.classes[probabilities.argmax()]
            confidence = round(float(probabilities.max()), 3)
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
        return FileResult(
            {"score": None, **record},
            [(label, confidence, int(bool(reason)), reason or None)],
            [
                label or "refused",
                f"{confidence:.2f}" if confidence else "",
                (reason, "bold yellow", ""),
            ],
            for_review=ForReview(_pictures(green), content | {"name": Path(name_of(path)).name})
            if wanted.review
            else None,
        )
