"""`endoscore train`, `evaluate` and `calibrate`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.commands.files import Site, open_scorer
from engines.console import AsJson, Model, OnProgress, Stage, emit, progress_bar, say, show_table
from engines.errors import InputError

if TYPE_CHECKING:
    from edge.scoring.frame import Frame

app = typer.Typer()


class Program(str, Enum):
    colitis = "colitis"


def _require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"this needs {module}. In the checkout, run: pip install '.[{extra}]'")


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


@app.command()
def train(
    dataset: Annotated[
        str,
        typer.Argument(
            help="Class folders, a CSV file, or a public set: limuc, hyperkvasir or both."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The new folder to write.")],
    program: Annotated[Program, typer.Option(case_sensitive=False)] = Program.colitis,
    minutes: Annotated[
        float | None, typer.Option(min=0.1, max=10_000, help="Train for this long, all told.")
    ] = None,
    backbone: Annotated[str, typer.Option(help="Any timm model.")] = "convnextv2_atto",
    teacher: Annotated[
        list[str] | None, typer.Option(help="A larger timm model to learn from. Repeatable.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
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
    """Train a model, and write it as a bundle."""
    _require("timm", "train")
    from calibration import public
    from calibration.bundling import check_destination
    from calibration.datasets import DataSet, read_dataset
    from edge.programs.colitis import MAYO

    check_destination(out)
    sets = [] if Path(dataset).exists() else public.named(dataset)
    for one in sets:
        say(one.terms)
    if sets and not accept_terms and not typer.confirm("Accept these terms?", err=True):
        raise InputError("the terms were not accepted, so nothing was downloaded.")
    with stages() as stage:
        if sets:
            data = public.load(sets, archives, mirror, stage)
        else:
            data = DataSet(read_dataset(Path(dataset), MAYO))
        from calibration.train import Plan, train

        figures = train(data, Plan(backbone, teacher or (), minutes, seed), out, stage)
    show_table(("held-out figure", "value (95% interval)"), figures.rows())
    for one in sets:
        if one.published:
            print(one.published)
    say(f"Wrote {out}. Use it with `endoscore score --model {out}`.")


@app.command()
def evaluate(
    dataset: Annotated[Path, typer.Argument(help="Class folders or a CSV file: stills or videos.")],
    model: Model = None,
    site: Site = None,
    as_json: AsJson = False,
    report: Annotated[Path, typer.Option(metavar="OUT.html")] = Path("evaluation.html"),
) -> None:
    """Measure a model's agreement with graders, and write a page about it."""
    from calibration import evaluation
    from calibration.datasets import read_dataset
    from calibration.figures import figures_of, rounded, shown
    from calibration.report import evaluation_page

    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: the report is a web page. Name a .html file.")
    scorer = open_scorer(model, site)
    examples = read_dataset(dataset, scorer.manifest.scale)
    with progress_bar() as bar:
        task = bar.add_task("Scoring", total=1)
        cases, errors = evaluation.evaluate(
            scorer, examples, lambda share: bar.update(task, completed=share)
        )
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
    report.parent.mkdir(parents=True, exist_ok=True)
    page = evaluation_page(str(dataset), scorer, cases, figures)
    report.write_text(page, encoding="utf-8", errors="replace")
    say(f"Wrote {report}.")
    raise typer.Exit(int(bool(errors)))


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
    from edge.scoring.site import ACTIVE_PROFILE
    from edge.settings import read_settings
    from edge.video.inputs import is_media
    from engines.bundle import Bundle
    from engines.disk import write_whole

    if activate and not (data and data.is_dir()):
        raise InputError("--activate needs the box's data folder. Add --data DIR.")
    if is_media(out):
        raise InputError(f"{out}: a profile would overwrite it. Name a .json file.")
    bundle = Bundle.open(model or (read_settings(data).engine.bundle if data else None))
    examples = read_dataset(graded, bundle.manifest.scale) if graded else None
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
    from edge.video.recordings import Recording

    if source == PHANTOM or Capture(source=source or ".").is_live:
        from edge.live.watching import live_frames

        yield live_frames(source, data, live_s), live_s
    else:
        with closing(Recording(Path(source))) as recording:
            yield recording, recording.duration_s
