"""The `endoscore` command. Each package adds its own commands through an entry point."""

import gc
import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from engines.console import say
from engines.errors import EndoscoreError


def _show_version(asked: bool) -> None:
    if asked:
        print(f"endoscore {version('endoscore')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Grade ulcerative colitis from endoscopy video. Research software, not a medical device."""


def main(arguments: list[str] | None = None) -> None:
    # Start-up is mostly imports, which the collector would scan over and over.
    gc.set_threshold(50_000)
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for entry in sorted(entry_points(group="endoscore.commands"), key=lambda entry: entry.name):
        app.add_typer(entry.load())
    try:
        app(arguments, prog_name="endoscore")
    except EndoscoreError as error:
        say(error)
        sys.exit(1)
    except OSError as error:
        named = f"{error.filename}: " if error.filename else ""
        say(
            f"{named}{error.strerror or error}. Check the path, its permissions and the free space."
        )
        sys.exit(1)
