"""How every command talks: results on standard output, and everything else on standard error."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import zip_longest
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

MAX_STYLED_ROWS = 200  # Rich takes almost a millisecond to lay out each

Cell = str | tuple[str, str, str]  # text; or text, its style, and plain text that follows
OnProgress = Callable[[float], None]  # takes the share that is done
Stage = Callable[[str], OnProgress]  # announces a stage, and returns where to report its progress


def printable(text: object) -> str:
    """A file's name may hold line breaks or terminal escapes."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def say(message: object) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def emit(record: Mapping[str, object]) -> None:
    print(json.dumps(record, allow_nan=False), flush=True)


def _show_plain_table(rows: list[list[Cell]]) -> None:
    texts = [
        [printable(cell if isinstance(cell, str) else cell[0] + cell[2]) for cell in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip_longest(*texts, fillvalue="")]
    for row in texts:
        print("   ".join(map(str.ljust, row, widths)).rstrip())


def show_table(columns: Iterable[str], rows: Iterable[Iterable[Cell]]) -> None:
    cells = [list(row) for row in rows]
    if len(cells) > MAX_STYLED_ROWS:
        _show_plain_table([list(columns), *cells])
        return
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def text(cell: Cell) -> Text:
        styled, style, plain = ("", "", cell) if isinstance(cell, str) else cell
        return Text.assemble((printable(styled), style), printable(plain))

    headings = (Column(text(name), overflow="fold") for name in columns)
    table = Table(*headings, box=box.SIMPLE_HEAD)
    for row in cells:
        table.add_row(*map(text, row))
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


@contextmanager
def progress(title: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes how much is done. With no terminal, it costs nothing."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with progress_bar() as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)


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


def silence_libraries() -> None:
    """For our own processes. A caller of the Python API keeps their warnings as they set them."""
    warnings.filterwarnings("ignore", module="pydicom")  # they quote values, such as names
    warnings.filterwarnings("ignore", message=".*decompression bomb")  # our own limit is lower
