"""Train and evaluate the hysteroscopy program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from endoscore.calibration.programs.interface import Learner
from endoscore.console import OnProgress, Stage

if TYPE_CHECKING:
    from endoscore.calibration.evaluation.results import Evaluation
    from endoscore.calibration.training.run import TrainingRun
    from endoscore.edge.scoring.site import SiteProfile
    from endoscore.engines.bundle import Bundle


@dataclass(frozen=True)
class Options:
    """What `train` takes for hysteroscopy alone."""

    search: Annotated[
        int,
        typer.Option(metavar="TRIALS", min=0, help="Hysteroscopy: search for the settings first."),
    ] = 0
    neoplastic: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Hysteroscopy: a neoplastic class. Repeatable."),
    ] = None


class HysteroscopyLearner(Learner[Options]):
    """Learns to find and class lesions from boxes."""

    OPTIONS = Options
    backbone = "convnext_atto.d2_in1k"

    def train(
        self, datasets: Sequence[str], options: Options, run: TrainingRun, stage: Stage
    ) -> Evaluation | None:
        from endoscore.calibration.programs.hysteroscopy.boxes import read_boxes
        from endoscore.calibration.programs.hysteroscopy.train import train

        pictures = [picture for name in datasets for picture in read_boxes(Path(name))]
        return train(pictures, run, options.search, options.neoplastic or (), stage)

    def evaluate(
        self, bundle: Bundle, dataset: Path, site: SiteProfile | None, on_progress: OnProgress
    ) -> Evaluation:
        from endoscore.calibration.programs.hysteroscopy.boxes import read_boxes
        from endoscore.calibration.programs.hysteroscopy.evaluation import evaluate
        from endoscore.edge.programs.hysteroscopy.manifest import HysteroscopyManifest
        from endoscore.edge.scoring.analysis import CpuAnalyser
        from endoscore.engines.runtime.onnx_runner import OnnxRunner

        manifest = bundle.manifest_of(HysteroscopyManifest)
        analyser = CpuAnalyser(OnnxRunner.open(bundle), manifest.input_size)
        return evaluate(analyser, read_boxes(dataset), manifest, site)


LEARNER = HysteroscopyLearner()
