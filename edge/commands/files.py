"""`endoscore score` and `index`."""

from __future__ import annotations

import json
from contextlib import ExitStack, closing
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.commands.options import ProgramName, Site, open_store, user
from engines.console import AsJson, Model, emit, progress, say, show_table
from engines.errors import InputError

if TYPE_CHECKING:
    from edge.files.reading import Wanted
    from edge.scoring.site import SiteProfile
    from engines.bundle import Bundle

app = typer.Typer()

MAX_INDEX_BYTES = 100_000


def open_model(
    model: Path | None,
    site: Path | None,
    program: ProgramName | None = None,
    data: Path | None = None,
) -> tuple[Bundle, SiteProfile | None]:
    from edge.scoring.site import SiteProfile
    from engines.bundle import Bundle
    from engines.slots import Slots, no_engine

    if model or program in (None, ProgramName.colitis):
        bundle = Bundle.open(model)
    elif program and data:
        bundle = Slots(data).active(program.value)
    else:
        raise no_engine(program.value if program else "colitis")
    if program and bundle.manifest.program != program.value:
        raise InputError(
            f"{model}: a {bundle.manifest.program} bundle. Name one for {program.value}."
        )
    profile = SiteProfile.read(site) if site else None
    if profile and profile.fit and not profile.fits(bundle):
        say(f"{site}: its thresholds belong to another engine and are not used. Calibrate again.")
    return bundle, profile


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


def _check_wanted(wanted: Wanted, bundle: Bundle) -> None:
    manifest = bundle.manifest
    if manifest.LIVE and wanted.review:
        raise InputError(
            "--data takes skin photographs and slides. For video, use `endoscore run`."
        )
    if not manifest.LIVE and (wanted.frames or wanted.evidence):
        raise InputError(f"{manifest.program} has no frames or evidence. Use --csv or --json.")


@app.command()
def score(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", readable=False)],
    as_json: AsJson = False,
    csv: Annotated[Path | None, typer.Option(metavar="OUT.csv", help="A row an input.")] = None,
    frames: Annotated[Path | None, typer.Option(metavar="OUT.csv", help="A row a frame.")] = None,
    evidence: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Evidence frames, or annotated pictures.")
    ] = None,
    model: Model = None,
    site: Site = None,
    program: Annotated[ProgramName | None, typer.Option(show_default="the bundle's")] = None,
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
    from edge.files import batch
    from edge.files.outputs import Outputs, check_tables, name_in_table
    from edge.files.reading import Wanted, open_reader

    check_tables(csv, frames)
    if resume and not csv:
        raise InputError("--resume goes on from a table. Add --csv with the earlier run's.")
    if resume and data:
        raise InputError("--resume would split a batch in two. Discard its case, and start again.")
    bundle, profile = open_model(model, site, program, data)
    reader, wanted = open_reader(bundle, profile), Wanted(bool(frames), bool(evidence), bool(data))
    _check_wanted(wanted, bundle)
    inputs, errors = _expand(paths, evidence)
    for error in errors:
        say(error)
    failed, done, rows = bool(errors), 0, []
    with ExitStack() as stack:
        outputs = Outputs(reader, stack, evidence)
        outputs.open_tables(csv, frames, resume)
        inputs = [path for path in inputs if name_in_table(path) not in outputs.done]
        if data:
            from edge.store.intake import Intake

            store = stack.enter_context(closing(open_store(data)))
            intake = Intake(store, bundle, user(), len(inputs))
        advance = stack.enter_context(progress("Scoring", len(inputs)))
        job = batch.Job(
            Path.cwd(), model or (bundle.path if data else None), bundle.id, profile, wanted
        )
        outcomes = batch.read(job, reader, inputs, ray, lambda share: advance(done + share))
        for done, (path, result) in enumerate(outcomes, 1):
            advance(done)
            if isinstance(result, InputError):
                failed = True
                say(result)
                if data:
                    intake.note_unreadable(path.name, str(result).removeprefix(f"{path}: "))
                continue
            if warning := result.record.get("warning"):
                say(f"{path}: {warning}.")
            if result.for_review:
                intake.add(result.for_review)
            outputs.add(path, result)
            if as_json:
                emit({"input": str(path), **result.record})
            else:
                rows.append([str(path), *result.cells])
    if data and intake.procedure:
        say(f"Case {intake.procedure} is ready for review.")
    if rows:
        show_table(("input", *reader.headings), rows)
    raise typer.Exit(int(failed))


class IndexName(str, Enum):
    scorad = "scorad"
    pasi = "pasi"
    easi = "easi"
    salt = "salt"


@app.command()
def index(
    name: Annotated[IndexName, typer.Argument(case_sensitive=False)],
    file: Annotated[Path, typer.Argument(help="JSON with the signs, areas and symptoms.")],
    as_json: AsJson = False,
) -> None:
    """Compute a severity index of the skin."""
    from edge.programs import indices

    def once_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("an item is given twice")
        return dict(pairs)

    try:
        if file.stat().st_size > MAX_INDEX_BYTES:
            raise ValueError(f"over the limit of {MAX_INDEX_BYTES} bytes")
        if not isinstance(
            given := json.loads(file.read_bytes(), object_pairs_hook=once_each), dict
        ):
            raise ValueError("it must be one object")
        result = indices.compute(name.value, once_each(list(indices.flattened(given))))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not usable JSON ({error}). See docs/programs.md.") from error
    if as_json:
        emit(result)
    elif result["total"] is not None:
        print(f"{name.value.upper()} {result['total']:g} ({result['scale']})")
    if problems := result["problems"]:
        raise InputError(f"{file}: no total: {'; '.join(map(' '.join, problems.items()))}.")
