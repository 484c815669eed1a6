"""Commands for a box's stored data."""

from __future__ import annotations

import os
from contextlib import closing
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from endoscore.console import Cell, emit, say, show_table
from endoscore.edge.commands.options import AsJson, DataFolder, open_store, user
from endoscore.errors import InputError

if TYPE_CHECKING:
    from endoscore.edge.store.procedures import Procedure, Store

app = typer.Typer()


def show_procedures(stored: list[Procedure]) -> None:
    from endoscore.edge.programs.summary_cells import SUMMARY_HEADINGS, summary_cells

    def cells(procedure: Procedure) -> list[Cell]:
        scale = procedure.program.scale
        result: list[Cell] = (
            summary_cells(procedure.summary, scale) if scale else [procedure.program.name]
        )
        return [
            str(procedure.id),
            procedure.started[:16].replace("T", " "),
            procedure.state,
            *result,
        ]

    show_table(("id", "started", "state", *SUMMARY_HEADINGS), map(cells, stored))


def _status(procedure: Procedure, store: Store) -> str:
    from endoscore.edge.review.record import records_of
    from endoscore.edge.store.reviews import signatures_of

    records = list(records_of(procedure, signatures_of(store, procedure.id)))
    return records[-1].status if records else "preliminary"


def _record(procedure: Procedure, store: Store) -> dict[str, object]:
    from endoscore.edge.store.outbox import deliveries_of

    pictures = store.pictures(procedure.id)
    files = {
        picture.time: str(store.data / picture.file)
        for picture in pictures
        if picture.kind == "candidate"
    }
    summary = procedure.summary.model_dump()
    return {
        "id": procedure.id,
        "program": procedure.program.name,
        **{
            name: getattr(procedure, name)
            for name in ("state", "review", "started", "engine", "site")
        },
        **summary,
        "record": _status(procedure, store),
        "evidence": [{**frame, "file": files[frame["time"]]} for frame in summary["evidence"]],
        "flags": [{**flag, "file": files.get(flag["time"])} for flag in summary["flags"]],
        "photographs": [
            {"time": picture.time, "kind": picture.kind, "file": str(store.data / picture.file)}
            for picture in pictures
            if picture.kind != "candidate"
        ],
        "items": [
            {"number": number, "time": time, **content}
            for number, time, content in store.items(procedure.id)
        ],
        "deliveries": {
            delivery.destination: delivery.state for delivery in deliveries_of(store, procedure.id)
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
    from endoscore.edge.live.locks import close_abandoned

    if csv and csv.suffix.lower() != ".csv":
        raise InputError(f"{csv}: a table would overwrite it. Name a .csv file.")
    with closing(open_store(data)) as store:
        close_abandoned(store)
        if csv:
            from endoscore.edge.records.study import study_table

            csv.write_text(study_table(store), encoding="utf-8", newline="")
            store.audit(user(), "exported the study table")
            say(f"Wrote {csv}. Pseudonymised data is still personal data.")
        if as_json:
            for procedure in store.newest_first():
                emit(_record(procedure, store))
        elif not csv:
            show_procedures(list(store.newest_first()))


class Format(str, Enum):
    """What a case can be exported as."""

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
        Format, typer.Option("--format", case_sensitive=False, help="csv is for a batch.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR")],
    patient: Annotated[bool, typer.Option(help="Say who the patient is.")] = True,
    date: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="If the box's clock was in doubt.")
    ] = None,
) -> None:
    """Write one case's report."""
    from endoscore.edge.live.locks import close_abandoned
    from endoscore.edge.records.files import files_of, write_files
    from endoscore.edge.review.case import Case
    from endoscore.edge.settings import read_settings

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
    from endoscore.edge.appliance.provisioning import export_setup, import_setup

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
    from endoscore.edge.store.history import audit_trail

    with closing(open_store(data)) as store:
        rows = audit_trail(store)
    if as_json:
        for row in rows:
            emit(row._asdict())
    else:
        show_table(
            ("when", "who", "where", "what", "case"),
            ([str(cell or "") for cell in row] for row in rows),
        )
