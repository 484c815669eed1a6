"""From graded stills to a colitis bundle."""

from dataclasses import replace

import numpy as np

from calibration import export
from calibration.bundling import colitis_manifest, write_bundle
from calibration.cluster import rank
from calibration.colitis.distilling import RATE, fit, fit_teacher
from calibration.colitis.pool import Pool, build_pool
from calibration.datasets import DataSet, assign_folds
from calibration.figures import Case, Figures, figures_of
from calibration.fitting import analyse_held_out, fit_thresholds
from calibration.network import Network, is_transformer
from calibration.pages import render
from calibration.plan import Plan
from edge.programs.colitis import INPUT_SIZE
from edge.scoring.agreement import soft_labels
from edge.scoring.analysis import CpuAnalyser
from edge.scoring.gate import judge
from edge.video.inputs import is_still
from engines.bundle import CPU_MODEL
from engines.console import Stage
from engines.errors import InputError
from engines.manifest import ColitisManifest, Scale
from engines.onnx_runner import OnnxRunner

HELD_OUT_PARTS = 5
DRAWS = 24  # pictures drawn for each training picture, bad views included
MAX_DRAWS = 200  # with time to spare, more would only overfit
MAX_SPOILED = 6000


def teacher_rate(backbone: str) -> float:
    return 2e-5 if is_transformer(backbone) else 1e-4


def _fit_all(pool: Pool, plan: Plan, draws: int, data: DataSet, stage: Stage) -> Network:
    teachers = []
    for place, name in enumerate(plan.teachers):
        share = 1 / (2 * len(plan.teachers) - place)
        recipe = plan.recipe(draws, data, pool.scale, place, time_share=share)
        recipe = replace(recipe, backbone=name, rate=teacher_rate(name))
        teachers.append(fit_teacher(pool, recipe, stage(f"Training the teacher {name}")))
    recipe = plan.recipe(draws, data, pool.scale, rate=RATE)
    return fit(pool, recipe, stage(f"Training {plan.backbone}"), teachers)


def train(data: DataSet, scale: Scale, plan: Plan, stage: Stage) -> Figures | None:
    """Train on four fifths of the groups, and fit the thresholds to the rest."""
    if video := next((one.path for one in data.examples if not is_still(one.path)), None):
        raise InputError(f"{video}: training takes stills. Recordings are for `evaluate`.")
    strata = [(one.group, round(one.grade or 0)) for one in data.examples]
    folds = assign_folds(strata, HELD_OUT_PARTS, plan.seed)
    for place, example in enumerate(data.healthy, 1):
        folds.setdefault(example.group, place % HELD_OUT_PARTS)
    trained_on = data.where(lambda example: folds.get(example.group) != 0)
    held = data.where(lambda example: folds.get(example.group) == 0)
    training = trained_on.examples
    counts = soft_labels(np.array([one.grade for one in training], float), len(scale.grades)).sum(0)
    if np.count_nonzero(counts) < 2:
        raise InputError("all the training pictures have one grade. Add pictures of others.")

    stage(f"Preparing {len(training)} pictures")
    draws = len(training) * (MAX_DRAWS if plan.minutes else DRAWS)
    spoiled = min(2 * len(training), MAX_SPOILED, int(300 * (plan.minutes or MAX_SPOILED)))
    pool = build_pool(trained_on, spoiled, scale)
    network = _fit_all(pool, plan, draws, data, stage)
    if rank():
        return None

    stage("Exporting, and fitting the thresholds")
    files = export.bundle_files(network, ColitisManifest)
    analyser = CpuAnalyser(OnnxRunner(files[CPU_MODEL]), INPUT_SIZE)
    held_out, healthy = (analyse_held_out(analyser, part) for part in (held.examples, held.healthy))
    manifest = colitis_manifest(plan.backbone, fit_thresholds(held_out, scale, healthy), scale)
    tested = analyse_held_out(analyser, data.test) or held_out
    cases = [Case.of_still(one.example, judge(one.analysis, manifest)) for one in tested]
    figures = figures_of(cases, len(scale.grades))
    card = render(
        "card.md",
        manifest=manifest,
        teachers=plan.teachers,
        counts=counts.tolist(),
        figures=figures,
        separate_test=bool(data.test),
        credit=data.credit,
    )
    write_bundle(plan.out, files, manifest, card)
    return figures
