"""`endoscore train`."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibration.commands.options import require
from edge.commands.options import ProgramName
from engines.console import (
    OnProgress,
    Stage,
    progress_bar,
    say,
)
from engines.errors import InputError

if TYPE_CHECKING:
    from calibration.colitis.public import PublicSet
    from calibration.datasets import DataSet
    from calibration.plan import Plan
    from calibration.results import Results
    from engines.manifest import Scale

app = typer.Typer()


class Method(str, Enum):
    svm = "svm"
    adaboost = "adaboost"
    network = "network"


@contextmanager
def stages() -> Iterator[Stage]:
    """Show a bar for each stage, or in a log a line for each tenth."""
    with progress_bar() as bar:

        def stage(title: str) -> OnProgress:
            say(f"{title} ...")
            for earlier in bar.task_ids:
                bar.remove_task(earlier)
            task = bar.add_task("", total=1)

            def report(share: float) -> None:
                if bar.disable and int(10 * share) > int(10 * bar.tasks[0].completed):
                    say(f"  {share:.0%}")
                bar.update(task, completed=share)

            return report

        yield stage


def _train_colitis(
    paths: list[Path], public: DataSet, scale: Scale, plan: Plan, stage: Stage
) -> Results | None:
    from calibration.colitis.train import train
    from calibration.datasets import DataSet, read_dataset
    from calibration.results import Results, Table

    own = [DataSet.of(read_dataset(path, scale)) for path in paths]
    figures = train(DataSet.joined([public, *own]), scale, plan, stage)
    if figures is None:
        return None
    table = Table("On held-out patients", ("figure", "value (95% interval)"), figures.rows())
    return Results(figures.record(), [table], figures.beats_a_constant)


def _train_other(
    program: ProgramName,
    paths: list[Path],
    plan: Plan,
    trials: int,
    methods: list[Method],
    stage: Stage,
) -> Results | None:
    if program == ProgramName.skin:
        from calibration.skin import train as signs
        from calibration.skin.labels import read_ratings

        return signs.train(*read_ratings(paths), plan, stage)
    if program == ProgramName.ema:
        from calibration.ema import train as slides
        from calibration.ema.slides import read_slides

        labelled = [one for path in paths for one in read_slides(path)]
        return slides.train(labelled, plan, [method.value for method in methods], stage)
    from calibration.hysteroscopy import train as lesions
    from calibration.hysteroscopy.boxes import read_boxes

    return lesions.train([one for path in paths for one in read_boxes(path)], plan, trials, stage)


def _accepted(sets: list[PublicSet], accept_terms: bool) -> list[PublicSet]:
    for one in sets:
        say(one.terms)
    if sets and not accept_terms and not typer.confirm("Accept these terms?", err=True):
        raise InputError("the terms were not accepted, so nothing was downloaded.")
    return sets


@app.command()
def train(
    datasets: Annotated[
        list[str],
        typer.Argument(
            metavar="DATASET...",
            help="Class folders, CSV, COCO or LabelMe; or limuc, hyperkvasir or both.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The new folder to write.")],
    program: Annotated[ProgramName, typer.Option(case_sensitive=False)] = ProgramName.colitis,
    minutes: Annotated[
        float | None, typer.Option(min=0.1, max=10_000, help="Train for this long, all told.")
    ] = None,
    backbone: Annotated[
        str | None,
        typer.Option(help="Any timm model, such as resnet50.", show_default="ConvNeXt atto"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    teacher: Annotated[
        list[str] | None,
        typer.Option(help="Colitis: a larger timm model to learn from. Repeatable."),
    ] = None,
    scale: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Colitis: another scale than Mayo.")
    ] = None,
    search: Annotated[
        int,
        typer.Option(metavar="TRIALS", min=0, help="Hysteroscopy: search for the settings first."),
    ] = 0,
    method: Annotated[
        list[Method] | None, typer.Option(help="EmA: compare only these. Repeatable.")
    ] = None,
    archives: Annotated[
        Path, typer.Option(metavar="DIR", help="Where a public set's archives are, or go.")
    ] = Path("datasets"),
    accept_terms: Annotated[
        bool, typer.Option("--accept-terms", help="Accept a public set's terms without asking.")
    ] = False,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Download the archives from here.")
    ] = None,
) -> None:
    """Train a model, and write it as a bundle. Run it again to go on after a kill."""
    started = time.monotonic()
    require("timm", "train")
    from calibration.bundling import check_destination
    from calibration.colitis import public
    from calibration.colitis.scales import read_scale
    from edge.programs.colitis import MAYO

    own = {"colitis": teacher or scale, "hysteroscopy": search, "ema": method}
    for name, given in own.items():
        if given and name != program.value:
            raise InputError(f"one of these options is for --program {name} alone. See --help.")
    check_destination(out)
    graded = read_scale(scale) if scale else MAYO
    may_be_public = program == ProgramName.colitis and not scale
    named = {
        name: public.named(name) if may_be_public and not Path(name).exists() else []
        for name in datasets
    }
    sets = _accepted([one for its in named.values() for one in its], accept_terms)
    paths = [Path(name) for name, its in named.items() if not its]
    from calibration import cluster, network
    from calibration.plan import Plan

    on_video = program in (ProgramName.colitis, ProgramName.hysteroscopy)
    default = network.V1_WEIGHTS if on_video else network.DEFAULT_BACKBONE
    for name in (backbone or default, *(teacher or ())):
        network.check_backbone(name)
    with cluster.joined(), stages() as stage:
        fetching = time.monotonic()
        data = public.load(sets, archives, mirror, stage)
        started += time.monotonic() - fetching  # a download is not training
        plan = Plan(out, backbone or default, teacher or (), minutes, seed, started)
        if program == ProgramName.colitis:
            results = _train_colitis(paths, data, graded, plan, stage)
        else:
            results = _train_other(program, paths, plan, search, method or list(Method), stage)
    if results:  # under torchrun, only the first process has any
        shutil.rmtree(plan.work, ignore_errors=True)
        results.show()
        for published in filter(None, (one.published for one in sets)):
            print(published)
        if results.beats_a_constant:
            say(f"Wrote {out}. Use it with `endoscore score --model {out}`.")
        else:
            say(
                f"Wrote {out}, but do not use it: on held-out patients it is not shown to be "
                "better than one constant answer. Check the labels, add pictures or train longer."
            )
