"""From graded stills to a colitis bundle."""

from dataclasses import replace

import numpy as np

from endoscore.calibration.data.datasets import DataSet, assign_folds
from endoscore.calibration.evaluation.pages import render
from endoscore.calibration.evaluation.results import Evaluation
from endoscore.calibration.export import to_onnx
from endoscore.calibration.export.bundling import write_bundle
from endoscore.calibration.programs.colitis.distilling import LEARNING_RATE, fit, fit_teacher
from endoscore.calibration.programs.colitis.fitting import (
    analyse_held_out,
    colitis_manifest,
    fit_thresholds,
)
from endoscore.calibration.programs.colitis.grading_metrics import Outcome, metrics_of
from endoscore.calibration.programs.colitis.training_set import TrainingSet, build_training_set
from endoscore.calibration.training.cluster import rank
from endoscore.calibration.training.network import Network, check_backbone, is_transformer
from endoscore.calibration.training.run import TrainingRun
from endoscore.console import Stage
from endoscore.edge.media.inputs import is_still
from endoscore.edge.programs.colitis.clinical import INPUT_SIZE
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.prediction import predict
from endoscore.edge.scoring.agreement import soft_labels
from endoscore.edge.scoring.analysis import CpuAnalyser
from endoscore.edge.scoring.scale import Scale
from endoscore.engines.bundle import CPU_MODEL
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.errors import InputError

HELD_OUT_PARTS = 5
DRAWS = 24  # pictures drawn for each training picture, bad views included
MAX_DRAWS = 200  # with time to spare, more would only overfit
MAX_CORRUPTED = 6000


def teacher_learning_rate(backbone: str) -> float:
    return 2e-5 if is_transformer(backbone) else 1e-4


def _fit_all(
    training_set: TrainingSet, run: TrainingRun, draws: int, data: DataSet, stage: Stage
) -> Network:
    teachers = []
    for place, name in enumerate(run.teachers):
        share = 1 / (2 * len(run.teachers) - place)
        config = run.config(draws, data, training_set.scale, place, time_share=share)
        config = replace(config, backbone=name, learning_rate=teacher_learning_rate(name))
        teachers.append(fit_teacher(training_set, config, stage(f"Training the teacher {name}")))
    config = run.config(draws, data, training_set.scale, learning_rate=LEARNING_RATE)
    return fit(training_set, config, stage(f"Training {run.backbone}"), teachers)


def train(data: DataSet, scale: Scale, run: TrainingRun, stage: Stage) -> Evaluation | None:
    """Train on four fifths of the groups, and fit the thresholds to the rest."""
    for name in run.teachers:
        check_backbone(name)
    if video := next(
        (example.path for example in data.examples if not is_still(example.path)), None
    ):
        raise InputError(f"{video}: training takes stills. Recordings are for `evaluate`.")
    strata = [(example.group, round(example.grade or 0)) for example in data.examples]
    folds = assign_folds(strata, HELD_OUT_PARTS, run.seed)
    for place, example in enumerate(data.healthy, 1):
        folds.setdefault(example.group, place % HELD_OUT_PARTS)
    trained_on = data.where(lambda example: folds.get(example.group) != 0)
    held = data.where(lambda example: folds.get(example.group) == 0)
    training = trained_on.examples
    counts = soft_labels(
        np.array([example.grade for example in training], float), len(scale.grades)
    ).sum(0)
    if np.count_nonzero(counts) < 2:
        raise InputError("all the training pictures have one grade. Add pictures of others.")

    stage(f"Preparing {len(training)} pictures")
    draws = len(training) * (MAX_DRAWS if run.minutes else DRAWS)
    corrupted = min(2 * len(training), MAX_CORRUPTED, int(300 * (run.minutes or MAX_CORRUPTED)))
    training_set = build_training_set(trained_on, corrupted, scale)
    network = _fit_all(training_set, run, draws, data, stage)
    if rank():
        return None

    stage("Exporting, and fitting the thresholds")
    files = to_onnx.bundle_files(network, ColitisManifest)
    analyser = CpuAnalyser(OnnxRunner(files[CPU_MODEL]), INPUT_SIZE)
    held_out, healthy = (analyse_held_out(analyser, part) for part in (held.examples, held.healthy))
    manifest = colitis_manifest(run.backbone, fit_thresholds(held_out, scale, healthy), scale)
    tested = analyse_held_out(analyser, data.test) or held_out
    cases = [Outcome.of_still(still.example, predict(still.analysis, manifest)) for still in tested]
    metrics = metrics_of(cases, len(scale.grades))
    card = render(
        "card.md",
        manifest=manifest,
        teachers=run.teachers,
        counts=counts.tolist(),
        metrics=metrics,
        separate_test=bool(data.test),
        credit=data.credit,
    )
    write_bundle(run.out, files, manifest, card)
    return metrics.results("On held-out patients")
