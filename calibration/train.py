"""From a data set to a bundle."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibration import export
from calibration.bundling import manifest_for, write_bundle
from calibration.datasets import DataSet, assign_folds, soft_labels
from calibration.figures import Case, Figures, figures_of
from calibration.fitting import analyse_held_out, fit_thresholds
from calibration.network import DEFAULT_BACKBONE, check_backbone, is_transformer
from calibration.pages import render
from calibration.pool import Pool, build_pool
from calibration.training import Recipe, best_device, fit, fit_teacher
from edge.programs.colitis import INPUT_SIZE, MAYO
from edge.scoring.analysis import CpuAnalyser
from edge.scoring.gate import judge
from edge.video.inputs import is_still
from engines.bundle import CPU_MODEL
from engines.console import Stage
from engines.errors import InputError
from engines.onnx_runner import OnnxRunner

HELD_OUT_PARTS = 5
DRAWS = 24  # pictures drawn for each training picture, bad views included
MAX_DRAWS = 200  # with time to spare, more would only overfit
MAX_SPOILED = 6000
EXPORT_S = 25


@dataclass(frozen=True)
class Plan:
    backbone: str = DEFAULT_BACKBONE
    teachers: Sequence[str] = ()
    minutes: float | None = None
    seed: int = 0


def teacher_rate(backbone: str) -> float:
    return 2e-5 if is_transformer(backbone) else 1e-4


def _fit_all(pool: Pool, plan: Plan, draws: int, deadline: float, stage: Stage) -> bytes:
    batch = 64 if best_device().type == "cuda" else 24
    steps = max(draws // batch, 20)
    teachers = []
    for place, name in enumerate(plan.teachers):
        seconds = (deadline - time.monotonic()) / (2 * len(plan.teachers) - place)
        recipe = Recipe(name, steps, batch, teacher_rate(name), seconds, plan.seed)
        teachers.append(fit_teacher(pool, recipe, stage(f"Training the teacher {name}")))
    rate = (
        teacher_rate(plan.backbone) if is_transformer(plan.backbone) else 2e-4 * (batch / 24) ** 0.5
    )
    recipe = Recipe(plan.backbone, steps, batch, rate, deadline - time.monotonic(), plan.seed)
    return export.weights_of(fit(pool, recipe, stage(f"Training {plan.backbone}"), teachers))


def train(data: DataSet, plan: Plan, out: Path, stage: Stage) -> Figures:
    """Train on four fifths of the groups, and fit the thresholds to the rest."""
    deadline = time.monotonic() + (60 * plan.minutes - EXPORT_S if plan.minutes else math.inf)
    for name in (plan.backbone, *plan.teachers):
        check_backbone(name)
    if video := next((one.path for one in data.examples if not is_still(one.path)), None):
        raise InputError(f"{video}: training takes stills. Recordings are for `evaluate`.")
    folds = assign_folds(data.examples, HELD_OUT_PARTS, plan.seed)
    training = [one for one in data.examples if folds[one.group]]
    counts = soft_labels(np.array([one.grade for one in training], float), len(MAYO.grades)).sum(0)
    if np.count_nonzero(counts) < 2:
        raise InputError("all the training pictures have one grade. Add pictures of others.")

    stage(f"Preparing {len(training)} pictures")
    draws = len(training) * (MAX_DRAWS if plan.minutes else DRAWS)
    spoiled = min(2 * len(training), MAX_SPOILED, int(300 * (plan.minutes or MAX_SPOILED)))
    pool = build_pool([*training, *data.weak], data.faults, spoiled)
    weights = _fit_all(pool, plan, draws, deadline, stage)

    stage("Exporting, and fitting the thresholds")
    files = export.bundle_files(weights, plan.backbone)
    analyser = CpuAnalyser(OnnxRunner(files[CPU_MODEL]), INPUT_SIZE)
    held_out = analyse_held_out(analyser, (one for one in data.examples if not folds[one.group]))
    manifest = manifest_for(plan.backbone, fit_thresholds(held_out), files)
    tested = analyse_held_out(analyser, data.test) or held_out
    cases = [Case.of_still(one.example, judge(one.analysis, manifest)) for one in tested]
    figures = figures_of(cases, len(MAYO.grades))
    card = render(
        "card.md",
        manifest=manifest,
        teachers=plan.teachers,
        counts=counts.tolist(),
        figures=figures,
        separate_test=bool(data.test),
        credit=data.credit,
    )
    write_bundle(out, files, manifest, card)
    return figures
