"""Refit a bundle's heads to a clinic's corrections, on frozen features and near the old weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from calibration.colitis.heads import Heads, backbone_of, heads_of, with_bias
from calibration.datasets import Example, assign_folds, target_of
from calibration.faults import FAULTS, spoil
from calibration.outside import out_of_body
from edge.parallel import in_order
from edge.scoring.analysis import Analysis
from edge.scoring.gate import Verdict, judge, softmax
from edge.scoring.layout import find_layout
from edge.scoring.shrink import measure_tiles, shrink
from edge.video.stills import read_still
from engines.bundle import Bundle
from engines.manifest import ColitisManifest
from engines.runner import Array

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
    splits, heat = np.cumsum(manifest.scale.heads[:-1]), manifest.temperature

    def loss(logits: Array) -> tuple[float, Array]:
        error, slopes = 0.0, []
        for part, target in zip(
            *(np.split(one, splits, 1) for one in (logits, targets)), strict=True
        ):
            chances = softmax(part / heat)
            said = (1 - WRONG_SHARE) * chances + WRONG_SHARE / part.shape[1]
            error -= (target * np.log(said)).sum()
            pull = target * (1 - WRONG_SHARE) * chances / said
            slopes.append((chances * pull.sum(1, keepdims=True) - pull) / heat)
        return error, np.hstack(slopes)

    return loss


def _view_loss(targets: Array) -> Loss:
    def loss(logits: Array) -> tuple[float, Array]:
        chances = softmax(logits)
        return -(targets * np.log(chances + 1e-12)).sum(), chances - targets

    return loss


class Refiner:
    def __init__(self, bundle: Bundle) -> None:
        self.manifest, self.current = bundle.manifest_of(ColitisManifest), heads_of(bundle)
        self._backbone = backbone_of(bundle)

    def _picture(self, example: Example) -> Array:
        frame = read_still(example.path)
        return shrink(frame, find_layout(frame).picture or frame.screen, self.manifest.input_size)

    def _features(self, *pictures: Array) -> Array:
        return with_bias(np.array([self._backbone.run(picture)[0] for picture in pictures]))

    def look(self, examples: Sequence[Example]) -> list[Seen]:
        def seen(example: Example) -> Seen:
            picture = self._picture(example)
            return Seen(example, measure_tiles(picture), self._features(picture, picture[:, ::-1]))

        return [one for _, one in in_order(seen, examples)]

    def anchors(self, seen: Sequence[Seen]) -> Array:
        """Without these, corrections would only ever teach the gate to let more through."""

        def bad_view(seed: int) -> Array:
            rng, faults = np.random.default_rng(seed), list(FAULTS.values())
            if seed % 3 == 0:
                return self._features(out_of_body(rng, self.manifest.input_size))[0]
            picture = self._picture(seen[seed % len(seen)].example)
            return self._features(spoil(rng, picture, faults[rng.integers(len(faults))]))[0]

        needed = ANCHORS * any(not one.example.usable for one in seen)
        return np.array([one for _, one in in_order(bad_view, range(needed))])

    def fit(self, seen: Sequence[Seen], anchors: Array) -> Heads:
        heads, scale = dict(self.current), self.manifest.scale
        if graded := [one for one in seen if one.example.grade is not None]:
            labels = [(one.example.grade or 0, one.example.levels) for one in graded]
            targets = np.repeat([target_of(*label, scale) for label in labels], 2, axis=0) / 2
            features = np.concatenate([one.features for one in graded])
            loss = _grade_loss(targets, self.manifest)
            heads["grade"] = _nearby(heads["grade"], features, loss, GRADE_PULL)
        if len(anchors):
            features = np.concatenate([*(one.features for one in seen), anchors])
            targets = softmax(features @ heads["view"])
            usable = np.repeat([one.example.usable for one in seen], 2)
            # Nobody named the fault, so it is whichever the network thinks likeliest in the body.
            own = targets[: len(usable)]
            own[:, 1:-1] = (
                softmax((features @ heads["view"])[: len(usable), 1:-1]) * ~usable[:, None]
            )
            own[:, 0], own[:, -1] = usable, 0
            heads["view"] = _nearby(heads["view"], features, _view_loss(targets), VIEW_PULL)
        return heads

    def verdicts(self, heads: Heads, seen: Sequence[Seen]) -> list[Verdict]:
        outputs = (tuple(one.features[0] @ head for head in heads.values()) for one in seen)
        analyses = map(Analysis, (one.tiles for one in seen), outputs)
        return [judge(analysis, self.manifest) for analysis in analyses]

    def held_out_verdicts(self, seen: Sequence[Seen], anchors: Array) -> list[Verdict]:
        """Judge each patient with heads that were fitted to the others."""
        strata = [(one.example.group, round(one.example.grade or 0)) for one in seen]
        folds, verdicts = assign_folds(strata, FOLDS), dict[int, Verdict]()
        for fold in range(FOLDS):
            held = [at for at, one in enumerate(seen) if folds[one.example.group] == fold]
            heads = self.fit([one for one in seen if folds[one.example.group] != fold], anchors)
            verdicts |= zip(held, self.verdicts(heads, [seen[at] for at in held]), strict=True)
        return [verdicts[at] for at in range(len(seen))]
