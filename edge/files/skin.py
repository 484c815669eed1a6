"""Read the signs in a photograph of skin."""

from pathlib import Path

import cv2
import numpy as np

from edge.files.reading import ForReview, Result, Wanted
from edge.programs import skin
from edge.records.fhir import loose_observations
from edge.records.observations import sign_observations
from edge.scoring.focus import crispness, middle_of
from edge.scoring.frame import Frame
from edge.scoring.redact import jpeg_of
from edge.scoring.shrink import shrink
from edge.video.photographs import read_photograph
from engines.bundle import Bundle
from engines.console import OnProgress
from engines.manifest import SkinManifest
from engines.onnx_runner import OnnxRunner
from engines.runner import Array

MIN_BRIGHTNESS = 50  # of the brightest tenth, which the darkest skin passes in good light
MAX_WASHED_OUT = 0.3
MIN_CRISPNESS = 1.2


def network_input(photograph: Array, size: int) -> Array:
    frame = Frame.from_rgb(photograph)
    return shrink(frame, frame.screen, size)


def why_unreadable(photograph: Array, size: int) -> str:
    height, width = photograph.shape[:2]
    if min(height, width) < size:
        return f"too small: {width} x {height}, under {size} pixels. Send the original."
    side = min(2 * size, height, width)
    middle = middle_of(network_input(photograph, side))
    red, green = middle[::2, ::2, 0], middle[::2, ::2, 1]
    if np.quantile(np.maximum(red, green), 0.9) < MIN_BRIGHTNESS:
        return "too dark. Retake it in daylight, or with more light on the skin."
    if np.mean(np.minimum(red, green) >= 248) > MAX_WASHED_OUT:
        return "overexposed. Retake it without the flash, and out of direct sun."
    if crispness(cv2.extractChannel(middle, 1)) < MIN_CRISPNESS:
        return "blurred. Retake it from further away, holding still, and tap the lesion to focus."
    return ""


class SignReader:
    headings: tuple[str, ...] = ("signs, or why none",)
    frame_columns: tuple[str, ...] = ()

    def __init__(self, bundle: Bundle) -> None:
        self._manifest, self._engine = bundle.manifest_of(SkinManifest), bundle.id
        self._runner = OnnxRunner.open(bundle)
        self._signs = [sign for sign in self._manifest.signs if not sign.withheld]
        names = (sign.heading for sign in self._signs)
        self.columns: tuple[str, ...] = ("reason", *names)

    def read(self, path: Path, wanted: Wanted, on_progress: OnProgress | None = None) -> Result:
        photograph, manifest = read_photograph(path), self._manifest
        reason = refusal = why_unreadable(photograph, manifest.input_size)
        signs = {}
        if not refusal:
            [logits] = self._runner.run(network_input(photograph, manifest.input_size))
            signs = skin.results_of(logits, manifest)
            reason = (
                "" if signs else "no sign of this model passed its acceptance. Train it on more."
            )
        answers = {key: str(one["value"]) for key, one in signs.items()}
        observations = sign_observations(manifest, answers, "model", "")
        record = {
            "score": None,
            "signs": signs,
            "withheld": {one.key: one.withheld for one in manifest.signs if one.withheld},
            "reason": reason or None,
            "fhir": loose_observations(observations, self._engine),
        }
        told = ", ".join(f"{one.code.display} {one.text}" for one in observations)
        content = {"answers": answers, "reason": reason}
        return Result(
            record,
            [(reason or None, *(answers.get(sign.key) for sign in self._signs))],
            [told or reason],
            for_review=ForReview({"photograph": jpeg_of(photograph)}, content)
            if wanted.review and not refusal
            else None,
        )
