"""Class a procedure's lesions again, once the clinical factors are known."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.content import CaseContent
from endoscore.edge.programs.hysteroscopy.clinical import Factors, encode_factors
from endoscore.edge.programs.hysteroscopy.detections import lesions_in
from endoscore.edge.scoring.analysis import CpuAnalyser
from endoscore.edge.scoring.lesions import iou
from endoscore.engines.bundle import Bundle
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.engines.slots import Slots
from endoscore.errors import BundleError, ReviewError

SAME_LESION = 0.3


@lru_cache(1)
def _analyser(engine: str, *folders: Path | None) -> CpuAnalyser:
    for folder in filter(None, folders):
        try:
            if (bundle := Bundle.open(folder)).id == engine:
                return CpuAnalyser(OnnxRunner.open(bundle), bundle.manifest.input_size)
        except BundleError:
            continue
    raise ReviewError(
        "The engine that saw this case is gone, so it cannot take factors. Class it yourself."
    )


def lesions_with(
    factors: Factors, content: CaseContent, classes: tuple[str, ...], data: Path, named: Path | None
) -> dict[int, dict[str, Any]]:
    """Return each lesion's new answer. One that is not found again keeps its class."""
    if not factors or not content.items:
        return {}
    analyser = _analyser(content.engine, Slots(data).folder / content.engine, named)
    files = {picture.time: picture.file for picture in content.pictures}
    answers = {}
    for number, time, lesion in content.items:
        frame = read_still(data / files[time])
        found = lesions_in(analyser.analyse(frame, frame.screen, encode_factors(factors)).outputs)
        shared = iou(np.array(lesion["corners"]), np.array([lesion.corners for lesion in found]))[0]
        if shared.max(initial=0) >= SAME_LESION:
            answers[number] = {"answers": {"label": classes[found[shared.argmax()].kind]}}
    return answers
