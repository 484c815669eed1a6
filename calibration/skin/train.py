"""From rated photographs to a skin bundle, which withholds every sign that it has not earned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calibration import export
from calibration.bundling import tolerances, write_bundle
from calibration.classifying import balanced_cross_entropy, fit_classifier
from calibration.cluster import rank
from calibration.datasets import assign_folds
from calibration.pages import render
from calibration.plan import Plan
from calibration.results import Results
from calibration.skin.evaluation import evaluate
from calibration.skin.labels import Rated
from edge.files.skin import network_input
from edge.parallel import in_order
from edge.programs.skin import INPUT_SIZE
from edge.scoring.agreement import soft_labels
from edge.video.photographs import read_photograph
from engines.bundle import CPU_MODEL
from engines.console import Stage, say
from engines.manifest import Sign, SkinManifest
from engines.onnx_runner import OnnxRunner

HELD_OUT_PARTS = 5
DRAWS, MAX_DRAWS = 20, 100  # for each photograph: by default, and with time to spare
HEAD_RATE = 3e-3


def corn_loss(logits: Tensor, shares: Tensor) -> Tensor:
    """Logit k learns "above k?" from pictures of grade k or more. A label may lie between two."""
    at_least = shares.flip(1).cumsum(1).flip(1)
    above, stops = at_least[:, 1:], shares[:, :-1]
    total = -(above * functional.logsigmoid(logits) + stops * functional.logsigmoid(-logits)).sum()
    return total / at_least[:, :-1].sum().clamp(min=1)


def train(
    signs: tuple[Sign, ...], photographs: Sequence[Rated], plan: Plan, stage: Stage
) -> Results | None:
    for sign in signs:
        if not sign.scale_is_stated:
            say(
                f"No {sign.key} is a 4, so it is taken as {sign.scale}, and kept out of the "
                f"indices. To give its scale, head its column `{sign.key} 0-3` or `{sign.key} 0-4`."
            )
    strata = [(one.group, round(one.consensus(signs[0]) or 0)) for one in photographs]
    folds = assign_folds(strata, HELD_OUT_PARTS, plan.seed)
    training = [one for one in photographs if folds[one.group]]
    stage(f"Preparing {len(training)} photographs")
    loaded = in_order(lambda one: network_input(read_photograph(one.path), INPUT_SIZE), training)
    pictures = np.array([picture for _, picture in loaded])
    shares = [
        soft_labels(np.array([one.consensus(sign) for one in training], float), len(sign.levels))
        for sign in signs
    ]

    def error(logits: Tensor, targets: Tensor) -> Tensor:
        parts = (
            logits.split([sign.logits for sign in signs], 1),
            targets.split([len(sign.levels) for sign in signs], 1),
        )
        losses = [
            corn_loss(given, wanted)
            if sign.graded
            else balanced_cross_entropy(given, wanted, logits.new_tensor(its.sum(0)))
            for sign, its, given, wanted in zip(signs, shares, *parts, strict=True)
        ]
        return torch.stack(losses).sum()

    draws = len(training) * (MAX_DRAWS if plan.minutes else DRAWS)
    recipe = replace(plan.recipe(draws, signs, training), head_rate=HEAD_RATE)
    logits = sum(sign.logits for sign in signs)
    network = fit_classifier(
        pictures, np.hstack(shares), logits, error, recipe, stage(f"Training {plan.backbone}")
    )
    if rank():
        return None

    stage("Exporting, and testing each sign")
    files = export.bundle_files(network, SkinManifest)
    manifest = SkinManifest(
        backbone=plan.backbone,
        input_size=INPUT_SIZE,
        tolerance=tolerances("int8"),
        files={},
        signs=signs,
    )
    results = evaluate(
        OnnxRunner(files[CPU_MODEL]),
        manifest,
        signs,
        [one for one in photographs if not folds[one.group]],
    )
    judged = (
        sign.model_copy(update={"withheld": results.figures["signs"][sign.key]["reason"] or ""})
        for sign in signs
    )
    manifest = manifest.model_copy(update={"signs": tuple(judged)})
    results = replace(results, beats_a_constant=not all(sign.withheld for sign in manifest.signs))
    method = f"Trained on {len(training)} photographs, and tested on other patients'."
    write_bundle(
        plan.out,
        files,
        manifest,
        render("program_card.md", manifest=manifest, results=results, method=method),
    )
    return results
