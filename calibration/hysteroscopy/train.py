"""From boxed pictures to a hysteroscopy bundle."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from calibration import export
from calibration.bundling import tolerances, write_bundle
from calibration.cluster import best_device, rank
from calibration.datasets import assign_folds, check_classes
from calibration.hysteroscopy import evaluation
from calibration.hysteroscopy.batches import Batches, Sample, Tuning, load
from calibration.hysteroscopy.boxes import Marked
from calibration.hysteroscopy.detector import LIGHT_BACKBONE, Detector
from calibration.loop import Recipe, optimise
from calibration.pages import render
from calibration.plan import Plan
from calibration.results import Results
from edge.scoring.analysis import CpuAnalyser
from edge.scoring.lesions import lesions_in
from engines.bundle import CPU_MODEL
from engines.console import OnProgress, Stage
from engines.errors import InputError
from engines.manifest import HysteroscopyManifest
from engines.onnx_runner import OnnxRunner

BATCH = 8
DRAWS, MAX_DRAWS = 30, 200  # for each training picture: by default, and with time to spare
EXPORT_S = 50
SEARCH_SHARE = 0.7  # of the time


def _validation_f1(detector: Detector, samples: Sequence[Sample]) -> float:
    matched, size = [], (detector.size, detector.size)
    for first in range(0, len(samples), BATCH):
        part = samples[first : first + BATCH]
        pictures = [cv2.resize(one.picture, size, interpolation=cv2.INTER_AREA) for one in part]
        inputs = (np.array(values) for values in (pictures, [one.factors for one in part]))
        outputs = detector(*(torch.as_tensor(one, device=best_device()) for one in inputs))
        for at, one in enumerate(part):
            found = lesions_in(tuple(output[at].cpu().numpy() for output in outputs))
            matched.append(evaluation.match(found, one.boxes, one.kinds))
    return evaluation.best_threshold(matched)[0]


class Trainer:
    """Holds the pictures, for as many runs as a search needs."""

    def __init__(
        self, parts: Sequence[Sequence[Marked]], classes: tuple[str, ...], backbone: str
    ) -> None:
        self._classes, self._size = classes, Detector(backbone, len(classes)).size
        self._training, self._validation = (
            load(part, classes, self._size * 5 // 4) for part in parts
        )

    def fit(self, recipe: Recipe, tuning: Tuning, on_progress: OnProgress) -> Detector:
        torch.manual_seed(recipe.seed)
        detector = Detector(recipe.backbone, len(self._classes), True, tuning.rois)
        if recipe.backbone == LIGHT_BACKBONE:  # these cost a third of the time, and learn little
            for name in ("stem", "stages.0"):
                detector.backbone.get_submodule(name).requires_grad_(False)
        batches = Batches(self._training, self._size, tuning)

        def loss(rng: Generator) -> Tensor:
            proposals, head, view = detector.losses(*batches.draw(BATCH, rng))
            return tuning.proposal_weight * proposals + tuning.head_weight * head + view

        recipe = replace(recipe, rate=tuning.rate, head_rate=2.5 * tuning.rate)
        return optimise(detector, loss, recipe, on_progress, validate=self.validate)

    def validate(self, detector: Detector) -> float:
        return _validation_f1(detector, self._validation)


def split(pictures: Sequence[Marked], classes: tuple[str, ...], seed: int) -> list[list[Marked]]:
    """Return 60% of the patients to train on, 20% to validate and 20% to test."""
    rarity = Counter(label for one in pictures for label in one.labels)
    rarest = (min(one.labels, key=rarity.__getitem__, default=classes[0]) for one in pictures)
    strata = [
        (one.group, classes.index(label)) for one, label in zip(pictures, rarest, strict=True)
    ]
    folds = assign_folds(strata, 5, seed)
    return [
        [one for one in pictures if folds[one.group] in part] for part in ((0, 1, 2), (3,), (4,))
    ]


def train(pictures: Sequence[Marked], plan: Plan, trials: int, stage: Stage) -> Results | None:
    classes = check_classes(label for one in pictures for label in one.labels)
    training, validation, test = split(pictures, classes, plan.seed)
    if not all(any(one.boxes for one in part) for part in (training, validation, test)):
        raise InputError("too few patients have a lesion to hold some out. Add pictures.")
    stage(f"Preparing {len(training)} pictures")
    trainer = Trainer((training, validation), classes, plan.backbone)
    steps, tuning = len(training) * (MAX_DRAWS if plan.minutes else DRAWS) // BATCH, Tuning()
    if trials:
        from calibration.hysteroscopy.search import search

        recipe = Recipe(plan.backbone, steps // 3, BATCH, seed=plan.seed)
        seconds = SEARCH_SHARE * plan.seconds_left(EXPORT_S)
        tuning = search(trainer, recipe, trials, seconds, plan.checkpoint(pictures), stage)
    recipe = Recipe(
        plan.backbone, steps, BATCH, seconds=plan.seconds_left(EXPORT_S), seed=plan.seed
    )
    recipe = replace(recipe, checkpoint=plan.checkpoint(pictures, tuning))
    detector = trainer.fit(recipe, tuning, stage(f"Training the detector on {plan.backbone}"))
    if rank():
        return None

    stage("Exporting, and testing")
    files = export.bundle_files(detector, HysteroscopyManifest)
    analyser = CpuAnalyser(OnnxRunner(files[CPU_MODEL]), detector.size)
    validated = evaluation.matched_pictures(analyser, validation, classes, with_factors=True)
    manifest = HysteroscopyManifest(
        backbone=plan.backbone,
        input_size=detector.size,
        tolerance=tolerances("int8", "fp16"),
        files={},
        classes=classes,
        min_confidence=evaluation.best_threshold(validated)[1],
    )
    results = evaluation.evaluate(analyser, test, manifest)
    method = (
        f"Trained on {len(training)} pictures, and stopped and thresholded on {len(validation)}. "
        f"The figures are from other patients, at an overlap of 0.5. Settings: `{tuning}`."
    )
    card = render("program_card.md", manifest=manifest, results=results, method=method)
    write_bundle(plan.out, files, manifest, card)
    return results
