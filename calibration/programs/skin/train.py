"""From rated photographs to a skin bundle, which withholds every sign that it has not earned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from endoscore.calibration.data.datasets import assign_folds
from endoscore.calibration.evaluation.pages import render
from endoscore.calibration.evaluation.results import Evaluation
from endoscore.calibration.export import to_onnx
from endoscore.calibration.export.bundling import tolerances, write_bundle
from endoscore.calibration.programs.skin.evaluation import evaluate
from endoscore.calibration.programs.skin.labels import Rated
from endoscore.calibration.training.classifier import balanced_cross_entropy, fit_classifier
from endoscore.calibration.training.cluster import rank
from endoscore.calibration.training.run import TrainingRun
from endoscore.console import Stage, say
from endoscore.edge.media.photographs import read_photograph
from endoscore.edge.programs.skin.manifest import Sign, SkinManifest
from endoscore.edge.programs.skin.reader import network_input
from endoscore.edge.programs.skin.signs import INPUT_SIZE
from endoscore.edge.scoring.agreement import soft_labels
from endoscore.engines.bundle import CPU_MODEL
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.parallel import in_order

HELD_OUT_PARTS = 5
DRAWS, MAX_DRAWS = 20, 100  # for each photograph: by default, and with time to spare
HEAD_LEARNING_RATE = 3e-3


def corn_loss(logits: Tensor, shares: Tensor) -> Tensor:
    """Logit k learns "above k?" from pictures of grade k or more. A label may lie between two."""
    at_least = shares.flip(1).cumsum(1).flip(1)
    above = at_least[:, 1:]
    stops = shares[:, :-1]
    total = -(above * functional.logsigmoid(logits) + stops * functional.logsigmoid(-logits)).sum()
    return total / at_least[:, :-1].sum().clamp(min=1)


def train(
    signs: tuple[Sign, ...], photographs: Sequence[Rated], run: TrainingRun, stage: Stage
) -> Evaluation | None:
    for sign in signs:
        if not sign.scale_is_stated:
            say(
                f"No {sign.key} is a 4, so it is taken as {sign.scale}, and kept out of the "
                f"indices. To give its scale, head its column `{sign.key} 0-3` or `{sign.key} 0-4`."
            )
    strata = [
        (photograph.group, round(photograph.consensus(signs[0]) or 0)) for photograph in photographs
    ]
    folds = assign_folds(strata, HELD_OUT_PARTS, run.seed)
    training = [photograph for photograph in photographs if folds[photograph.group]]
    stage(f"Preparing {len(training)} photographs")
    loaded = in_order(
        lambda example: network_input(read_photograph(example.path), INPUT_SIZE), training
    )
    pictures = np.array([picture for _, picture in loaded])
    shares = [
        soft_labels(
            np.array([example.consensus(sign) for example in training], float), len(sign.levels)
        )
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

    draws = len(training) * (MAX_DRAWS if run.minutes else DRAWS)
    config = replace(run.config(draws, signs, training), head_learning_rate=HEAD_LEARNING_RATE)
    logits = sum(sign.logits for sign in signs)
    network = fit_classifier(
        pictures, np.hstack(shares), logits, error, config, stage(f"Training {run.backbone}")
    )
    if rank():
        return None

    stage("Exporting, and testing each sign")
    files = to_onnx.bundle_files(network, SkinManifest)
    manifest = SkinManifest(
        backbone=run.backbone,
        input_size=INPUT_SIZE,
        tolerance=tolerances("int8"),
        files={},
        signs=signs,
    )
    results = evaluate(
        OnnxRunner(files[CPU_MODEL]),
        manifest,
        signs,
        [photograph for photograph in photographs if not folds[photograph.group]],
    )
    judged = (
        sign.model_copy(update={"withheld": results.metrics["signs"][sign.key]["reason"] or ""})
        for sign in signs
    )
    manifest = manifest.model_copy(update={"signs": tuple(judged)})
    results = replace(results, beats_a_constant=not all(sign.withheld for sign in manifest.signs))
    method = f"Trained on {len(training)} photographs, and tested on other patients'."
    write_bundle(
        run.out,
        files,
        manifest,
        render("program_card.md", manifest=manifest, results=results, method=method),
    )
    return results
