"""Everything that a training run draws from, in memory at one working size."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from endoscore.calibration.data.corruptions import CORRUPTIONS, as_jpeg, corrupt, light_stool
from endoscore.calibration.data.datasets import DataSet, Example, target_of
from endoscore.calibration.data.out_of_body import out_of_body
from endoscore.calibration.programs.colitis.network import INSET_HEIGHT, INSET_WIDTH
from endoscore.edge.media import phantom
from endoscore.edge.media.stills import read_still
from endoscore.edge.media.textures import blend
from endoscore.edge.programs.colitis.clinical import MAYO, VIEWS
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.scoring.locator import locate
from endoscore.edge.scoring.preprocess import preprocess
from endoscore.edge.scoring.scale import Scale
from endoscore.parallel import in_order
from endoscore.schema import Array

WORKING_SIZE = 256
EVERY_FOLD = ""  # the group of what is drawn from nothing, and so is never held out
# Stool varies most, and there are few real pictures of it.
DRAWN_FAULTS = (*CORRUPTIONS, "stool", "stool", "instrument", "out of body", "out of body")
MUCOSA_STILL_SHOWS = ("stool", "instrument")
SOILED_SHARE = 0.15  # of the usable stills, which are also drawn with a little stool on them
# Nobody graded the healthy pictures. Made to be sure of each, a network would learn its hospital.
DOUBT = 0.06


class SampleKind(IntEnum):
    """What a training picture is there to teach."""

    GRADED = 0
    HEALTHY = 1  # grade 0, though nobody graded it
    REAL_FAULT = 2
    DRAWN_FAULT = 3
    UNGRADED = 4  # a usable view that has no grade, such as the phantom


class Sample(NamedTuple):
    """A training picture at the working size, with its labels."""

    picture: Array
    kind: SampleKind
    group: str
    views: Array  # for each of VIEWS, whether it is a right answer
    grade: float = np.nan
    lesion: tuple[float, ...] = (0, 0, 0, 0)  # as shares of the picture
    source: str = ""
    weight: float = 1.0
    levels: tuple[float, ...] = ()


@dataclass(frozen=True)
class TrainingSet:
    """The columns of many items."""

    pictures: Array
    kinds: Array
    groups: Array
    views: Array
    grades: Array
    lesions: Array
    sources: Array
    weights: Array
    labels: Array
    scale: Scale

    @classmethod
    def of(cls, samples: Sequence[Sample], scale: Scale) -> "TrainingSet":
        def column(name: str) -> Array:
            return np.array([getattr(sample, name) for sample in samples])

        labels = [
            target_of(
                sample.grade + DOUBT * (sample.kind == SampleKind.HEALTHY), sample.levels, scale
            )
            for sample in samples
        ]
        return cls(
            pictures=column("picture"),
            kinds=column("kind"),
            groups=column("group"),
            views=column("views"),
            grades=column("grade"),
            lesions=column("lesion"),
            sources=column("source"),
            weights=column("weight"),
            labels=np.array(labels),
            scale=scale,
        )

    def where(self, chosen: Array) -> "TrainingSet":
        names = (column.name for column in fields(self) if column.name != "scale")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})


def _views(*names: str) -> Array:
    return np.isin(VIEWS, names)


def _right_views(example: Example) -> Array:
    if example.usable:
        return _views(VIEWS[0], *example.faults)
    return _views(*(example.faults or VIEWS[1:]))


def _without_inset(picture: Array) -> Array:
    """Mirror the mucosa above over an inset, or over the black box that some sets put there.

    The network is blind in that corner, but turning a picture would bring the inset into view.
    """
    top = round((1 - INSET_HEIGHT) * WORKING_SIZE)
    right = round(INSET_WIDTH * WORKING_SIZE)
    red, green, _ = np.median(picture[top + 20 : -20, 20 : right - 30], axis=(0, 1))
    if red > green + 4:
        return picture
    top -= 4
    mirrored = np.concatenate([picture[:top], picture[top - 1 :: -1][: WORKING_SIZE - top]])
    fade = np.interp(np.arange(WORKING_SIZE), (right, right + 20), (1, 0))
    return blend(picture, mirrored, fade[None].astype(np.float32)).astype(np.uint8)


def _load(kind: SampleKind, numbered: tuple[int, Example]) -> Sample:
    """Crop and shrink a still as the scorer does."""
    number, example = numbered
    located = locate(read_still(example.path))
    screen = located.frame.screen
    area = located.area
    picture = _without_inset(located.network_input(WORKING_SIZE))
    if number % 2 and area.height > 1.5 * WORKING_SIZE:
        picture = as_jpeg(picture, 75)  # as small sets come, or crispness would tell them apart
    sample = Sample(
        picture,
        kind,
        example.group,
        _right_views(example),
        np.nan if example.grade is None else example.grade,
        source=example.source,
        weight=example.weight,
        levels=example.levels,
    )
    if not example.lesion:
        return sample
    corners = (np.reshape(example.lesion, (2, 2)) * screen[2:] - area[:2]) / area[2:]
    return sample._replace(lesion=tuple(corners.clip(0, 1).flat))


def _load_all(kind: SampleKind, examples: Sequence[Example]) -> list[Sample]:
    return [sample for _, sample in in_order(partial(_load, kind), enumerate(examples))]


def _drawn_fault(stills: list[Sample], seed: int) -> Sample:
    rng = np.random.default_rng(seed)
    view = str(rng.choice(DRAWN_FAULTS))
    if view in CORRUPTIONS:
        still = stills[rng.integers(len(stills))]
        picture = corrupt(rng, still.picture, CORRUPTIONS[view])
        sample = Sample(
            picture, SampleKind.DRAWN_FAULT, still.group, _views(view), source=still.source
        )
        if view in MUCOSA_STILL_SHOWS:  # so that what slips past the gate is not overgraded
            sample = sample._replace(grade=still.grade, levels=still.levels)
    else:
        sample = Sample(
            out_of_body(rng, WORKING_SIZE), SampleKind.DRAWN_FAULT, EVERY_FOLD, _views(view)
        )
    # The stills are JPEG files, so without this a clean picture would mean a bad view.
    return sample._replace(picture=as_jpeg(sample.picture, int(rng.integers(70, 101))))


def _soiled(stills: list[Sample], seed: int) -> Sample:
    """A little stool is no reason to refuse a view, and must not be taken for fibrin."""
    rng = np.random.default_rng([seed, 1])
    still = stills[rng.integers(len(stills))]
    picture = as_jpeg(corrupt(rng, still.picture, light_stool), int(rng.integers(70, 101)))
    return still._replace(picture=picture, views=still.views | _views("stool"))


def _phantoms(count: int) -> list[Sample]:
    samples = []
    for index, seconds in enumerate(np.linspace(0, 3 * phantom.DURATION_S, count)):
        scene, elapsed = phantom.scene_at(seconds)
        if elapsed >= phantom.FADE_S and not phantom.SCRIPT[scene].fault:
            view = phantom.cut_corners(phantom.view_at(seconds, seed=index % 2))
            frame = Frame.from_rgb(view)
            picture = preprocess(frame, frame.screen, WORKING_SIZE)
            samples.append(Sample(picture, SampleKind.UNGRADED, EVERY_FOLD, _views(VIEWS[0])))
    return samples


def build_training_set(data: DataSet, drawn_faults: int, scale: Scale = MAYO) -> TrainingSet:
    stills = _load_all(SampleKind.GRADED, data.examples) + _load_all(
        SampleKind.HEALTHY, data.healthy
    )
    real = _load_all(SampleKind.REAL_FAULT, data.faults)
    drawn = [sample for _, sample in in_order(partial(_drawn_fault, stills), range(drawn_faults))]
    soiled_count = min(round(SOILED_SHARE * len(stills)), drawn_faults)
    soiled = [sample for _, sample in in_order(partial(_soiled, stills), range(soiled_count))]
    return TrainingSet.of(stills + soiled + real + drawn + _phantoms(min(drawn_faults, 120)), scale)
