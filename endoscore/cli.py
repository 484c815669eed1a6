"""The `endoscore` command."""

import gc
import sys
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Annotated

import typer

from endoscore.console import say, silence_libraries
from endoscore.edge.programs.registry import program_names
from endoscore.errors import EndoscoreError

COMMAND_MODULES = (
    "commands",
    "edge.commands.deidentify",
    "edge.commands.box",
    "edge.commands.data",
    "edge.commands.backup",
    "edge.commands.service",
    "edge.commands.checks",
    "edge.commands.engine",
    "webui.commands",
    "calibration.commands.train",
    "edge.commands.share",
    "calibration.commands.hub",
)


def _command_modules() -> list[str]:
    """A program adds commands of its own in a `commands` module, in either of its folders."""
    folders = [
        f"{top}.programs.{name}" for top in ("edge", "calibration") for name in program_names()
    ]
    own = [f"{folder}.commands" for folder in folders if find_spec(f"endoscore.{folder}.commands")]
    return [*COMMAND_MODULES, *own]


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
    silence_libraries()
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for module in _command_modules():
        app.add_typer(import_module(f"endoscore.{module}").app)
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
