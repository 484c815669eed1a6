"""`endoscore refine` and `compare`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from calibration.commands.options import Report, check_report, require, write_report
from edge.commands.options import user
from engines.console import AsJson, emit, say
from engines.errors import InputError

if TYPE_CHECKING:
    from calibration.colitis.comparison import Comparison
    from calibration.datasets import Example
    from engines.bundle import Bundle
    from engines.manifest import Scale

app = typer.Typer()

Current = Annotated[
    Path | None,
    typer.Option("--model", metavar="BUNDLE", help="The current model.", show_default="the box's"),
]
Reference = Annotated[
    Path | None, typer.Option(metavar="DATASET", help="Graded stills that must not be forgotten.")
]


def _stills(path: Path, scale: Scale) -> list[Example]:
    from calibration.datasets import read_dataset
    from edge.video.inputs import is_still

    examples = read_dataset(path, scale)
    if video := next((one.path for one in examples if not is_still(one.path)), None):
        raise InputError(f"{video}: this takes stills. Recordings are for `evaluate`.")
    return examples


def _conclude(
    comparison: Comparison, current: Bundle, candidate: str, report: Path, as_json: bool
) -> None:
    from calibration.pages import render

    page = render("comparison.html", comparison=comparison, current=current, candidate=candidate)
    write_report(report, page)
    if as_json:
        emit(comparison.record())
    if comparison.refusal:
        raise InputError(f"the candidate is refused: {comparison.refusal}")


def _clinic(source: Path, model: Path | None, scratch: Path) -> tuple[Bundle, list[Example]]:
    """Return the current model, and the lessons in a box's folder, its backup or a data set."""
    from edge.live.engine import active_bundle
    from edge.settings import read_settings
    from edge.sharing.lessons import export_lessons
    from edge.store.database import FILE_NAME
    from edge.store.procedures import Store
    from edge.store.upkeep import restore
    from engines.bundle import Bundle
    from engines.manifest import ColitisManifest

    is_backup = source.suffix.lower() == ".zip"
    if is_backup:
        restore(source, source := scratch / "restored", user())
    if not (source / FILE_NAME).exists():
        bundle = Bundle.open(model)
        return bundle, _stills(source, bundle.manifest_of(ColitisManifest).scale)
    engine = (
        read_settings(source).with_options(engine={"bundle": model, "program": "colitis"}).engine
    )
    bundle = active_bundle(source, engine)
    scale = bundle.manifest_of(ColitisManifest).scale
    with closing(Store(source)) as store:
        latest = next((one for one in store.newest_first() if one.program == "colitis"), None)
        if is_backup and not model and latest and latest.engine != bundle.id:
            raise InputError(f"that box ran engine {latest.engine}. Name its bundle with --model.")
        count = export_lessons(store, "colitis", scratch / "lessons", scale)
        store.audit(user(), "refined a model on the corrections")
    return bundle, _stills(scratch / "lessons", scale) if count else []


@app.command()
def refine(
    source: Annotated[Path, typer.Argument(help="A box's data folder, its backup, or a data set.")],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The new folder to write.")],
    model: Current = None,
    reference: Reference = None,
    report: Report = Path("comparison.html"),
    as_json: AsJson = False,
) -> None:
    """Refine the current model on signed corrections, and keep it only if it is better."""
    require("onnx", "train")
    from calibration.bundling import check_destination, write_bundle
    from calibration.colitis.comparison import Comparison, contest, too_little
    from calibration.colitis.heads import files_with
    from calibration.colitis.refining import Refiner
    from calibration.pages import render
    from engines.bundle import CARD

    check_destination(out)
    check_report(report)
    with TemporaryDirectory() as scratch:
        current, examples = _clinic(source, model, Path(scratch))
        if cause := too_little(examples):
            raise InputError(f"{source}: {cause} Sign more cases.")
        refiner = Refiner(current)
        scale = refiner.manifest.scale
        stills = _stills(reference, scale) if reference else []
        say(f"Refining engine {current.id} on {len(examples)} pictures ...")
        seen = refiner.look(examples)
        anchors = refiner.anchors(seen)
    heads, remembered, grades = refiner.fit(seen, anchors), refiner.look(stills), len(scale.grades)
    at_clinic = refiner.verdicts(refiner.current, seen), refiner.held_out_verdicts(seen, anchors)
    elsewhere = [refiner.verdicts(one, remembered) for one in (refiner.current, heads)]
    comparison = Comparison(
        contest("Held-out patients", examples, at_clinic, grades),
        contest("Reference stills", stills, elsewhere, grades) if stills else None,
    )
    _conclude(comparison, current, "its refined heads", report, as_json)
    earlier = (current.path / CARD).read_text(encoding="utf-8")
    card = render("refined_card.md", comparison=comparison, current=current, earlier=earlier)
    write_bundle(out, files_with(current, heads), refiner.manifest, card)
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
    from calibration.colitis.comparison import Comparison, Contest, contest, too_little
    from edge.parallel import in_order
    from edge.scoring.gate import Verdict
    from edge.scoring.scorer import Scorer
    from edge.video.stills import read_still
    from engines.bundle import Bundle
    from engines.manifest import ColitisManifest

    check_report(report)
    bundles = Bundle.open(model), Bundle.open(candidate)
    scale, other = (bundle.manifest_of(ColitisManifest).scale for bundle in bundles)
    if (scale.name, scale.heads) != (other.name, other.heads):
        raise InputError(f"{candidate}: grades {other.name}, and the current model {scale.name}.")
    scorers = [Scorer.on_cpu(bundle) for bundle in bundles]

    def both(example: Example) -> list[Verdict]:
        shot = scorers[0].locate(read_still(example.path))
        return [scorer.judge_still(shot) for scorer in scorers]

    def held(title: str, examples: Sequence[Example]) -> Contest:
        verdicts = list(zip(*(pair for _, pair in in_order(both, examples)), strict=True))
        return contest(title, examples, verdicts, len(scale.grades))

    if cause := too_little(examples := _stills(dataset, scale)):
        raise InputError(f"{dataset}: {cause} Add pictures.")
    remembered = held("Reference stills", _stills(reference, scale)) if reference else None
    comparison = Comparison(held("Held-out patients", examples), remembered)
    _conclude(comparison, bundles[0], f"engine {bundles[1].id}", report, as_json)
    say("The candidate is better. Nothing is installed.")
