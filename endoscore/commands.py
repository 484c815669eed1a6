"""`endoscore score` and `evaluate`, which are the Python API with its results written out."""

from __future__ import annotations

import warnings
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from endoscore.calibration.commands.options import Report, check_report, write_report
from endoscore.console import emit, progress, say, show_table
from endoscore.edge.commands.options import (
    AsJson,
    ModelOption,
    ProgramName,
    SiteOption,
    open_store,
    user,
)
from endoscore.engines.shipped import STARTER_PROGRAM
from endoscore.errors import InputError

if TYPE_CHECKING:
    from endoscore.api import Model
    from endoscore.edge.programs.reader import Wanted

app = typer.Typer()


def _open_model(
    bundle: Path | None, site: Path | None, program: str | None = None, data: Path | None = None
) -> Model:
    from endoscore.api import Model
    from endoscore.engines.slots import Slots, no_engine

    if program and program != STARTER_PROGRAM and not bundle:
        if not data:
            raise no_engine(program)
        bundle = Slots(data).active(program).path
    with warnings.catch_warnings(record=True) as raised:
        model = Model(bundle, site)
    for warning in raised:
        say(warning.message)
    if program and model.program.name != program:
        raise InputError(f"{bundle}: a {model.program.name} bundle. Name one for {program}.")
    return model


def _expand(paths: list[Path], evidence: Path | None) -> tuple[list[Path], list[InputError]]:
    from endoscore.api import inputs_in

    found = []
    errors = []
    for path in paths:
        # An earlier run may have left its evidence inside the folder.
        earlier = evidence and path.resolve() in evidence.resolve().parents and evidence.resolve()
        try:
            inputs = inputs_in(path)
            found += [
                path for path in inputs if not earlier or earlier not in path.resolve().parents
            ]
        except InputError as error:
            errors.append(error)
    return found, errors


def _check_wanted(wanted: Wanted, model: Model) -> None:
    is_video = model.program.manifest.LIVE
    if is_video and wanted.review:
        raise InputError("--data takes photographs and slides. For video, use `endoscore run`.")
    if not is_video and (wanted.frames or wanted.evidence):
        raise InputError(f"{model.program.name} has no frames or evidence. Use --csv or --json.")


@app.command()
def score(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", readable=False)],
    as_json: AsJson = False,
    csv: Annotated[Path | None, typer.Option(metavar="OUT.csv", help="A row an input.")] = None,
    frames: Annotated[Path | None, typer.Option(metavar="OUT.csv", help="A row a frame.")] = None,
    evidence: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Evidence frames, or annotated pictures.")
    ] = None,
    model: ModelOption = None,
    site: SiteOption = None,
    program: ProgramName = None,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="A box that shows these slides or photographs for review."
        ),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Skip what --csv has already.")] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Ray cluster that sees the same files.")
    ] = None,
) -> None:
    """Score stills, recordings, DICOM files and folders of them."""
    from endoscore.edge.files.outputs import Outputs, check_tables, name_in_table
    from endoscore.edge.programs.reader import Wanted

    check_tables(csv, frames)
    if resume and not csv:
        raise InputError("--resume goes on from a table. Add --csv with the earlier run's.")
    if resume and data:
        raise InputError("--resume would split a batch in two. Discard its case, and start again.")
    opened = _open_model(model, site, program, data)
    wanted = Wanted(bool(frames), bool(evidence), bool(data))
    _check_wanted(wanted, opened)
    inputs, errors = _expand(paths, evidence)
    for error in errors:
        say(error)
    done = 0
    rows = []
    importer = None
    with ExitStack() as stack:
        outputs = Outputs(opened.reader, stack, evidence)
        outputs.open_tables(csv, frames, resume)
        inputs = [path for path in inputs if name_in_table(path) not in outputs.done]
        if data:
            from endoscore.edge.review.importing import Importer

            store = stack.enter_context(closing(open_store(data)))
            importer = Importer(store, opened.bundle, user(), len(inputs))
        advance = stack.enter_context(progress("Scoring", len(inputs)))
        results = opened.score_many(
            inputs, wanted=wanted, ray=ray, on_progress=lambda share: advance(done + share)
        )
        for done, result in enumerate(results, 1):
            advance(done)
            path = Path(result.input)
            content = result.content
            if result.error:
                errors.append(result.error)
                say(result.error)
                if importer:
                    importer.note_unreadable(path.name, str(result.error).removeprefix(f"{path}: "))
                continue
            if warning := content.record.get("warning"):
                say(f"{path}: {warning}.")
            if importer and content.for_review:
                importer.add(content.for_review)
            outputs.add(path, content)
            if as_json:
                emit(result.to_dict())
            else:
                rows.append([result.input, *content.cells])
    if importer and importer.procedure:
        say(f"Case {importer.procedure} is ready for review.")
    if rows:
        show_table(("input", *opened.reader.headings), rows)
    raise typer.Exit(int(bool(errors)))


@app.command()
def evaluate(
    dataset: Annotated[
        Path, typer.Argument(help="Labelled as for `train`. A graded program takes videos too.")
    ],
    model: ModelOption = None,
    site: SiteOption = None,
    as_json: AsJson = False,
    report: Report = Path("evaluation.html"),
) -> None:
    """Measure a model's agreement with graders, and write a page about it."""
    check_report(report)
    opened = _open_model(model, site)
    with progress("Scoring", 1) as advance:
        results = opened.evaluate(dataset, advance)
    for error in results.unreadable:
        say(error)
    if as_json:
        emit(results.to_dict())
    else:
        results.show()
    write_report(report, results.page(f"engine {opened.bundle.id}"))
    raise typer.Exit(int(bool(results.unreadable)))
