"""`endoscore evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibration.commands.options import Report, check_report, write_report
from edge.commands.files import open_model
from edge.commands.options import Site
from engines.console import (
    AsJson,
    Model,
    emit,
    progress,
    say,
    show_table,
)

if TYPE_CHECKING:
    from edge.scoring.scorer import Scorer

app = typer.Typer()


def _evaluate_colitis(scorer: Scorer, dataset: Path, as_json: bool, report: Path) -> bool:
    from calibration.colitis import evaluation
    from calibration.colitis.report import evaluation_page
    from calibration.datasets import read_dataset
    from calibration.figures import figures_of, rounded, shown

    examples = read_dataset(dataset, scorer.manifest.scale)
    with progress("Scoring", 1) as advance:
        cases, errors = evaluation.evaluate(scorer, examples, advance)
    for error in errors:
        say(error)
    figures = figures_of(cases, len(scorer.manifest.scale.grades))
    marked = {str(case.example.path): case.usable_auroc for case in cases if case.example.spans}
    if as_json:
        by_video = {name: rounded(auroc) for name, auroc in marked.items()}
        emit({**figures.record(), "unreadable": len(errors), "usable_auroc": by_video})
    else:
        by_video_rows = [(f"usable AUROC, {name}", shown(auroc)) for name, auroc in marked.items()]
        show_table(("figure", "value (95% interval)"), figures.rows() + by_video_rows)
    write_report(report, evaluation_page(str(dataset), scorer, cases, figures))
    return not errors


@app.command()
def evaluate(
    dataset: Annotated[
        Path, typer.Argument(help="Labelled as for `train`. Colitis takes videos too.")
    ],
    model: Model = None,
    site: Site = None,
    as_json: AsJson = False,
    report: Report = Path("evaluation.html"),
) -> None:
    """Measure a model's agreement with graders, and write a page about it."""
    from calibration import accepting
    from calibration.pages import render
    from edge.scoring.scorer import Scorer

    check_report(report)
    bundle, profile = open_model(model, site)
    if bundle.manifest.program == "colitis":
        read_all = _evaluate_colitis(Scorer.on_cpu(bundle, profile), dataset, as_json, report)
        raise typer.Exit(int(not read_all))
    results = accepting.evaluate(bundle, dataset)
    if as_json:
        emit(results.record())
    else:
        results.show()
    write_report(report, render("results.html", title=str(dataset), results=results))
