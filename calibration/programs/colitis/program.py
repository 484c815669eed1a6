"""Train and evaluate the colitis program."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from endoscore.calibration.programs.interface import Learner
from endoscore.console import OnProgress, Stage, say
from endoscore.errors import InputError

if TYPE_CHECKING:
    from endoscore.calibration.evaluation.results import Evaluation
    from endoscore.calibration.training.run import TrainingRun
    from endoscore.edge.scoring.site import SiteProfile
    from endoscore.engines.bundle import Bundle


@dataclass(frozen=True)
class Options:
    """What `train` takes for colitis alone."""

    teacher: Annotated[
        list[str] | None,
        typer.Option(help="Colitis: a larger timm model to learn from. Repeatable."),
    ] = None
    scale: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Colitis: another scale than Mayo.")
    ] = None
    archives: Annotated[
        Path,
        typer.Option(metavar="DIR", help="Colitis: where limuc's or hyperkvasir's archives go."),
    ] = Path("datasets")
    accept_terms: Annotated[
        bool, typer.Option("--accept-terms", help="Accept a public set's terms without asking.")
    ] = False
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Download the archives from here.")
    ] = None


def _accept(terms: list[str], without_asking: bool) -> None:
    for text in terms:
        say(text)
    if terms and not without_asking and not typer.confirm("Accept these terms?", err=True):
        raise InputError("the terms were not accepted, so nothing was downloaded.")


class ColitisLearner(Learner[Options]):
    """Learns grades from stills: a clinic's own, a public set's, or both."""

    OPTIONS = Options
    backbone = "convnext_atto.d2_in1k"

    def train(
        self, datasets: Sequence[str], options: Options, run: TrainingRun, stage: Stage
    ) -> Evaluation | None:
        from endoscore.calibration.data.datasets import DataSet, read_dataset
        from endoscore.calibration.programs.colitis import public
        from endoscore.calibration.programs.colitis.scales import read_scale
        from endoscore.calibration.programs.colitis.train import train
        from endoscore.edge.programs.colitis.clinical import MAYO

        scale = read_scale(options.scale) if options.scale else MAYO
        named = {
            name: [] if options.scale or Path(name).exists() else public.named(name)
            for name in datasets
        }
        sets = [public_set for its in named.values() for public_set in its]
        fetching = time.monotonic()
        _accept([public_set.terms for public_set in sets], options.accept_terms)
        fetched = public.load(sets, options.archives, options.mirror, stage)
        started = run.started + time.monotonic() - fetching  # a download is not training
        run = replace(run, teachers=options.teacher or (), started=started)
        own = [DataSet.of(read_dataset(Path(name), scale)) for name in named if not named[name]]
        results = train(DataSet.joined([fetched, *own]), scale, run, stage)
        published = [public_set.published for public_set in sets if public_set.published]
        return results and replace(results, remarks=published)

    def evaluate(
        self, bundle: Bundle, dataset: Path, site: SiteProfile | None, on_progress: OnProgress
    ) -> Evaluation:
        from endoscore.calibration.programs.colitis.evaluation import evaluate
        from endoscore.edge.programs.colitis.scorer import Scorer

        return evaluate(Scorer.on_cpu(bundle, site), dataset, on_progress)


LEARNER = ColitisLearner()
