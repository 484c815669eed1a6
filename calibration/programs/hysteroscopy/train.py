"""From boxed pictures to a hysteroscopy bundle."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from endoscore.calibration.data.datasets import assign_folds, check_classes
from endoscore.calibration.evaluation.pages import render
from endoscore.calibration.evaluation.results import Evaluation
from endoscore.calibration.export import to_onnx
from endoscore.calibration.export.bundling import tolerances, write_bundle
from endoscore.calibration.programs.hysteroscopy import evaluation
from endoscore.calibration.programs.hysteroscopy.batches import Batches, Sample, Tuning, load
from endoscore.calibration.programs.hysteroscopy.boxes import Marked
from endoscore.calibration.programs.hysteroscopy.classes import neoplastic_among
from endoscore.calibration.programs.hysteroscopy.detector import LIGHT_BACKBONE, Detector
from endoscore.calibration.training.cluster import best_device, rank
from endoscore.calibration.training.loop import TrainingConfig, optimise
from endoscore.calibration.training.run import TrainingRun
from endoscore.console import OnProgress, Stage, say
from endoscore.edge.programs.hysteroscopy.detections import lesions_in
from endoscore.edge.programs.hysteroscopy.manifest import HysteroscopyManifest
from endoscore.edge.scoring.analysis import CpuAnalyser
from endoscore.engines.bundle import CPU_MODEL
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.errors import InputError

BATCH = 8
DRAWS, MAX_DRAWS = 30, 200  # for each training picture: by default, and with time to spare
EXPORT_S = 50
SEARCH_SHARE = 0.7  # of the time


def _validation_f1(detector: Detector, samples: Sequence[Sample]) -> float:
    matched = []
    size = (detector.size, detector.size)
    for first in range(0, len(samples), BATCH):
        part = samples[first : first + BATCH]
        pictures = [
            cv2.resize(example.picture, size, interpolation=cv2.INTER_AREA) for example in part
        ]
        inputs = (np.array(values) for values in (pictures, [example.factors for example in part]))
        outputs = detector(*(torch.as_tensor(path, device=best_device()) for path in inputs))
        for at, example in enumerate(part):
            found = lesions_in(tuple(output[at].cpu().numpy() for output in outputs))
            matched.append(evaluation.match(found, example.boxes, example.kinds))
    return evaluation.best_threshold(matched)[0]


class Trainer:
    """Holds the pictures, for as many runs as a search needs."""

    def __init__(
        self, parts: Sequence[Sequence[Marked]], classes: tuple[str, ...], backbone: str
    ) -> None:
        self._classes = classes
        self._size = Detector(backbone, len(classes)).size
        self._training, self._validation = (
            load(part, classes, self._size * 5 // 4) for part in parts
        )

    def fit(self, config: TrainingConfig, tuning: Tuning, on_progress: OnProgress) -> Detector:
        torch.manual_seed(config.seed)
        detector = Detector(config.backbone, len(self._classes), True, tuning.rois)
        if config.backbone == LIGHT_BACKBONE:  # these cost a third of the time, and learn little
            for name in ("stem", "stages.0"):
                detector.backbone.get_submodule(name).requires_grad_(False)
        batches = Batches(self._training, self._size, tuning)

        def loss(rng: Generator) -> Tensor:
            proposals, head, view = detector.losses(*batches.draw(BATCH, rng))
            return tuning.proposal_weight * proposals + tuning.head_weight * head + view

        config = replace(
            config,
            learning_rate=tuning.learning_rate,
            head_learning_rate=2.5 * tuning.learning_rate,
        )
        return optimise(detector, loss, config, on_progress, validate=self.validate)

    def validate(self, detector: Detector) -> float:
        return _validation_f1(detector, self._validation)


def split(pictures: Sequence[Marked], classes: tuple[str, ...], seed: int) -> list[list[Marked]]:
    """Return 60% of the patients to train on, 20% to validate and 20% to test."""
    rarity = Counter(label for picture in pictures for label in picture.labels)
    rarest = (
        min(picture.labels, key=rarity.__getitem__, default=classes[0]) for picture in pictures
    )
    strata = [
        (picture.group, classes.index(label))
        for picture, label in zip(pictures, rarest, strict=True)
    ]
    folds = assign_folds(strata, 5, seed)
    return [
        [picture for picture in pictures if folds[picture.group] in part]
        for part in ((0, 1, 2), (3,), (4,))
    ]


def train(
    pictures: Sequence[Marked],
    run: TrainingRun,
    trials: int,
    named_neoplastic: Sequence[str],
    stage: Stage,
) -> Evaluation | None:
    classes = check_classes(label for picture in pictures for label in picture.labels)
    neoplastic = neoplastic_among(classes, named_neoplastic)
    say(f"Neoplastic classes: {', '.join(neoplastic) or 'none'}. --neoplastic names others.")
    training, validation, test = split(pictures, classes, run.seed)
    if not all(any(example.boxes for example in part) for part in (training, validation, test)):
        raise InputError("too few patients have a lesion to hold some out. Add pictures.")
    stage(f"Preparing {len(training)} pictures")
    trainer = Trainer((training, validation), classes, run.backbone)
    steps = len(training) * (MAX_DRAWS if run.minutes else DRAWS) // BATCH
    tuning = Tuning()
    if trials:
        from endoscore.calibration.programs.hysteroscopy.search import search

        config = TrainingConfig(run.backbone, steps // 3, BATCH, seed=run.seed)
        seconds = SEARCH_SHARE * run.seconds_left(EXPORT_S)
        tuning = search(trainer, config, trials, seconds, run.checkpoint(pictures), stage)
    config = TrainingConfig(
        run.backbone, steps, BATCH, seconds=run.seconds_left(EXPORT_S), seed=run.seed
    )
    config = replace(config, checkpoint=run.checkpoint(pictures, tuning))
    detector = trainer.fit(config, tuning, stage(f"Training the detector on {run.backbone}"))
    if rank():
        return None

    stage("Exporting, and testing")
    files = to_onnx.bundle_files(detector, HysteroscopyManifest)
    analyser = CpuAnalyser(OnnxRunner(files[CPU_MODEL]), detector.size)
    validated = evaluation.matched_pictures(analyser, validation, classes, with_factors=True)
    manifest = HysteroscopyManifest(
        backbone=run.backbone,
        input_size=detector.size,
        tolerance=tolerances("int8", "fp16"),
        files={},
        classes=classes,
        neoplastic=neoplastic,
        min_confidence=evaluation.best_threshold(validated)[1],
    )
    results = evaluation.evaluate(analyser, test, manifest)
    method = (
        f"Trained on {len(training)} pictures, and stopped and thresholded on {len(validation)}. "
        f"The figures are from other patients, at an overlap of 0.5. Settings: `{tuning}`."
    )
    card = render("program_card.md", manifest=manifest, results=results, method=method)
    write_bundle(run.out, files, manifest, card)
    return results
