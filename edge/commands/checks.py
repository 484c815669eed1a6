"""`endoscore doctor`, `bench` and `commission`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from endoscore.console import emit, say, show_table
from endoscore.edge.commands.options import AsJson, ModelOption
from endoscore.errors import BoxError

app = typer.Typer()

APPLIANCE_DATA = Path("/var/lib/endoscore")
Data = Annotated[Path, typer.Option(metavar="DIR", help="The box's data folder.")]
STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red", "skip": "dim"}


@app.command()
def doctor(
    data: Data = APPLIANCE_DATA,
    as_json: AsJson = False,
    press: Annotated[bool, typer.Option("--press", help="Wait for a press of the button.")] = False,
) -> None:
    """Check the box, and say what to do about anything that is wrong."""
    if sys.platform != "linux":
        raise BoxError("the box runs on Linux. Here, use `endoscore score` and `endoscore bench`.")
    from endoscore.edge.appliance.doctor import Doctor
    from endoscore.edge.settings import read_settings

    if data == APPLIANCE_DATA and not data.exists():
        data = Path.cwd()
    if press:
        say("Press the button when its light blinks, or in some seconds from now.")
    checks = dict(Doctor(data, read_settings(data), press).checks())
    if as_json:
        for name, check in checks.items():
            emit({"check": name, **check._asdict()})
    else:
        show_table(
            ("check", "status", "found", "what to do"),
            (
                (name, (result.status, STYLES[result.status], ""), *result[1:])
                for name, result in checks.items()
            ),
        )
    raise typer.Exit(int(any(check.status == "fail" for check in checks.values())))


@app.command()
def bench(
    data: Data = APPLIANCE_DATA,
    model: ModelOption = None,
    as_json: AsJson = False,
    seconds: Annotated[float, typer.Option(min=0.5, max=3600)] = 3,
) -> None:
    """Time each stage on the phantom. On a Jetson, fail if a target is missed."""
    from endoscore.edge.appliance.bench import bench
    from endoscore.edge.settings import read_settings
    from endoscore.engines.runtime.jetson import is_jetson

    engine = read_settings(data).with_options(engine={"bundle": model}).engine
    timings = bench(engine, data, seconds, evidence=True)
    targets = timings.targets()
    if as_json:
        emit({**asdict(timings), "jetson_targets": targets})
    else:
        rows = [(stage, f"{took:.2f} ms") for stage, took in timings.stages_ms.items()]
        rows += [
            ("frame to grade, median", f"{timings.frame_to_grade_ms:.2f} ms"),
            ("frame to grade, 99th percentile", f"{timings.frame_to_grade_p99_ms:.2f} ms"),
            ("frames of 1080p60 scored", f"{timings.share_scored:.0%}"),
            ("memory", f"{timings.memory_mb} MB" if timings.memory_mb else "not known"),
        ]
        rows += [
            (f"Jetson target: {name}", "met" if met else "missed") for name, met in targets.items()
        ]
        show_table((timings.route, ""), rows)
    raise typer.Exit(int(is_jetson() and not all(targets.values())))


class _AtTheTerminal:
    def agrees(self, question: str) -> bool:
        return typer.confirm(question, default=None, err=True)

    def tell(self, instruction: str) -> None:
        say(instruction)


@app.command()
def commission(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file, for the report.")],
    data: Data = APPLIANCE_DATA,
    seconds: Annotated[float, typer.Option(min=0.5, max=3600, help="For each timing.")] = 20,
) -> None:
    """On a new box, run every check that only hardware can answer, and write a report to send."""
    if sys.platform != "linux":
        raise BoxError("the box runs on Linux. Run this there.")
    import endoscore
    from endoscore.edge.appliance import commissioning
    from endoscore.edge.settings import read_settings

    box = commissioning.Commissioning(data, read_settings(data), _AtTheTerminal(), seconds)
    checks = {}
    with out.open("x") as file:
        try:
            for name, check in box.checks():
                say(f"{name}: {check.status}. {check.advice}")
                checks[name] = check._asdict()
        finally:  # a run that breaks off is the one most worth sending
            about = {"format": commissioning.FORMAT, "version": endoscore.__version__}
            json.dump(about | {"checks": checks, "facts": commissioning.facts()}, file, indent=1)
    say(f"Wrote {out}. It holds no patient data.")
    raise typer.Exit(int(any(check["status"] == "fail" for check in checks.values())))
