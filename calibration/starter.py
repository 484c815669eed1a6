"""Rebuild the starter bundle and its model card.

    python -m calibration.starter ../shared/data --work /tmp/starter

Trains one network for each of five folds, to measure and to fit the thresholds, and a sixth on
everything, to ship. Each is kept in the work folder, so a run that is stopped goes on from there.
"""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from calibration import export
from calibration.bundling import colitis_manifest, write_bundle
from calibration.colitis import trials
from calibration.colitis.distilling import fit, fit_teacher
from calibration.colitis.pool import Pool, build_pool, real_faults
from calibration.colitis.train import teacher_rate
from calibration.commands.train import stages
from calibration.datasets import DataSet, Example, assign_folds, read_dataset, read_wall
from calibration.fitting import analyse_held_out, fit_thresholds
from calibration.loop import Recipe
from calibration.network import DEFAULT_BACKBONE, Network
from calibration.pages import render
from edge.programs.colitis import INPUT_SIZE, MAYO, VIEWS
from edge.scoring.analysis import CpuAnalyser
from edge.scoring.scorer import Scorer
from engines.bundle import CPU_MODEL, STARTER
from engines.console import Stage
from engines.disk import write_whole
from engines.manifest import ColitisManifest
from engines.onnx_runner import OnnxRunner

FOLDS = 5
EVERYTHING = FOLDS  # the fold that holds nothing out
TEACHERS = ("vit_small_patch14_dinov2.lvd142m", "convnext_tiny.in12k_ft_in1k")
TEACHER_STEPS, STUDENT_STEPS, BATCH, RATE = 400, 2050, 64, 5e-4
SPOILED, SPOILED_TO_RELIGHT = 6000, 1500
RELIGHTING = Recipe(DEFAULT_BACKBONE, steps=160, rate=1e-4, head_rate=2e-4)
RELIT_SHARE = 0.6


def read_shared(data: Path) -> DataSet:
    # The wall comes from the small copies, which were shrunk and compressed as the colitis stills
    # were. From the full-size ones, the network learns that crisp means healthy.
    wall = read_wall(data / "polyps/boxes.csv", data / "polyps/small")
    crisp = [Example(data / "polyps/full" / one.path.name, one.group) for one in wall[::3]]
    # The one picture of stool is mostly clean wall, which must not be taught as a bad view.
    faults = [(one, view) for one, view in real_faults(data / "views") if VIEWS[view] != "stool"]
    return DataSet(read_dataset(data / "colitis", MAYO), weak=wall + crisp, faults=faults)


def folds_of(shared: DataSet) -> dict[str, int]:
    walls = [one for one in shared.weak if one.lesion]
    strata = [(one.group, round(one.grade or 0)) for one in (*shared.examples, *walls)]
    real = {one.group: place % FOLDS for place, (one, _) in enumerate(shared.faults)}
    return assign_folds(strata, FOLDS) | real


def distil(pool: Pool, fold: int, stage: Stage) -> Network:
    """The teachers are trained anew for each fold, or they would leak it to the student."""
    teachers = [
        fit_teacher(
            pool,
            Recipe(name, TEACHER_STEPS, BATCH, teacher_rate(name), seed=fold),
            stage(f"Fold {fold}: {name}"),
        )
        for name in TEACHERS
    ]
    recipe = Recipe(DEFAULT_BACKBONE, STUDENT_STEPS, BATCH, RATE, seed=fold)
    return fit(pool, recipe, stage(f"Fold {fold}: the student"), teachers)


def relight(pool: Pool, fold: int, stage: Stage, student: Path) -> Network:
    """Teach the later layers that the shape of the scene says nothing of the grade."""
    network = export.network_from(student.read_bytes(), DEFAULT_BACKBONE).requires_grad_(True)
    for name in ("stem", "stages.0", "stages.1"):
        network.backbone.get_submodule(name).requires_grad_(False)
    return fit(
        pool,
        replace(RELIGHTING, seed=fold),
        stage(f"Fold {fold}: relighting"),
        start=network,
        relit_share=RELIT_SHARE,
    )


def for_each_fold(
    shared: DataSet, spoiled: int, folder: Path, train: Callable[[Pool, int], Network]
) -> list[Path]:
    """Return the weights of each fold, training those that the folder lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    paths, folds, pool = (
        [folder / f"fold{n}.safetensors" for n in range(FOLDS + 1)],
        folds_of(shared),
        None,
    )
    for fold, path in enumerate(paths):
        if not path.exists():
            pool = pool or build_pool([*shared.examples, *shared.weak], shared.faults, spoiled)
            kept = pool.where(np.array([folds.get(group) != fold for group in pool.groups]))
            write_whole(path, export.weights_of(train(kept, fold)))
    return paths


def _analyser(model: bytes) -> CpuAnalyser:
    return CpuAnalyser(OnnxRunner(model), INPUT_SIZE)


def main(
    data: Path,
    work: Annotated[Path, typer.Option()],
    out: Annotated[Path, typer.Option()] = STARTER,
) -> None:
    shared = read_shared(data)
    folds = folds_of(shared)
    with stages() as stage:
        students = for_each_fold(
            shared, SPOILED, work / "distilled", lambda pool, fold: distil(pool, fold, stage)
        )
        weights = for_each_fold(
            shared,
            SPOILED_TO_RELIGHT,
            work / "relit",
            lambda pool, fold: relight(pool, fold, stage, students[fold]),
        )

        stage("Exporting, and scoring what each fold held out")
        networks = (export.network_from(path.read_bytes(), DEFAULT_BACKBONE) for path in weights)
        analysers = [
            _analyser(export.cpu_model(next(networks), ColitisManifest)) for _ in range(FOLDS)
        ]
        held_out = [
            analyse_held_out(analyser, (one for one in shared.examples if folds[one.group] == fold))
            for fold, analyser in enumerate(analysers)
        ]

        def thresholds(without: int) -> dict[str, object]:
            others = (part for fold, part in enumerate(held_out) if fold != without)
            return fit_thresholds([one for part in others for one in part], MAYO)

        # A fold is judged with thresholds that were fitted to the other four.
        scorers = [
            Scorer(analyser, manifest=colitis_manifest(DEFAULT_BACKBONE, thresholds(fold)))
            for fold, analyser in enumerate(analysers)
        ]
        files = export.bundle_files(next(networks), ColitisManifest)
        manifest = colitis_manifest(DEFAULT_BACKBONE, thresholds(EVERYTHING))
        stage("Running the trials of the model card")
        card = render(
            "starter_card.md",
            manifest=manifest,
            teachers=TEACHERS,
            **trials.cross_validated(shared, lambda one: scorers[folds[one.group]], work),
            **trials.on_check_sets(data, Scorer(_analyser(files[CPU_MODEL]), manifest=manifest)),
        )
    fresh = work / "bundle"
    shutil.rmtree(fresh, ignore_errors=True)
    write_bundle(fresh, files, manifest, card)
    shutil.copytree(fresh, out, dirs_exist_ok=True)


if __name__ == "__main__":
    typer.run(main)
