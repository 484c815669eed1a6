"""Class a procedure's lesions again, once the clinical factors are known."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from edge.programs.hysteroscopy import Factors, encode_factors
from edge.scoring.analysis import CpuAnalyser
from edge.scoring.lesions import lesions_in, overlaps
from edge.store.procedures import Procedure, Store
from edge.video.stills import read_still
from engines.bundle import Bundle
from engines.errors import BundleError, ReviewError
from engines.manifest import HysteroscopyManifest
from engines.onnx_runner import OnnxRunner
from engines.slots import Slots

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
    factors: Factors, store: Store, procedure: Procedure, named: Path | None
) -> dict[int, dict[str, Any]]:
    """Return each lesion's new answer. One that is not found again keeps its class."""
    if not factors or not (items := store.items(procedure.id)):
        return {}
    assert isinstance(procedure.manifest, HysteroscopyManifest)
    analyser = _analyser(procedure.engine, Slots(store.data).folder / procedure.engine, named)
    files, answers = {one.time: one.file for one in store.pictures(procedure.id)}, {}
    for number, time, content in items:
        frame = read_still(store.data / files[time])
        found = lesions_in(analyser.analyse(frame, frame.screen, encode_factors(factors)).outputs)
        shared = overlaps(np.array(content["corners"]), np.array([one.corners for one in found]))[0]
        if shared.max(initial=0) >= SAME_LESION:
            answers[number] = {
                "answers": {"label": procedure.manifest.classes[found[shared.argmax()].kind]}
            }
    return answers
