"""What several commands take."""

from __future__ import annotations

import getpass
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engines.errors import BoxError

if TYPE_CHECKING:
    from edge.store.procedures import Store

Port = Annotated[int | None, typer.Option(help="The touchscreen's port.", show_default=False)]
Site = Annotated[
    Path | None, typer.Option(metavar="PROFILE", help="A profile from `endoscore calibrate`.")
]


class ProgramName(str, Enum):
    colitis = "colitis"
    skin = "skin"
    hysteroscopy = "hysteroscopy"
    ema = "ema"


def user() -> str:
    """Return who the audit names."""
    return getpass.getuser()


def open_store(data: Path) -> Store:
    from edge.store.procedures import Store

    if not data.is_dir():
        raise BoxError(f"{data}: no such folder. Name the data folder of a box.")
    return Store(data)
