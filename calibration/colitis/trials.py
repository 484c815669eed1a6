"""The measurements in the starter's model card. Nothing is trained or fitted on them."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from calibration import faults, metrics
from calibration.colitis.pool import WORKING_SIZE
from calibration.datasets import DataSet, Example, read_dataset
from calibration.figures import ACTIVE_FROM, Case, figures_of
from calibration.fitting import poorly_recorded
from edge.parallel import in_order
from edge.programs.colitis import MAYO, VIEWS
from edge.scoring.frame import Frame
from edge.scoring.gate import Verdict
from edge.scoring.scorer import Scorer
from edge.video.inputs import find_inputs
from edge.video.stills import read_still
from edge.video.textures import blend, clouds, patches
from engines.runner import Array

MAX_HEALED_SHARE = 0.1  # of the picture that the polyp may take


def _zoom_blur(rng: Generator, picture: Array) -> Array:
    size, reach = len(picture), rng.uniform(0.25, 0.6)
    zooms = (cv2.getRotationMatrix2D((size / 2,) * 2, 0, 1 + reach * t / 11) for t in range(12))
    return np.mean([cv2.warpAffine(picture, zoom, (size, size)) for zoom in zooms], axis=0)


def _fog(rng: Generator, picture: Array) -> Array:
    density = np.clip(rng.uniform(0.7, 0.9) + 0.05 * clouds(rng, len(picture), 90), 0, 1)
    return blend(faults.soften(picture, 1.5), (200, 185, 180), density)


def _green_bile(rng: Generator, picture: Array) -> Array:
    pool = patches(rng, len(picture), 120, rng.uniform(0.5, 0.9), 0.4)
    return blend(picture, picture * np.array([0.45, 0.85, 0.2], np.float32), pool)


def _torn_signal(rng: Generator, picture: Array) -> Array:
    shifts = np.repeat(rng.integers(-50, 50, len(picture) // 4), 4)
    torn = np.array([np.roll(row, shift, 0) for row, shift in zip(picture, shifts, strict=True)])
    return torn + rng.normal(0, 35, picture.shape)


def _blocks(rng: Generator, picture: Array) -> Array:
    coarse = cv2.resize(picture, (int(rng.integers(10, 24)),) * 2, interpolation=cv2.INTER_AREA)
    return cv2.resize(coarse, picture.shape[:2], interpolation=cv2.INTER_NEAREST)


# Kinds that are never trained on, then kinds that are, at strengths that are not.
UNSEEN_FAULTS: dict[str, faults.Fault] = {
    "zoom blur": _zoom_blur,
    "fogged lens": _fog,
    "green bile": _green_bile,
    "torn signal": _torn_signal,
    "decoder blocks": _blocks,
    "weaker blur": lambda rng, picture: faults.soften(picture, rng.uniform(2.0, 2.4)),
    "stronger blur": lambda rng, picture: faults.soften(picture, rng.uniform(13, 20)),
    "weaker darkness": lambda rng, picture: picture * rng.uniform(31, 38) / picture[..., 0].mean(),
}


def _with_inset(picture: Array) -> Array:
    size = len(picture)
    return cv2.rectangle(
        picture.copy(), (0, size * 69 // 100), (size // 3, size), (16, 165, 135), -1
    )


def _with_date(picture: Array) -> Array:
    size, white = len(picture), (235, 235, 235)
    origin, scale = (size // 30, size // 4), size / 730
    return cv2.putText(picture.copy(), "14/03/2019", origin, 0, scale, white, 1, cv2.LINE_AA)


def _healed(picture: Array, lesion: tuple[float, ...]) -> Array:
    """Paint a polyp out, which leaves a whole view of wall, unlike any that was trained on."""
    low, high = np.reshape(lesion, (2, 2)) * len(picture)
    outline = tuple((low + high) / 2), tuple(1.2 * (high - low)), 0.0
    mask = cv2.ellipse(np.zeros(picture.shape[:2], np.uint8), outline, (255,), -1)
    return cv2.inpaint(picture, mask, 3, cv2.INPAINT_TELEA)


def _verdict(scorer: Scorer, picture: Array | Frame) -> Verdict:
    frame = picture if isinstance(picture, Frame) else Frame.from_rgb(picture)
    return scorer.judge_still(scorer.locate(frame))


def _working_picture(example: Example) -> Array:
    frame = read_still(example.path)
    return cv2.resize(frame.rgb(frame.screen), (WORKING_SIZE,) * 2, interpolation=cv2.INTER_AREA)


def _share(hits: list[bool] | Array, groups: Array) -> str:
    found = np.asarray(hits)
    low, high = metrics.bootstrap(lambda drawn: {"": found[drawn].mean()}, groups)[""]
    return f"{found.mean():.1%} ({100 * low:.1f} to {100 * high:.1f})"


def _acceptance(verdicts: list[Verdict]) -> Array:
    return np.array([(not verdict.reason) + verdict.usable for verdict in verdicts])


def _gate_rows(
    clean: list[Verdict], spoiled: list[Verdict], groups: Array
) -> list[tuple[str, ...]]:
    """Still number n was spoiled with fault number n, round and round."""
    good, bad = _acceptance(clean), _acceptance(spoiled)
    kinds = np.array(list(UNSEEN_FAULTS))[np.arange(len(bad)) % len(UNSEEN_FAULTS)]

    def separation(drawn: Array, kind: str = "") -> float:
        faulty = bad[drawn[kinds[drawn] == kind] if kind else drawn]
        is_good = np.arange(len(drawn) + len(faulty)) < len(drawn)
        return metrics.auroc(is_good, np.concatenate([good[drawn], faulty]))

    everything = np.arange(len(bad))
    low, high = metrics.bootstrap(lambda drawn: {"": separation(drawn)}, groups)[""]
    rows = [
        (kind, f"{separation(everything, kind):.3f}", f"{np.mean(bad[kinds == kind] < 1):.0%}")
        for kind in UNSEEN_FAULTS
    ]
    overall = f"{separation(everything):.3f} ({low:.3f} to {high:.3f})"
    return [*rows, ("**all**", overall, f"{np.mean(bad < 1):.0%}")]


def cross_validated(
    shared: DataSet, scorer_for: Callable[[Example], Scorer], work: Path
) -> dict[str, Any]:
    """Judge every still with the network of the fold that held it out."""

    def graded_versions(numbered: tuple[int, Example]) -> dict[str, Verdict]:
        number, example = numbered
        picture, fault = (
            _working_picture(example),
            [*UNSEEN_FAULTS.values()][number % len(UNSEEN_FAULTS)],
        )
        versions: dict[str, Array | Frame] = {
            "clean": picture,
            # Seeds apart from those that the gate was fitted on.
            "poor": poorly_recorded(Frame.from_rgb(picture), 10_000 + number),
            "inset": _with_inset(picture),
            "date": _with_date(picture),
            "spoiled": faults.spoil(np.random.default_rng(number), picture, fault),
        }
        return {name: _verdict(scorer_for(example), one) for name, one in versions.items()}

    def wall_versions(numbered: tuple[int, Example]) -> dict[str, Verdict]:
        number, example = numbered
        healed = Frame.from_rgb(_healed(_working_picture(example), example.lesion))
        versions = {"wall": healed, "poor wall": poorly_recorded(healed, number)}
        return {name: _verdict(scorer_for(example), one) for name, one in versions.items()}

    walls = [
        one
        for one in shared.weak
        if one.lesion and np.diff(np.reshape(one.lesion, (2, 2)), axis=0).prod() < MAX_HEALED_SHARE
    ]
    seen: dict[str, list[Verdict]] = defaultdict(list)
    for versions_of, examples in ((graded_versions, shared.examples), (wall_versions, walls)):
        for _, verdicts in in_order(versions_of, enumerate(examples)):
            for name, verdict in verdicts.items():
                seen[name].append(verdict)

    groups, wall_groups = (
        np.array([one.group for one in part]) for part in (shared.examples, walls)
    )
    truth = np.array([one.grade for one in shared.examples])
    accepted, clean = _acceptance(seen["clean"]) >= 1, seen["clean"]
    real = [
        (VIEWS[view], _verdict(scorer_for(one), read_still(one.path)))
        for one, view in shared.faults
    ]
    # For `benchmarks/procedures.py`, which simulates with the errors that the model really makes.
    np.savez(
        work / "held_out.npz",
        grades=[*truth, *[0] * len(walls)],
        severities=[verdict.severity for verdict in seen["poor"] + seen["poor wall"]],
    )
    return {
        "figures": {
            name: figures_of(
                list(map(Case.of_still, shared.examples, seen[name])), len(MAYO.grades)
            )
            for name in ("clean", "poor")
        },
        "accepted": {at: _share(accepted[truth == at], groups[truth == at]) for at in (1, 2, 3)},
        "changed": {
            name: _share(
                [a.grade != b.grade for a, b in zip(clean, seen[name], strict=True)], groups
            )
            for name in ("inset", "date")
        },
        "walls": len(walls),
        "wall_called_active": {
            name: _share([one.grade >= ACTIVE_FROM for one in seen[name]], wall_groups)
            for name in ("wall", "poor wall")
        },
        "gate": _gate_rows(clean, seen["spoiled"], groups),
        "real_faults": [(view, verdict.reason or "accepted") for view, verdict in real],
    }


def on_check_sets(data: Path, scorer: Scorer) -> dict[str, Any]:
    def told(path: Path) -> str:
        verdict = _verdict(scorer, read_still(path))
        return (
            f"refused ({verdict.reason})"
            if verdict.reason
            else f"{verdict.grade} ({verdict.severity:.2f})"
        )

    other = defaultdict(list)
    for example in read_dataset(data / "second-hospital", MAYO):
        other[f"{example.grade:g}"].append(told(example.path))
    return {"healthy": [told(path) for path in find_inputs(data / "views/normal")], "other": other}
