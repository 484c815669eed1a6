"""Train and evaluate the skin program."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from endoscore.calibration.programs.interface import Learner, NoOptions
from endoscore.console import OnProgress, Stage

if TYPE_CHECKING:
    from endoscore.calibration.evaluation.results import Evaluation
    from endoscore.calibration.training.run import TrainingRun
    from endoscore.edge.scoring.site import SiteProfile
    from endoscore.engines.bundle import Bundle


class SkinLearner(Learner[NoOptions]):
    """Learns signs from raters' tables."""

    def train(
        self, datasets: Sequence[str], options: NoOptions, run: TrainingRun, stage: Stage
    ) -> Evaluation | None:
        from endoscore.calibration.programs.skin.labels import read_ratings
        from endoscore.calibration.programs.skin.train import train

        return train(*read_ratings(list(map(Path, datasets))), run, stage)

    def evaluate(
        self, bundle: Bundle, dataset: Path, site: SiteProfile | None, on_progress: OnProgress
    ) -> Evaluation:
        from endoscore.calibration.programs.skin.evaluation import evaluate
        from endoscore.calibration.programs.skin.labels import read_ratings
        from endoscore.edge.programs.skin.manifest import SkinManifest
        from endoscore.engines.runtime.onnx_runner import OnnxRunner

        manifest = bundle.manifest_of(SkinManifest)
        return evaluate(OnnxRunner.open(bundle), manifest, *read_ratings([dataset], manifest.signs))


LEARNER = SkinLearner()
