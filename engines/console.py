"""How every command talks: results on standard output, and everything else on standard error."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.progress import Progress
    from rich.text import Text

OnProgress = Callable[[float], None]  # takes the share that is done
Stage = Callable[[str], OnProgress]  # announces a stage, and returns where to report its progress

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
DataFolder = Annotated[Path, typer.Option("--data", metavar="DIR", help="The box's data folder.")]
Model = Annotated[
    Path | None,
    typer.Option(metavar="BUNDLE", help="A model bundle.", show_default="the starter"),
]


def printable(text: object) -> str:
    """A file's name may hold line breaks or terminal escapes."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def say(message: object) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def emit(record: Mapping[str, object]) -> None:
    print(json.dumps(record, allow_nan=False), flush=True)


def show_table(columns: Iterable[str], rows: Iterable[Iterable[str | Text]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(name, overflow="fold") for name in columns), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 400).print(table)


def progress_bar() -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
        disable=not sys.stderr.isatty(),
    )
