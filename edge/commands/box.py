"""Commands that start a box, or talk to one."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from endoscore.console import say
from endoscore.edge.commands.data import show_procedures
from endoscore.edge.commands.deidentify import write_deidentified
from endoscore.edge.commands.options import DataFolder, ModelOption, Port, open_store
from endoscore.edge.commands.service import log_to_stderr
from endoscore.edge.programs.registry import video_program_of
from endoscore.errors import DeviceError, InputError

if TYPE_CHECKING:
    from endoscore.edge.live.supervisor import Box
    from endoscore.edge.settings import Settings

app = typer.Typer()


def _check(settings: Settings, data: Path) -> None:
    """Refuse at once what a person can put right. Under systemd, the box waits for it instead."""
    from endoscore.edge.media.recordings import Recording
    from endoscore.edge.scoring.site import active_profile
    from endoscore.edge.settings import PHANTOM
    from endoscore.engines.bundle import Bundle
    from endoscore.engines.slots import Slots

    source = settings.capture.source
    display = settings.display
    if settings.engine.bundle:
        video_program_of(Bundle.open(settings.engine.bundle))
    else:
        Slots(data).candidates(settings.engine.program)
    active_profile(data)
    if settings.capture.is_live:
        from endoscore.edge.live.video.card import Card

        if source.startswith("/dev/"):
            Card(Path(source)).close()
    elif source != PHANTOM:
        with closing(Recording(Path(source))) as recording:
            next(iter(recording))
    if display.output == "window" and not _has_screen():
        raise DeviceError("there is no screen for a window. Use --display none, or OUT.mkv.")
    if display.is_file:
        if Path(display.output).resolve() == Path(source).resolve():
            raise InputError(f"{source}: the display would overwrite the source. Name a new file.")
        Path(display.output).parent.mkdir(parents=True, exist_ok=True)
    import endoscore.edge.live.video.gst  # noqa: F401


def _has_screen() -> bool:
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _run_box(data: Path, settings: Settings, start: Callable[[Box], None]) -> int:
    from endoscore.edge.live.supervisor import open_box

    _check(settings, data)
    log_to_stderr()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with open_box(data, settings) as box:
        try:
            start(box)
            while (status := box.step()) is None:
                pass
        except KeyboardInterrupt:
            return 0
    return status


@app.command()
def run(
    data: DataFolder,
    source: Annotated[str | None, typer.Option(metavar="FILE|DEVICE|phantom")] = None,
    display: Annotated[str | None, typer.Option(metavar="monitor|window|none|OUT.mkv")] = None,
    port: Port = None,
    model: ModelOption = None,
) -> None:
    """Run the box. Options override settings.toml in the data folder."""
    from endoscore.edge.settings import read_settings
    from endoscore.edge.store.clinicians import Clinicians

    def start(box: Box) -> None:
        Clinicians(data).end_demo()
        box.start("scorer")
        box.start("video")
        box.start("web")

    settings = read_settings(data).with_options(
        capture={"source": source},
        display={"output": display},
        web={"port": port},
        engine={"bundle": model},
    )
    raise typer.Exit(_run_box(data, settings, start))


def _waive_sign_in(data: Path) -> None:
    """Never for a folder that has real patients or clinicians."""
    from endoscore.edge.store.clinicians import Clinicians
    from endoscore.edge.store.history import has_patients

    data.mkdir(0o700, parents=True, exist_ok=True)
    with closing(open_store(data)) as store:
        if not (has_patients(store) or Clinicians(data).enrolled):
            Clinicians(data).start_demo()


@app.command()
def demo(
    path: Annotated[
        Path | None, typer.Argument(help="A recording.", show_default="a drawn colon")
    ] = None,
    data: DataFolder = Path("demo-data"),
    port: Port = None,
) -> None:
    """Run the whole box on this computer, and record one procedure."""
    from endoscore.edge.live.control import request
    from endoscore.edge.live.shared import Shared
    from endoscore.edge.settings import PHANTOM, Settings

    def start(box: Box) -> None:
        box.start("scorer")
        box.start("web")
        shared = Shared.open(data)
        while shared.status.state == "starting":
            box.step()
        request(data, "short")
        box.start("video", "--once")

    video = None if _has_screen() else data / "demo.mkv"
    # A real screen has names on it, so its video is written afterwards, without them.
    display = "window" if video is None else "none" if path else str(video)
    settings = Settings().with_options(
        capture={"source": str(path.absolute()) if path else PHANTOM},
        display={"output": display},
        web={"port": port},
    )
    _check(settings, data)
    _waive_sign_in(data)
    say(f"Playing {path or 'the phantom, a drawn colon,'} to {video or 'a window'}.")
    if status := _run_box(data, settings, start):
        raise typer.Exit(status)
    if path and video:
        write_deidentified(path, video, badge=True)
    with closing(open_store(data)) as store:
        show_procedures([next(store.newest_first())])
    say(
        f"The evidence is in {data / 'pictures'}" + (f", and the video is {video}" if video else "")
    )
    if sys.stdin.isatty():
        say("The review stays open in the browser until you press Ctrl-C.")
        _run_box(data, settings, lambda box: box.start("web"))


@app.command()
def press(
    data: DataFolder,
    long: Annotated[bool, typer.Option("--long", help="Hold it, to keep a photograph.")] = False,
) -> None:
    """Press the running box's button, to start or stop a procedure."""
    from endoscore.edge.live.control import request

    say(request(data, "long" if long else "short"))
