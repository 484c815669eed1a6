"""`endoscore calibrate`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from endoscore.console import progress_bar, say, show_table
from endoscore.edge.commands.options import ModelOption
from endoscore.errors import InputError

if TYPE_CHECKING:
    from endoscore.edge.scoring.frame import Frame

app = typer.Typer()


@app.command()
def calibrate(
    source: Annotated[str, typer.Argument(metavar="FILE|DEVICE")],
    out: Annotated[Path, typer.Option(metavar="PROFILE", help="The profile to write.")],
    model: ModelOption = None,
    graded: Annotated[
        Path | None,
        typer.Option(metavar="DATASET", help="Graded stills, to refit the temperature."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A box, whose engine and picture to use.")
    ] = None,
    activate: Annotated[bool, typer.Option("--activate", help="Have that box use it.")] = False,
    minutes: Annotated[
        float, typer.Option(min=0.1, max=60, help="How long to watch a device.")
    ] = 3,
) -> None:
    """Fit a profile to a video processor, from a few minutes of unlabelled video."""
    from endoscore.calibration.data.datasets import read_dataset
    from endoscore.calibration.programs.colitis import site_profile
    from endoscore.calibration.site.survey import Survey
    from endoscore.disk import write_whole
    from endoscore.edge.live.engine import active_bundle
    from endoscore.edge.media.inputs import is_media
    from endoscore.edge.programs.colitis.manifest import ColitisManifest
    from endoscore.edge.scoring.site import ACTIVE_PROFILE
    from endoscore.edge.settings import read_settings
    from endoscore.engines.bundle import Bundle

    if activate and not (data and data.is_dir()):
        raise InputError("--activate needs the box's data folder. Add --data DIR.")
    if is_media(out):
        raise InputError(f"{out}: a profile would overwrite it. Name a .json file.")
    bundle = Bundle.open(model)
    if data and not model:  # the gate that finds usable footage is the colitis engine's
        bundle = active_bundle(
            data, read_settings(data).with_options(engine={"program": "colitis"}).engine
        )
    scale = bundle.manifest_of(ColitisManifest).scale
    examples = (
        [still for still in read_dataset(graded, scale) if still.grade is not None]
        if graded
        else None
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    survey = Survey(bundle.manifest.input_size)
    with progress_bar() as bar, _footage(source, data, 60 * minutes) as (frames, seconds):
        task = bar.add_task("Watching", total=seconds)
        for frame in frames:
            survey.add(frame)
            bar.update(task, completed=frame.time)
    calibration = site_profile.calibrate(survey, bundle, examples)
    show_table(("", "before", "after"), calibration.changes)
    for path in (out, *([data / ACTIVE_PROFILE] if data and activate else [])):
        write_whole(path, calibration.profile.model_dump_json(indent=2).encode() + b"\n")
    say(f"Wrote {out}.")
    if activate:
        say("The box uses it from its next procedure on.")


@contextmanager
def _footage(
    source: str, data: Path | None, live_s: float
) -> Iterator[tuple[Iterable[Frame], float | None]]:
    from endoscore.edge.media.inputs import open_recording
    from endoscore.edge.settings import PHANTOM, Capture

    if source == PHANTOM or Capture(source=source or ".").is_live:
        from endoscore.edge.live.watching import live_frames

        yield live_frames(source, data, live_s), live_s
    else:
        with closing(open_recording(Path(source))) as recording:
            yield recording, recording.duration_s
