"""`endoscore train`, `evaluate` and `calibrate`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from edge.commands.files import Site, open_scorer
from engines.console import AsJson, Model, emit, progress_bar, say, show_table
from engines.errors import InputError

app = typer.Typer()


class Program(str, Enum):
    colitis = "colitis"


def _require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"this needs {module}. In the checkout, run: pip install '.[{extra}]'")


@contextmanager
def stages() -> Iterator[Callable[[str], Callable[[float], None]]]:
    """Show a bar for each stage, or in a log a line for each tenth."""
    with progress_bar() as bar:

        def stage(title: str) -> Callable[[float], None]:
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


@app.command()
def train(
    dataset: Annotated[
        str,
        typer.Argument(
            help="Class folders, a CSV file, or a public set: limuc, hyperkvasir or both."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The new folder to write.")],
    program: Annotated[Program, typer.Option(case_sensitive=False)] = Program.colitis,
    minutes: Annotated[
        float | None, typer.Option(min=0.1, max=10_000, help="Train for this long, all told.")
    ] = None,
    backbone: Annotated[str, typer.Option(help="Any timm model.")] = "convnextv2_atto",
    teacher: Annotated[
        list[str] | None, typer.Option(help="A larger timm model to learn from. Repeatable.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    archives: Annotated[
        Path, typer.Option(metavar="DIR", help="Where a public set's archives are, or go.")
    ] = Path("datasets"),
    accept_terms: Annotated[
        bool, typer.Option("--accept-terms", help="Accept a public set's terms without asking.")
    ] = False,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Download the archives from here.")
    ] = None,
) -> None:
    """Train a model, and write it as a bundle."""
    _require("timm", "train")
    from calibration import public
    from calibration.bundling import check_destination
    from calibration.datasets import DataSet, read_dataset
    from edge.programs.colitis import MAYO

    check_destination(out)
    sets = [] if Path(dataset).exists() else public.named(dataset)
    for one in sets:
        say(one.terms)
    if sets and not accept_terms and not typer.confirm("Accept these terms?", err=True):
        raise InputError("the terms were not accepted, so nothing was downloaded.")
    with stages() as stage:
        if sets:
            data = public.load(sets, archives, mirror, stage)
        else:
            data = DataSet(read_dataset(Path(dataset), MAYO))
        from calibration.train import Plan, train

        figures = train(data, Plan(backbone, teacher or (), minutes, seed), out, stage)
    show_table(("held-out figure", "value (95% interval)"), figures.rows())
    for one in sets:
        if one.published:
            print(one.published)
    say(f"Wrote {out}. Use it with `endoscore score --model {out}`.")
