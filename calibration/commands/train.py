"""`endoscore train`."""

import inspect
import shutil
import time
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer

from endoscore.calibration.commands.options import require
from endoscore.calibration.programs.interface import learner_of
from endoscore.console import say, stages
from endoscore.edge.commands.options import ProgramName
from endoscore.edge.programs.registry import program_names
from endoscore.engines.shipped import STARTER_PROGRAM
from endoscore.errors import InputError

app = typer.Typer()


def _with_programs_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put each program's own options in the place of the command's last parameter."""
    *parameters, _ = inspect.signature(command).parameters.values()
    for options in (learner_of(name).OPTIONS for name in program_names()):
        types = get_type_hints(options, include_extras=True)
        command.__annotations__ |= types
        parameters += [
            inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
            for field in fields(options)
        ]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


def _options_for(program: str, given: dict[str, Any]) -> Any:
    for other in set(program_names()) - {program}:
        for field in fields(learner_of(other).OPTIONS):
            if given[field.name] and given[field.name] != field.default:
                option = field.name.replace("_", "-")
                raise InputError(f"--{option} is for --program {other} alone. See --help.")
    options = learner_of(program).OPTIONS
    return options(**{field.name: given[field.name] for field in fields(options)})


@app.command()
@_with_programs_options
def train(
    datasets: Annotated[
        list[str],
        typer.Argument(
            metavar="DATASET...",
            help="Class folders, CSV, COCO or LabelMe, or a public set's name.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The new folder to write.")],
    program: ProgramName = STARTER_PROGRAM,
    minutes: Annotated[
        float | None, typer.Option(min=0.1, max=10_000, help="Train for this long, all told.")
    ] = None,
    backbone: Annotated[
        str | None,
        typer.Option(help="Any timm model, such as resnet50.", show_default="ConvNeXt atto"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    **given: Any,
) -> None:
    """Train a model, and write it as a bundle. Run it again to go on after a kill."""
    started = time.monotonic()
    require("timm", "train")
    from endoscore.calibration.export.bundling import check_destination

    program = program or STARTER_PROGRAM
    learner = learner_of(program)
    options = _options_for(program, given)
    check_destination(out)
    from endoscore.calibration.training import cluster, network
    from endoscore.calibration.training.run import TrainingRun

    run = TrainingRun(
        out, backbone or learner.backbone, minutes=minutes, seed=seed, started=started
    )
    network.check_backbone(run.backbone)
    with cluster.joined(), stages() as stage:
        results = learner.train(datasets, options, run, stage)
    if results is None:
        return
    shutil.rmtree(run.work, ignore_errors=True)
    results.show()
    if results.beats_a_constant:
        say(f"Wrote {out}. Use it with `endoscore score --model {out}`.")
    else:
        say(
            f"Wrote {out}, but do not use it: on held-out patients it is not shown to be better "
            "than one constant answer. Check the labels, add pictures or train longer."
        )
