"""Commands for a box's stored data."""

from __future__ import annotations

import os
from contextlib import closing
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.commands.options import open_store, user
from engines.console import AsJson, Cell, DataFolder, emit, say, show_table
from engines.errors import InputError

if TYPE_CHECKING:
    from edge.store.procedures import Procedure, Store

app = typer.Typer()


def show_procedures(stored: list[Procedure]) -> None:
    from edge.files.colitis import HEADINGS, summary_cells
    from engines.manifest import ColitisManifest

    def cells(one: Procedure) -> list[Cell]:
        is_graded = isinstance(manifest := one.manifest, ColitisManifest)
        result = summary_cells(one.summary, manifest.scale) if is_graded else [one.program]  # type: ignore[union-attr]
        return [str(one.id), one.started[:16].replace("T", " "), one.state, *result]

    show_table(("id", "started", "state", *HEADINGS), map(cells, stored))


def _record(procedure: Procedure, store: Store) -> dict[str, object]:
    from edge.store.outbox import deliveries_of

    pictures = store.pictures(procedure.id)
    files = {one.time: str(store.data / one.file) for one in pictures if one.kind == "candidate"}
    summary = procedure.summary.model_dump()
    return {
        **{
            name: getattr(procedure, name)
            for name in ("id", "program", "state", "review", "started", "engine", "site")
        },
        **summary,
        "evidence": [{**one, "file": files[one["time"]]} for one in summary["evidence"]],
        "flags": [{**flag, "file": files.get(flag["time"])} for flag in summary["flags"]],
        "photographs": [
            {"time": one.time, "kind": one.kind, "file": str(store.data / one.file)}
            for one in pictures
            if one.kind != "candidate"
        ],
        "items": [
            {"number": number, "time": time, **content}
            for number, time, content in store.items(procedure.id)
        ],
        "deliveries": {
            row["destination"]: row["state"] for row in deliveries_of(store, procedure.id)
        },
    }


@app.command()
def procedures(
    data: DataFolder,
    as_json: AsJson = False,
    csv: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT.csv", help="Write the model's and clinicians' grades, pseudonymised."
        ),
    ] = None,
) -> None:
    """List the stored procedures, newest first."""
    from edge.live.locks import close_abandoned

    if csv and csv.suffix.lower() != ".csv":
        raise InputError(f"{csv}: a table would overwrite it. Name a .csv file.")
    with closing(open_store(data)) as store:
        close_abandoned(store)
        if csv:
            from edge.records.study import study_table

            csv.write_text(study_table(store), encoding="utf-8", newline="")
            store.audit(user(), "exported the study table")
            say(f"Wrote {csv}. Pseudonymised data is still personal data.")
        if as_json:
            for procedure in store.newest_first():
                emit(_record(procedure, store))
        elif not csv:
            show_procedures(list(store.newest_first()))


class Format(str, Enum):
    pdf = "pdf"
    dicom = "dicom"
    fhir = "fhir"
    text = "text"
    csv = "csv"


@app.command()
def export(
    procedure: Annotated[int, typer.Argument(metavar="ID", min=0)],
    data: DataFolder,
    form: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="csv is for slides.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR")],
    patient: Annotated[bool, typer.Option(help="Say who the patient is.")] = True,
    date: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="If the box's clock was in doubt.")
    ] = None,
) -> None:
    """Write one case's report."""
    from edge.live.locks import close_abandoned
    from edge.records.files import files_of, write_files
    from edge.settings import read_settings
    from edge.store.cases import Case

    os.umask(0o077)
    with closing(open_store(data)) as store:
        close_abandoned(store)
        case = Case(store, procedure, user())
        if date:
            case.confirm_date(date)
        files = files_of(store, case, [form.value], read_settings(data), patient)
        out.mkdir(parents=True, exist_ok=True)
        write_files(out, files)
        store.audit(user(), f"exported as {form.value}", procedure)
    say(f"Wrote {', '.join(files)} to {out}.")


@app.command()
def backup(data: DataFolder, out: Annotated[Path, typer.Option(metavar="FILE.zip")]) -> None:
    """Copy every case, the audit and the settings to one file. It holds patients' names."""
    from edge.store.upkeep import back_up

    with closing(open_store(data)) as store:
        say(f"Wrote {back_up(store, out, user())} cases to {out}.")


@app.command()
def restore(file: Path, data: DataFolder) -> None:
    """Put a backup into a data folder that has no cases, while its box is stopped."""
    from edge.live import locks
    from edge.store.upkeep import restore

    os.umask(0o077)
    with locks.hold(data, "scorer"):
        restore(file, data, user())
    say(f"Restored {file} to {data}. Set the PIN, and pair any tablet, with `endoscore pair`.")
    say("A backup holds no engines or keys. Until you install yours, the starter grades.")


@app.command()
def clone(
    data: DataFolder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write this box's set-up.")
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Take one up.")
    ] = None,
) -> None:
    """Copy the settings and trusted keys to the next box. A box's identity is never copied."""
    from edge.cloning import export_setup, import_setup

    if out and not source:
        open_store(data).close()
        export_setup(data, out)
        say(f"Wrote {out}.")
    elif source and not out:
        keys = ", ".join(import_setup(source, data)) or "none"
        with closing(open_store(data)) as store:
            store.audit(user(), f"took up another box's settings, and its keys: {keys}")
        say(f"Took up the settings, and these keys: {keys}. Restart the box.")
    else:
        raise InputError("give either --out or --from.")


@app.command()
def audit(data: DataFolder, as_json: AsJson = False) -> None:
    """List who viewed, changed, signed, exported or deleted what."""
    from edge.store.history import audit_trail

    with closing(open_store(data)) as store:
        rows = audit_trail(store)
    if as_json:
        for row in rows:
            emit(dict(row))
    else:
        show_table(
            ("when", "who", "what", "case"), ([str(one or "") for one in row] for row in rows)
        )
