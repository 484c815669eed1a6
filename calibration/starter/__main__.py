"""Rebuild the starter bundle and its model card.

    python -m calibration.starter ../shared/data --work /tmp/starter

On a CPU it is quickest to train the folds first, a process on each core, with `--fold`.
"""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from calibration import export
from calibration.bundling import write_bundle
from calibration.commands.train import stages
from calibration.network import Network
from calibration.pages import render
from calibration.starter.networks import RECIPE, Networks
from calibration.starter.pictures import FOLDS, folds_of, for_training, read_pictures
from calibration.starter.procedures import HELD_OUT, Simulator, outcomes, write_views
from calibration.starter.trials import Trials, on_check_sets
from edge.programs.colitis import INPUT_SIZE
from edge.scoring.analysis import CpuAnalyser
from edge.scoring.scorer import Scorer
from engines.bundle import CPU_MODEL, STARTER
from engines.manifest import ColitisManifest
from engines.onnx_runner import OnnxRunner


def _analyser(network: Network) -> CpuAnalyser:
    return CpuAnalyser(OnnxRunner(export.cpu_model(network, ColitisManifest)), INPUT_SIZE)


def main(
    data: Path,
    work: Annotated[Path, typer.Option()],
    out: Annotated[Path, typer.Option()] = STARTER,
    fold: Annotated[
        list[int] | None, typer.Option(min=0, max=FOLDS - 1, help="Only train these.")
    ] = None,
) -> None:
    pictures = read_pictures(data)
    folds = folds_of(pictures)
    with stages() as stage:
        networks = Networks(for_training(pictures, data), folds, work, stage)
        if fold:
            for one in fold:
                networks.without(one)
            return
        stage("Scoring what each fold held out")
        trials = Trials(pictures, folds, [_analyser(networks.without(one)) for one in range(FOLDS)])
        write_views(trials.views(), HELD_OUT)
        files = export.bundle_files(networks.shipped(), ColitisManifest)
        shipped = CpuAnalyser(OnnxRunner(files[CPU_MODEL]), INPUT_SIZE)
        stage("Running the trials of the model card")
        card = render(
            "starter_card.md",
            recipe=RECIPE,
            pictures=pictures,
            trials=trials,
            checks=on_check_sets(data, Scorer(shipped, manifest=trials.manifest)),
            procedures=outcomes(Simulator.read(), trials.manifest),
        )
    fresh = work / "bundle"
    shutil.rmtree(fresh, ignore_errors=True)
    write_bundle(fresh, files, trials.manifest, card)
    shutil.copytree(fresh, out, dirs_exist_ok=True)


if __name__ == "__main__":
    typer.run(main)
