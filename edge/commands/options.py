"""What several commands take."""

from __future__ import annotations

import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from endoscore.edge.programs.registry import program_names
from endoscore.errors import BoxError

if TYPE_CHECKING:
    from endoscore.edge.store.procedures import Store

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
BackupKey = Annotated[
    Path | None, typer.Option("--key", metavar="KEY", help="What opens an encrypted backup.")
]
DataFolder = Annotated[Path, typer.Option("--data", metavar="DIR", help="The box's data folder.")]
ModelOption = Annotated[
    Path | None,
    typer.Option(metavar="BUNDLE", help="A model bundle.", show_default="the starter"),
]
Port = Annotated[int | None, typer.Option(help="The touchscreen's port.", show_default=False)]
SiteOption = Annotated[
    Path | None, typer.Option(metavar="PROFILE", help="A profile from `endoscore calibrate`.")
]


def _program_name(given: str | None) -> str | None:
    if given and given.lower() not in program_names():
        raise typer.BadParameter(f"{given!r} is not one of {', '.join(program_names())}.")
    return given and given.lower()


ProgramName = Annotated[
    str | None, typer.Option(metavar="|".join(program_names()), callback=_program_name)
]


def user() -> str:
    """Return who the audit names."""
    return getpass.getuser()


def open_store(data: Path) -> Store:
    from endoscore.edge.store.procedures import Store

    if not data.is_dir():
        raise BoxError(f"{data}: no such folder. Name the data folder of a box.")
    return Store(data, "command line")
