"""Refit a bundle's heads to a clinic's corrections, on frozen features and near the old weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from endoscore.calibration.data.corruptions import CORRUPTIONS, corrupt
from endoscore.calibration.data.datasets import Example, assign_folds, target_of
from endoscore.calibration.data.out_of_body import out_of_body
from endoscore.calibration.evaluation.pages import render
from endoscore.calibration.export.bundling import write_bundle
from endoscore.calibration.programs.colitis.clinic import read_clinic, read_stills
from endoscore.calibration.programs.colitis.comparison import Comparison, compare_pairs, too_little
from endoscore.calibration.programs.colitis.heads import (
    Heads,
    backbone_of,
    files_with,
    heads_of,
    with_bias,
)
from endoscore.console import say
from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.prediction import Prediction, predict
from endoscore.edge.scoring.analysis import Analysis, softmax
from endoscore.edge.scoring.locator import locate
from endoscore.edge.scoring.preprocess import measure_tiles
from endoscore.engines.bundle import CARD, Bundle
from endoscore.errors import InputError
from endoscore.parallel import in_order
from endoscore.schema import Array

FOLDS = 5
# How hard each head is pulled towards the shipped weights, in units of the features' variance.
# A weaker pull learns sooner, forgets more, and is hurt more by wrong corrections.
GRADE_PULL, VIEW_PULL = 4.0, 0.1
WRONG_SHARE = 0.15  # of corrections, allowed for so that one slip cannot drag a head far
ANCHORS = 120  # bad views, on which the gate must go on saying what it said

Loss = Callable[[Array], tuple[float, Array]]  # from logits to their loss and its gradient


@dataclass(frozen=True)
class Seen:
    """A picture, as far as the frozen backbone."""

    example: Example
    tiles: Array
    features: Array  # of the picture, and of its mirror image


def _nearby(start: Array, features: Array, loss: Loss, strength: float) -> Array:
    spread = float(features[:, :-1].var(axis=0).sum()) + 1e-6

    def objective(change: Array) -> tuple[float, Array]:
        change = change.reshape(start.shape)
        error, slope = loss(features @ (start + change))
        pull = strength * spread * change
        return error + (pull * change).sum() / 2, (features.T @ slope + pull).ravel()

    found = minimize(objective, np.zeros(start.size), jac=True, method="L-BFGS-B")
    return start + found.x.reshape(start.shape)


def _grade_loss(targets: Array, manifest: ColitisManifest) -> Loss:
    splits = np.cumsum(manifest.scale.heads[:-1])
    heat = manifest.temperature

    def loss(logits: Array) -> tuple[float, Array]:
        error = 0.0
        slopes = []
        for part, target in zip(
            *(np.split(values, splits, 1) for values in (logits, targets)), strict=True
        ):
            probabilities = softmax(part / heat)
            said = (1 - WRONG_SHARE) * probabilities + WRONG_SHARE / part.shape[1]
            error -= (target * np.log(said)).sum()
            pull = target * (1 - WRONG_SHARE) * probabilities / said
            slopes.append((probabilities * pull.sum(1, keepdims=True) - pull) / heat)
        return error, np.hstack(slopes)

    return loss


def _view_loss(targets: Array) -> Loss:
    def loss(logits: Array) -> tuple[float, Array]:
        probabilities = softmax(logits)
        return -(targets * np.log(probabilities + 1e-12)).sum(), probabilities - targets

    return loss


class Refiner:
    """Fits new heads to one bundle's frozen backbone."""

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.manifest_of(ColitisManifest)
        self.current = heads_of(bundle)
        self._backbone = backbone_of(bundle)

    def _picture(self, example: Example) -> Array:
        return locate(read_still(example.path)).network_input(self.manifest.input_size)

    def _features(self, *pictures: Array) -> Array:
        return with_bias(np.array([self._backbone.run(picture)[0] for picture in pictures]))

    def look(self, examples: Sequence[Example]) -> list[Seen]:
        def seen(example: Example) -> Seen:
            picture = self._picture(example)
            return Seen(example, measure_tiles(picture), self._features(picture, picture[:, ::-1]))

        return [features for _, features in in_order(seen, examples)]

    def anchors(self, seen: Sequence[Seen]) -> Array:
        """Without these, corrections would only ever teach the gate to let more through."""

        def bad_view(seed: int) -> Array:
            rng = np.random.default_rng(seed)
            faults = list(CORRUPTIONS.values())
            if seed % 3 == 0:
                return self._features(out_of_body(rng, self.manifest.input_size))[0]
            picture = self._picture(seen[seed % len(seen)].example)
            return self._features(corrupt(rng, picture, faults[rng.integers(len(faults))]))[0]

        needed = ANCHORS * any(not features.example.usable for features in seen)
        return np.array([features for _, features in in_order(bad_view, range(needed))])

    def fit(self, seen: Sequence[Seen], anchors: Array) -> Heads:
        heads = dict(self.current)
        scale = self.manifest.scale
        if graded := [features for features in seen if features.example.grade is not None]:
            labels = [(example.example.grade or 0, example.example.levels) for example in graded]
            targets = np.repeat([target_of(*label, scale) for label in labels], 2, axis=0) / 2
            features = np.concatenate([example.features for example in graded])
            loss = _grade_loss(targets, self.manifest)
            heads["grade"] = _nearby(heads["grade"], features, loss, GRADE_PULL)
        if len(anchors):
            features = np.concatenate([*(features.features for features in seen), anchors])
            targets = softmax(features @ heads["view"])
            usable = np.repeat([features.example.usable for features in seen], 2)
            # Nobody named the fault, so it is whichever the network thinks likeliest in the body.
            own = targets[: len(usable)]
            own[:, 1:-1] = (
                softmax((features @ heads["view"])[: len(usable), 1:-1]) * ~usable[:, None]
            )
            own[:, 0] = usable
            own[:, -1] = 0
            heads["view"] = _nearby(heads["view"], features, _view_loss(targets), VIEW_PULL)
        return heads

    def predictions(self, heads: Heads, seen: Sequence[Seen]) -> list[Prediction]:
        outputs = (
            tuple(features.features[0] @ head for head in heads.values()) for features in seen
        )
        analyses = map(Analysis, (features.tiles for features in seen), outputs)
        return [predict(analysis, self.manifest) for analysis in analyses]

    def held_out_predictions(self, seen: Sequence[Seen], anchors: Array) -> list[Prediction]:
        """Judge each patient with heads that were fitted to the others."""
        strata = [(features.example.group, round(features.example.grade or 0)) for features in seen]
        folds = assign_folds(strata, FOLDS)
        predictions = dict[int, Prediction]()
        for fold in range(FOLDS):
            held = [at for at, features in enumerate(seen) if folds[features.example.group] == fold]
            heads = self.fit(
                [features for features in seen if folds[features.example.group] != fold], anchors
            )
            predictions |= zip(
                held, self.predictions(heads, [seen[at] for at in held]), strict=True
            )
        return [predictions[at] for at in range(len(seen))]


