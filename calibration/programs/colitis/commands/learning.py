"""`endoscore refine` and `compare`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from endoscore.calibration.commands.options import Report, check_report, require, write_report
from endoscore.console import emit, say
from endoscore.edge.commands.options import AsJson, BackupKey
from endoscore.errors import InputError

if TYPE_CHECKING:
    from endoscore.calibration.programs.colitis.comparison import Comparison
    from endoscore.engines.bundle import Bundle

app = typer.Typer()

Current = Annotated[
    Path | None,
    typer.Option("--model", metavar="BUNDLE", help="The current model.", show_default="the box's"),
]
Reference = Annotated[
    Path | None, typer.Option(metavar="DATASET", help="Graded stills that must not be forgotten.")
]


def _conclude(
    comparison: Comparison, current: Bundle, candidate: str, report: Path, as_json: bool
) -> None:
    from endoscore.calibration.evaluation.pages import render

    page = render("comparison.html", comparison=comparison, current=current, candidate=candidate)
    write_report(report, page)
    if as_json:
        emit(comparison.record())
    if comparison.refusal:
        raise InputError(f"the candidate is refused: {comparison.refusal}")


@app.command()
def refine(
    source: Annotated[Path, typer.Argument(help="A box's data folder, its backup, or a data set.")],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The new folder to write.")],
    model: Current = None,
    key: BackupKey = None,
    reference: Reference = None,
    report: Report = Path("comparison.html"),
    as_json: AsJson = False,
) -> None:
    """Refine the current model on signed corrections, and keep it only if it is better."""
    require("onnx", "train")
    from endoscore.calibration.export.bundling import check_destination
    from endoscore.calibration.programs.colitis import refining

    check_destination(out)
    check_report(report)
    candidate = refining.refine(source, model, reference, key)
    _conclude(candidate.comparison, candidate.current, "its refined heads", report, as_json)
    candidate.write(out)
    say(f"Wrote {out}. Nothing is installed: read {report}, then pack and install it.")


@app.command()
def compare(
    candidate: Annotated[Path, typer.Argument(help="The new bundle.")],
    dataset: Annotated[Path, typer.Argument(help="Graded stills that neither was trained on.")],
    model: Annotated[
        Path | None,
        typer.Option(metavar="BUNDLE", help="The current model.", show_default="the starter"),
    ] = None,
    reference: Reference = None,
    report: Report = Path("comparison.html"),
    as_json: AsJson = False,
) -> None:
    """Compare a candidate with the current model. The exit status is 0 only if it is better."""
    from endoscore.calibration.programs.colitis import comparison
    from endoscore.engines.bundle import Bundle

    check_report(report)
    current = Bundle.open(model)
    new = Bundle.open(candidate)
    compared = comparison.compare(current, new, dataset, reference)
    _conclude(compared, current, f"engine {new.id}", report, as_json)
    say("The candidate is better. Nothing is installed.")
