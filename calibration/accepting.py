"""Evaluate a skin, hysteroscopy or EmA bundle."""

from pathlib import Path

from calibration.results import Results
from engines.bundle import Bundle
from engines.manifest import EmaManifest, HysteroscopyManifest, SkinManifest
from engines.onnx_runner import OnnxRunner


def evaluate(bundle: Bundle, dataset: Path) -> Results:
    manifest, runner = bundle.manifest, OnnxRunner.open(bundle)
    if isinstance(manifest, SkinManifest):
        from calibration.skin import evaluation as signs
        from calibration.skin.labels import read_ratings

        return signs.evaluate(runner, manifest, *read_ratings([dataset], manifest.signs))
    if isinstance(manifest, EmaManifest):
        from calibration.ema import evaluation as slides
        from calibration.ema.slides import read_slides

        return slides.evaluate(runner, manifest, read_slides(dataset))
    from calibration.hysteroscopy import evaluation as lesions
    from calibration.hysteroscopy.boxes import read_boxes
    from edge.scoring.analysis import CpuAnalyser

    analyser = CpuAnalyser(runner, manifest.input_size)
    return lesions.evaluate(analyser, read_boxes(dataset), bundle.manifest_of(HysteroscopyManifest))
