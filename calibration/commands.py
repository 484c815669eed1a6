"""`endoscore train`, `evaluate` and `calibrate`."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.commands.files import open_model
from edge.commands.options import ProgramName, Site
from engines.console import (
    AsJson,
    Model,
    OnProgress,
    Stage,
    emit,
    progress,
    progress_bar,
    say,
    show_table,
)
from engines.errors import InputError

if TYPE_CHECKING:
    from calibration.datasets import DataSet
    from calibration.plan import Plan
    from calibration.public import PublicSet
    from calibration.results import Results
    from edge.scoring.frame import Frame
    from edge.scoring.scorer import Scorer
    from engines.manifest import Scale

app = typer.Typer()

Report = Annotated[Path, typer.Option(metavar="OUT.html", help="The page to write.")]


class Method(str, Enum):
    svm = "svm"
    adaboost = "adaboost"
    network = "network"


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"this needs {module}. In the checkout, run: pip install '.[{extra}]'")


def check_report(report: Path) -> None:
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: the report is a web page. Name a .html file.")


def write_report(report: Path, page: str) -> None:
    report.parent.mkdir(parents=True, exist_ok=True)
    report.write_text(page, encoding="utf-8", errors="replace")
    say(f"Wrote {report}.")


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
    from calibration.datasets import DataSet, read_dataset
    from calibration.results import Results, Table
    from calibration.train import train

    own = DataSet.of([example for path in paths for example in read_dataset(path, scale)])
    data = replace(
        public, examples=[*public.examples, *own.examples], faults=[*public.faults, *own.faults]
    )
    figures = train(data, scale, plan, stage)
    if figures is None:
        return None
    table = Table("On held-out patients", ("figure", "value (95% interval)"), figures.rows())
    return Results(figures.record(), [table])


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
    from calibration import public
    from calibration.bundling import check_destination
    from calibration.scales import read_scale
    from edge.programs.colitis import MAYO

    own = {"colitis": teacher or scale, "hysteroscopy": search, "ema": method}
    if other := next(
        (name for name, given in own.items() if given and name != program.value), None
    ):
        raise InputError(f"one of these options is for --program {other} alone. See --help.")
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

    default = (
        network.V1_WEIGHTS if program == ProgramName.hysteroscopy else network.DEFAULT_BACKBONE
    )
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
        print(*(one.published for one in sets if one.published), sep="\n", end="\n" * bool(sets))
        say(f"Wrote {out}. Use it with `endoscore score --model {out}`.")


def _evaluate_colitis(scorer: Scorer, dataset: Path, as_json: bool, report: Path) -> bool:
    from calibration import evaluation
    from calibration.datasets import read_dataset
    from calibration.figures import figures_of, rounded, shown
    from calibration.report import evaluation_page

    examples = read_dataset(dataset, scorer.manifest.scale)
    with progress("Scoring", 1) as advance:
        cases, errors = evaluation.evaluate(scorer, examples, advance)
    for error in errors:
        say(error)
    figures = figures_of(cases, len(scorer.manifest.scale.grades))
    marked = {str(case.example.path): case.usable_auroc for case in cases if case.example.spans}
    if as_json:
        by_video = {name: rounded(auroc) for name, auroc in marked.items()}
        emit({**figures.record(), "unreadable": len(errors), "usable_auroc": by_video})
    else:
        by_video_rows = [(f"usable AUROC, {name}", shown(auroc)) for name, auroc in marked.items()]
        show_table(("figure", "value (95% interval)"), figures.rows() + by_video_rows)
    write_report(report, evaluation_page(str(dataset), scorer, cases, figures))
    return not errors


@app.command()
def evaluate(
    dataset: Annotated[
        Path, typer.Argument(help="Labelled as for `train`. Colitis takes videos too.")
    ],
    model: Model = None,
    site: Site = None,
    as_json: AsJson = False,
    report: Report = Path("evaluation.html"),
) -> None:
    """Measure a model's agreement with graders, and write a page about it."""
    from calibration import accepting
    from calibration.pages import render
    from edge.scoring.scorer import Scorer

    check_report(report)
    bundle, profile = open_model(model, site)
    if bundle.manifest.program == "colitis":
        raise typer.Exit(
            int(not _evaluate_colitis(Scorer.on_cpu(bundle, profile), dataset, as_json, report))
        )
    results = accepting.evaluate(bundle, dataset)
    emit(results.record()) if as_json else results.show()
    write_report(report, render("results.html", title=str(dataset), results=results))


@app.command()
def calibrate(
    source: Annotated[str, typer.Argument(metavar="FILE|DEVICE")],
    out: Annotated[Path, typer.Option(metavar="PROFILE", help="The profile to write.")],
    model: Model = None,
    graded: Annotated[
        Path | None,
        typer.Option(metavar="DATASET", help="Graded stills, to refit the temperature."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A box, whose engine and picture to use.")
    ] = None,
    activate: Annotated[bool, typer.Option("--activate", help="Have that box use it.")] = False,
    minutes: Annotated[
        float, typer.Option(min=0.1, max=60, help="How long to watch a device.")
    ] = 3,
) -> None:
    """Fit a profile to a video processor, from a few minutes of unlabelled video."""
    from calibration import site
    from calibration.datasets import read_dataset
    from calibration.survey import Survey
    from edge.live.engine import active_bundle
    from edge.scoring.site import ACTIVE_PROFILE
    from edge.settings import read_settings
    from edge.video.inputs import is_media
    from engines.bundle import Bundle
    from engines.disk import write_whole
    from engines.manifest import ColitisManifest

    if activate and not (data and data.is_dir()):
        raise InputError("--activate needs the box's data folder. Add --data DIR.")
    if is_media(out):
        raise InputError(f"{out}: a profile would overwrite it. Name a .json file.")
    bundle = Bundle.open(model)
    if data and not model:  # the gate that finds usable footage is the colitis engine's
        bundle = active_bundle(
            data, read_settings(data).with_options(engine={"program": "colitis"}).engine
        )
    scale = bundle.manifest_of(ColitisManifest).scale
    examples = (
        [one for one in read_dataset(graded, scale) if one.grade is not None] if graded else None
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    survey = Survey()
    with progress_bar() as bar, _footage(source, data, 60 * minutes) as (frames, seconds):
        task = bar.add_task("Watching", total=seconds)
        for frame in frames:
            survey.add(frame)
            bar.update(task, completed=frame.time)
    calibration = site.calibrate(survey, bundle, examples)
    show_table(("", "before", "after"), calibration.changes)
    for path in (out, *([data / ACTIVE_PROFILE] if data and activate else [])):
        write_whole(path, calibration.profile.model_dump_json(indent=2).encode() + b"\n")
    say(f"Wrote {out}." + " The box uses it from its next procedure on." * activate)


@contextmanager
def _footage(
    source: str, data: Path | None, live_s: float
) -> Iterator[tuple[Iterable[Frame], float | None]]:
    from edge.settings import PHANTOM, Capture
    from edge.video.inputs import open_recording

    if source == PHANTOM or Capture(source=source or ".").is_live:
        from edge.live.watching import live_frames

        yield live_frames(source, data, live_s), live_s
    else:
        with closing(open_recording(Path(source))) as recording:
            yield recording, recording.duration_s
