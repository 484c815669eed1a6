"""Read the signs in a photograph of skin."""

import cv2
import numpy as np

from endoscore.console import OnProgress
from endoscore.edge.media.inputs import Input
from endoscore.edge.media.photographs import read_photograph
from endoscore.edge.programs.fhir_observations import loose_observations
from endoscore.edge.programs.reader import FileResult, ForReview, Wanted
from endoscore.edge.programs.skin.manifest import SkinManifest
from endoscore.edge.programs.skin.observations import sign_observations
from endoscore.edge.programs.skin.signs import results_of
from endoscore.edge.scoring.focus import crispness, middle_of
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.scoring.preprocess import preprocess
from endoscore.edge.scoring.redact import jpeg_without_text
from endoscore.engines.bundle import Bundle
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.schema import Array

MIN_BRIGHTNESS = 50  # of the brightest tenth, which the darkest skin passes in good light
MAX_WASHED_OUT = 0.3
MIN_CRISPNESS = 1.2


def network_input(photograph: Array, size: int) -> Array:
    frame = Frame.from_rgb(photograph)
    return preprocess(frame, frame.screen, size)


def why_unreadable(photograph: Array, size: int) -> str:
    height, width = photograph.shape[:2]
    if min(height, width) < size:
        return f"too small: {width} x {height}, under {size} pixels. Send the original."
    side = min(2 * size, height, width)
    middle = middle_of(network_input(photograph, side))
    red = middle[::2, ::2, 0]
    green = middle[::2, ::2, 1]
    if np.quantile(np.maximum(red, green), 0.9) < MIN_BRIGHTNESS:
        return "too dark. Retake it in daylight, or with more light on the skin."
    if np.mean(np.minimum(red, green) >= 248) > MAX_WASHED_OUT:
        return "overexposed. Retake it without the flash, and out of direct sun."
    if crispness(cv2.extractChannel(middle, 1)) < MIN_CRISPNESS:
        return "blurred. Retake it from further away, holding still, and tap the lesion to focus."
    return ""


class SignReader:
    """Reads the signs in a photograph, or says why it cannot."""

    headings: tuple[str, ...] = ("signs, or why none",)
    frame_columns: tuple[str, ...] = ()

    def __init__(self, bundle: Bundle) -> None:
        self._manifest = bundle.manifest_of(SkinManifest)
        self._engine = bundle.id
        self._runner = OnnxRunner.open(bundle)
        self._signs = [sign for sign in self._manifest.signs if not sign.withheld]
        names = (sign.heading for sign in self._signs)
        self.columns: tuple[str, ...] = ("reason", *names)

    def read(
        self, path: Input, wanted: Wanted, on_progress: OnProgress | None = None
    ) -> FileResult:
        photograph = read_photograph(path)
        manifest = self._manifest
        reason = refusal = why_unreadable(photograph, manifest.input_size)
        signs = {}
        if not refusal:
            [logits] = self._runner.run(network_input(photograph, manifest.input_size))
            signs = results_of(logits, manifest)
            reason = (
                "" if signs else "no sign of this model passed its acceptance. Train it on more."
            )
        answers = {key: str(sign["value"]) for key, sign in signs.items()}
        observations = sign_observations(manifest, answers, "model", "")
        record = {
            "score": None,
            "signs": signs,
            "withheld": {sign.key: sign.withheld for sign in manifest.signs if sign.withheld},
            "reason": reason or None,
            "fhir": loose_observations(observations, self._engine),
        }
        told = ", ".join(
            f"{observation.code.display} {observation.text}" for observation in observations
        )
        content = {"answers": answers, "reason": reason}
        return FileResult(
            record,
            [(reason or None, *(answers.get(sign.key) for sign in self._signs))],
            [told or reason],
            for_review=ForReview({"photograph": jpeg_without_text(photograph)}, content)
            if wanted.review and not refusal
            else None,
        )
