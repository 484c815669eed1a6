"""Train and evaluate the EmA program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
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


class Method(str, Enum):
    """The ways of classing a slide that `train` compares."""

    svm = "svm"
    adaboost = "adaboost"
    network = "network"


@dataclass(frozen=True)
class Options:
    """What `train` takes for EmA alone."""

    method: Annotated[
        list[Method] | None, typer.Option(help="EmA: compare only these. Repeatable.")
    ] = None
    positive: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="EmA: a plain positive. Repeatable.")
    ] = None
    negative: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="EmA: a plain negative. Repeatable.")
    ] = None


class EmaLearner(Learner[Options]):
    """Learns the classes of slides, by the best of several methods."""

    OPTIONS = Options

    def train(
        self, datasets: Sequence[str], options: Options, run: TrainingRun, stage: Stage
    ) -> Evaluation | None:
        from endoscore.calibration.programs.ema.slides import read_slides
        from endoscore.calibration.programs.ema.train import train

        slides = [slide for name in datasets for slide in read_slides(Path(name))]
        return train(slides, run, options, stage)

    def evaluate(
        self, bundle: Bundle, dataset: Path, site: SiteProfile | None, on_progress: OnProgress
    ) -> Evaluation:
        from endoscore.calibration.programs.ema.evaluation import evaluate
        from endoscore.calibration.programs.ema.slides import read_slides
        from endoscore.edge.programs.ema.manifest import EmaManifest
        from endoscore.engines.runtime.onnx_runner import OnnxRunner

        manifest = bundle.manifest_of(EmaManifest)
        return evaluate(OnnxRunner.open(bundle), manifest, read_slides(dataset))


LEARNER = EmaLearner()