class Candidate(NamedTuple):
    """Refined heads, and how they compare with those that they came from."""

    current: Bundle
    heads: Heads
    comparison: Comparison

    def write(self, out: Path) -> None:
        earlier = (self.current.path / CARD).read_text(encoding="utf-8")
        about = {"comparison": self.comparison, "current": self.current, "earlier": earlier}
        files = files_with(self.current, self.heads)
        manifest = self.current.manifest_of(ColitisManifest)
        write_bundle(out, files, manifest, render("refined_card.md", **about))


def refine(
    source: Path, model: Path | None, reference: Path | None, key: Path | None = None
) -> Candidate:
    """Refine the current model on a box's folder, its backup or a data set."""
    with TemporaryDirectory() as scratch:
        current, examples = read_clinic(source, model, Path(scratch), key)
        if cause := too_little(examples):
            raise InputError(f"{source}: {cause} Sign more cases.")
        refiner = Refiner(current)
        scale = refiner.manifest.scale
        stills = read_stills(reference, scale) if reference else []
        say(f"Refining engine {current.id} on {len(examples)} pictures ...")
        seen = refiner.look(examples)
        anchors = refiner.anchors(seen)
    heads = refiner.fit(seen, anchors)
    remembered = refiner.look(stills)
    grades = len(scale.grades)
    at_clinic = (
        refiner.predictions(refiner.current, seen),
        refiner.held_out_predictions(seen, anchors),
    )
    elsewhere = [refiner.predictions(weights, remembered) for weights in (refiner.current, heads)]
    comparison = Comparison(
        compare_pairs("Held-out patients", examples, at_clinic, grades),
        compare_pairs("Reference stills", stills, elsewhere, grades) if stills else None,
    )
    return Candidate(current, heads, comparison)
