"""Rebuild the starter bundle and its model card.

    python -m endoscore.calibration.programs.colitis.starter ../shared/data --work WORK

On a CPU it is quickest to train the folds first, a process on each core, with `--fold`.
"""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from endoscore.calibration.evaluation.pages import render
from endoscore.calibration.export import to_onnx
from endoscore.calibration.export.bundling import write_bundle
from endoscore.calibration.programs.colitis.starter.networks import CONFIG, Networks
from endoscore.calibration.programs.colitis.starter.pictures import (
    FOLDS,
    folds_of,
    for_training,
    read_pictures,
)
from endoscore.calibration.programs.colitis.starter.procedures import (
    HELD_OUT,
    Simulator,
    outcomes,
    write_views,
)
from endoscore.calibration.programs.colitis.starter.trials import Trials, on_check_sets
from endoscore.calibration.training.network import Network
from endoscore.console import stages
from endoscore.edge.programs.colitis.clinical import INPUT_SIZE
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.scorer import Scorer
from endoscore.edge.scoring.analysis import CpuAnalyser
from endoscore.engines.bundle import CPU_MODEL
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.engines.shipped import STARTER


def _analyser(network: Network) -> CpuAnalyser:
    return CpuAnalyser(OnnxRunner(to_onnx.cpu_model(network, ColitisManifest)), INPUT_SIZE)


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
            for number in fold:
                networks.without(number)
            return
        stage("Scoring what each fold held out")
        trials = Trials(
            pictures, folds, [_analyser(networks.without(number)) for number in range(FOLDS)]
        )
        write_views(trials.views(), HELD_OUT)
        files = to_onnx.bundle_files(networks.shipped(), ColitisManifest)
        shipped = CpuAnalyser(OnnxRunner(files[CPU_MODEL]), INPUT_SIZE)
        stage("Running the trials of the model card")
        card = render(
            "starter_card.md",
            config=CONFIG,
            manifest=trials.manifest,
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
