"""`endoscore score`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engines.console import AsJson, Model, emit, printable, progress_bar, say, show_table
from engines.errors import InputError

if TYPE_CHECKING:
    from rich.text import Text

    from edge.files import Scored
    from edge.scoring.scorer import Scorer
    from edge.scoring.timeline import Summary
    from engines.manifest import Scale

app = typer.Typer()

Site = Annotated[
    Path | None, typer.Option(metavar="PROFILE", help="A profile from `endoscore calibrate`.")
]


def open_scorer(model: Path | None, site: Path | None) -> Scorer:
    from edge.scoring.scorer import Scorer
    from edge.scoring.site import SiteProfile
    from engines.bundle import Bundle

    bundle, profile = Bundle.open(model), SiteProfile.read(site) if site else None
    if profile and profile.fit and not profile.fits(bundle):
        say(f"{site}: its thresholds belong to another engine and are not used. Calibrate again.")
    return Scorer.on_cpu(bundle, profile)


def summary_cells(summary: Summary, scale: Scale) -> list[str | Text]:
    """Return a result's score, severity, share assessable and time at each grade."""
    from rich.text import Text

    if summary.score is None:
        return [Text(" - ", "reverse"), "", f"{summary.assessable:.0%}", f"{summary.reason}"]
    grade = scale.grades[summary.score]
    numeral = Text.assemble((f" {summary.score} ", f"black on {grade.colour}"), f" {grade.name}")
    times = [f"{at}: {time:.1f} s" for at, time in enumerate(summary.seconds_at_grade) if time]
    return [numeral, f"{summary.severity:.2f}", f"{summary.assessable:.0%}", ", ".join(times)]


SUMMARY_COLUMNS = ("score", "severity", "assessable", "time at each grade, or why none")


def _expand(paths: list[Path], evidence: Path | None) -> tuple[list[Path], list[InputError]]:
    from edge.video.inputs import find_inputs

    found, errors = [], []
    for path in paths:
        inputs = find_inputs(path) if path.is_dir() else [path]
        if not inputs:
            errors.append(InputError(f"{path}: holds no pictures or videos. Check the path."))
        # An earlier run may have left its evidence inside the folder.
        earlier = evidence and path.resolve() in evidence.resolve().parents and evidence.resolve()
        found += [one for one in inputs if not earlier or earlier not in one.resolve().parents]
    return found, errors


def _check_sheets(*sheets: Path | None) -> None:
    from edge.video.inputs import is_media

    named = [sheet.resolve() for sheet in sheets if sheet]
    for sheet in named:
        if is_media(sheet) or named.count(sheet) > 1:
            raise InputError(f"{sheet}: a table would overwrite it. Name a new .csv file.")


def _record(scored: Scored) -> dict[str, object]:
    warning = {"warning": scored.warning} if scored.warning else {}
    return {"input": str(scored.path), **scored.summary.model_dump(), **warning}


@app.command()
def score(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", readable=False)],
    as_json: AsJson = False,
    csv: Annotated[Path | None, typer.Option(metavar="OUT.csv", help="A row an input.")] = None,
    frames: Annotated[Path | None, typer.Option(metavar="OUT.csv", help="A row a frame.")] = None,
    evidence: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Evidence frames and timeline pictures.")
    ] = None,
    model: Model = None,
    site: Site = None,
) -> None:
    """Score stills, recordings and folders of them."""
    from edge import exports
    from edge.files import score_paths

    _check_sheets(csv, frames)
    scorer = open_scorer(model, site)
    scale = scorer.manifest.scale
    inputs, errors = _expand(paths, evidence)
    for error in errors:
        say(error)
    failed, done, rows = bool(errors), 0, []
    with (
        exports.open_sheet(csv, exports.result_columns(scale)) as result_sheet,
        exports.open_sheet(frames, exports.FRAME_COLUMNS) as frame_sheet,
        progress_bar() as bar,
    ):
        task = bar.add_task("Scoring", total=len(inputs))

        def within_one(share: float) -> None:
            bar.update(task, completed=done + share)

        for path, scored in score_paths(scorer, inputs, bool(evidence), within_one):
            done += 1
            bar.update(task, completed=done, description=printable(f"Scored {path.name[:40]}"))
            if isinstance(scored, InputError):
                failed = True
                say(scored)
                continue
            if scored.warning:
                say(f"{path}: {scored.warning}.")
            if result_sheet:
                result_sheet.add(exports.result_row(scored))
            if frame_sheet:
                for row in exports.frame_rows(scored):
                    frame_sheet.add(row)
            if evidence:
                exports.write_evidence(scored, scale, evidence)
            if as_json:
                emit(_record(scored))
            else:
                rows.append([str(path), *summary_cells(scored.summary, scale)])
    if rows:
        show_table(("input", *SUMMARY_COLUMNS), rows)
    raise typer.Exit(int(failed))
