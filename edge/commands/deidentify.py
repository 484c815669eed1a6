"""`endoscore deidentify`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from endoscore.console import progress, say
from endoscore.edge.commands.options import ModelOption, SiteOption
from endoscore.errors import InputError

if TYPE_CHECKING:
    from endoscore.edge.files.deidentify import Shown
    from endoscore.edge.scoring.scale import Scale

app = typer.Typer()


def _with_badge(shown: Shown, scale: Scale) -> Shown:
    import numpy as np

    from endoscore.edge.live.video.badge import draw, look_at, place
    from endoscore.edge.scoring.frame import Area

    square = place(Area(0, 0, *shown.picture.shape[1::-1]), "bottom-left", None)
    badge = draw(look_at(shown.result, scale), square.width).convert("RGB")
    shown.picture[square.slices] = np.asarray(badge)
    return shown


def write_deidentified(
    recording: Path, out: Path, badge: bool, model: Path | None = None, site: Path | None = None
) -> None:
    from endoscore.edge.files.deidentify import deidentified, write_video
    from endoscore.edge.programs.registry import video_program_of
    from endoscore.edge.scoring.locator import Locator
    from endoscore.edge.scoring.site import SiteProfile
    from endoscore.engines.bundle import Bundle

    bundle = Bundle.open(model)
    profile = SiteProfile.read(site) if site else None
    program = video_program_of(bundle).at_site(bundle, profile)
    if badge and program.scale is None:
        raise InputError(f"a {program.name} model gives no grade. Leave out --badge.")
    with progress("Copying", 1) as advance:
        frames = deidentified(recording, Locator.of(bundle, profile), program, advance)
        if badge and (scale := program.scale):
            frames = (_with_badge(shown, scale) for shown in frames)
        write_video(frames, out, recording)


@app.command()
def deidentify(
    recording: Path,
    out: Annotated[Path, typer.Option(metavar="OUT.mp4")],
    badge: Annotated[bool, typer.Option("--badge", help="Show the grade on it.")] = False,
    model: ModelOption = None,
    site: SiteOption = None,
) -> None:
    """Copy a recording with the mucosa alone: no text, sound, metadata or view of the room."""
    if out.exists() or out.suffix.lower() != ".mp4":
        raise InputError(f"{out}: name a new .mp4 file.")
    out.parent.mkdir(parents=True, exist_ok=True)
    write_deidentified(recording, out, badge, model, site)
    say(f"Wrote {out}.")
