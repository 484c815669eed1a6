"""Commands that start a box, or talk to one."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.commands.files import SUMMARY_COLUMNS, summary_cells
from engines.console import AsJson, DataFolder, Model, emit, say, show_table
from engines.errors import BoxError, DeviceError, InputError, SettingsError

if TYPE_CHECKING:
    from edge.live.supervisor import Box
    from edge.settings import Settings
    from edge.store.procedures import Procedure, Store

app = typer.Typer()
service = typer.Typer(help="The box's processes, as systemd and `run` start them.")
app.add_typer(service, name="service", hidden=True)

Port = Annotated[int | None, typer.Option(help="The touchscreen's port.", show_default=False)]


def _log_to_stderr() -> None:
    import logging

    logging.basicConfig(format="%(message)s", level=logging.INFO)


def _check(settings: Settings, data: Path) -> None:
    """Refuse at once what a person can put right. Under systemd, the box waits for it instead."""
    from edge.scoring.site import active_profile
    from edge.settings import PHANTOM
    from edge.video.recordings import Recording
    from engines.bundle import Bundle

    source, display = settings.capture.source, settings.display
    Bundle.open(settings.engine.bundle)
    active_profile(data)
    if settings.capture.is_live:
        from edge.video.card import Card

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
    import edge.video.gst  # noqa: F401


def _has_screen() -> bool:
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _run_box(data: Path, settings: Settings, start: Callable[[Box], None]) -> int:
    from edge.live.supervisor import open_box

    _check(settings, data)
    _log_to_stderr()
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
    model: Model = None,
) -> None:
    """Run the box. Options override settings.toml in the data folder."""
    from edge.settings import read_settings

    def start(box: Box) -> None:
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


@app.command()
def demo(
    path: Annotated[
        Path | None, typer.Argument(help="A recording.", show_default="a drawn colon")
    ] = None,
    data: DataFolder = Path("demo-data"),
    port: Port = None,
) -> None:
    """Run the whole box on this computer, and record one procedure."""
    from edge.live.control import request
    from edge.live.shared import Shared
    from edge.settings import PHANTOM, Settings

    def start(box: Box) -> None:
        box.start("scorer")
        box.start("web")
        shared = Shared.open(data)
        while shared.status.state == "starting":
            box.step()
        request(data, "short")
        box.start("video", "--once")

    video = None if _has_screen() else data / "demo.mkv"
    settings = Settings().with_options(
        capture={"source": str(path.absolute()) if path else PHANTOM},
        display={"output": str(video or "window")},
        web={"port": port},
    )
    say(f"Playing {path or 'the phantom, a drawn colon,'} to {video or 'a window'}.")
    if status := _run_box(data, settings, start):
        raise typer.Exit(status)
    with closing(open_store(data)) as store:
        _show_procedures([next(store.newest_first())])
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
    from edge.live.control import request

    say(request(data, "long" if long else "short"))


def open_store(data: Path) -> Store:
    from edge.store.procedures import Store

    if not data.is_dir():
        raise BoxError(f"{data}: no such folder. Name the data folder of a box.")
    return Store(data)


def _show_procedures(stored: list[Procedure]) -> None:
    show_table(
        ("id", "started", "state", *SUMMARY_COLUMNS),
        (
            [
                str(one.id),
                one.started[:16].replace("T", " "),
                one.state,
                *summary_cells(one.summary, one.manifest.scale),
            ]
            for one in stored
        ),
    )


def _record(procedure: Procedure, store: Store) -> dict[str, object]:
    pictures = store.pictures(procedure.id)
    files = {one.time: str(store.data / one.file) for one in pictures if one.kind == "candidate"}
    summary = procedure.summary.model_dump()
    return {
        **{
            name: getattr(procedure, name)
            for name in ("id", "state", "review", "started", "engine", "site")
        },
        **summary,
        "evidence": [{**one, "file": files[one["time"]]} for one in summary["evidence"]],
        "photographs": [
            {"time": one.time, "kind": one.kind, "file": str(store.data / one.file)}
            for one in pictures
            if one.kind != "candidate"
        ],
    }


@app.command()
def procedures(data: DataFolder, as_json: AsJson = False) -> None:
    """List the stored procedures, newest first."""
    from edge.live.locks import close_abandoned

    with closing(open_store(data)) as store:
        close_abandoned(store)
        if as_json:
            for procedure in store.newest_first():
                emit(_record(procedure, store))
        else:
            _show_procedures(list(store.newest_first()))


def service_settings(data: Path) -> Settings:
    from edge.live.supervisor import SETTINGS_VARIABLE
    from edge.settings import Settings, read_settings

    os.umask(0o077)
    _log_to_stderr()
    given = os.environ.get(SETTINGS_VARIABLE)
    return Settings.model_validate_json(given) if given else read_settings(data)


@service.command()
def video(data: DataFolder, once: bool = False) -> None:
    """Show the picture and the badge."""
    from edge.live.video_process import run_video
    from edge.settings import Settings
    from engines.disk import write_whole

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
    from edge.live.scorer_process import run_scorer

    raise typer.Exit(run_scorer(data, service_settings(data)))


@service.command()
def kiosk(data: DataFolder) -> None:
    """Show the review screens on an attached touchscreen, if one is set."""
    settings = service_settings(data)
    if settings.kiosk.card is None:
        say("No kiosk.card is set, so there is no kiosk.")
        return
    # The compositor is given this one output, so it cannot take the monitor's.
    environment = os.environ | {"WLR_DRM_DEVICES": str(settings.kiosk.card.resolve())}
    page = f"http://127.0.0.1:{settings.web.port}/"
    os.execvpe("cage", ["cage", "--", *settings.kiosk.browser, page], environment)


@service.command()
def pinmux(data: DataFolder) -> None:
    """Put the button's and the light's pins in GPIO mode."""
    from edge.buttons.pinmux import set_pinmux

    set_pinmux(service_settings(data).button)
