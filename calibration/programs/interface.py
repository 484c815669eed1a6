"""What `train` and `evaluate` need to know of a program. Nothing here is slow to import."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from endoscore.calibration import programs
from endoscore.console import OnProgress, Stage

if TYPE_CHECKING:
    from endoscore.calibration.evaluation.results import Evaluation
    from endoscore.calibration.training.run import TrainingRun
    from endoscore.edge.scoring.site import SiteProfile
    from endoscore.engines.bundle import Bundle

OwnOptions = TypeVar("OwnOptions")


@dataclass(frozen=True)
class NoOptions:
    """The options of a program that adds none to `train`."""


class Learner(ABC, Generic[OwnOptions]):
    """Trains one program's models, and measures them."""

    OPTIONS: ClassVar[type] = NoOptions  # a dataclass, whose fields become options of `train`
    backbone: ClassVar[str] = "convnextv2_atto"

    @abstractmethod
    def train(
        self, datasets: Sequence[str], options: OwnOptions, run: TrainingRun, stage: Stage
    ) -> Evaluation | None:
        """Write a bundle. Under `torchrun`, only the first process has results."""

    @abstractmethod
    def evaluate(
        self, bundle: Bundle, dataset: Path, site: SiteProfile | None, on_progress: OnProgress
    ) -> Evaluation:
        """Measure a bundle on labelled pictures, through the path that is deployed."""


def learner_of(program: str) -> Learner[Any]:
    return import_module(f"{programs.__name__}.{program}.program").LEARNER
