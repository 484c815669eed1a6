"""The box's processes, as systemd and `run` start them."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from endoscore.console import say
from endoscore.edge.commands.options import DataFolder
from endoscore.errors import SettingsError

if TYPE_CHECKING:
    from endoscore.edge.settings import Settings

NO_KIOSK = 78  # the one exit status after which the kiosk's unit does not start it again

app = typer.Typer()
service = typer.Typer(help=__doc__)
app.add_typer(service, name="service", hidden=True)


def log_to_stderr() -> None:
    import logging

    logging.basicConfig(format="%(message)s", level=logging.INFO)


def service_settings(data: Path) -> Settings:
    from endoscore.edge.live.supervisor import SETTINGS_VARIABLE
    from endoscore.edge.settings import Settings, read_settings

    os.umask(0o077)
    log_to_stderr()
    given = os.environ.get(SETTINGS_VARIABLE)
    return Settings.model_validate_json(given) if given else read_settings(data)


@service.command()
def video(data: DataFolder, once: bool = False) -> None:
    """Show the picture and the badge."""
    from endoscore.disk import write_whole
    from endoscore.edge.live.video_process import run_video
    from endoscore.edge.settings import Settings

    # A mistyped setting must not blank the monitor. The scorer refuses it, which the badge shows.
    last_good = data / "settings.last-good.json"
    try:
        settings = service_settings(data)
        with suppress(OSError):
            write_whole(last_good, settings.model_dump_json().encode())
    except SettingsError as error:
        if not last_good.exists():
            raise
        say(f"{error} The picture goes on with the last good settings.")
        settings = Settings.model_validate_json(last_good.read_bytes())
    run_video(data, settings, once)


@service.command()
def scorer(data: DataFolder) -> None:
    """Score the picture, and record procedures."""
    from endoscore.edge.live.scorer_process import run_scorer

    raise typer.Exit(run_scorer(data, service_settings(data)))


@service.command()
def kiosk(data: DataFolder) -> None:
    """Show the review screens on an attached touchscreen, if one is set."""
    settings = service_settings(data)
    if settings.kiosk.card is None:
        say("No kiosk.card is set, so there is no kiosk.")
        raise typer.Exit(NO_KIOSK)
    # The compositor is given this one output, so it cannot take the monitor's.
    environment = os.environ | {"WLR_DRM_DEVICES": str(settings.kiosk.card.resolve())}
    page = f"http://127.0.0.1:{settings.web.port}/"
    if settings.kiosk.browser:
        window = [*settings.kiosk.browser, page]
    else:
        window = [sys.executable, "-m", "endoscore.edge.kiosk", page, str(settings.web.usb)]
    os.execvpe("cage", ["cage", "--", *window], environment)


@service.command()
def pinmux(data: DataFolder) -> None:
    """Put the button's and the light's pins in GPIO mode."""
    from endoscore.edge.buttons.pinmux import set_pinmux

    set_pinmux(service_settings(data).button)
