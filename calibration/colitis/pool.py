"""Everything that a training run draws from, in memory at one working size."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.datasets import Example, target_of
from calibration.faults import FAULTS, as_jpeg, spoil
from calibration.outside import out_of_body
from edge.parallel import in_order
from edge.programs.colitis import MAYO, VIEWS
from edge.scoring.frame import Frame
from edge.scoring.layout import find_inset, find_layout
from edge.scoring.shrink import shrink
from edge.video import phantom
from edge.video.inputs import find_inputs
from edge.video.stills import read_still
from engines.manifest import Scale
from engines.runner import Array

WORKING_SIZE = 256
EVERY_FOLD = ""  # the group of what is drawn from nothing, and so is never held out
REAL_FAULT_SHARE = 0.006  # of the spoiled pictures, for each real one
FOLDER_VIEWS = {"skin": "out of body", "nbi": "narrow-band light", "bubbles": "water or bubbles"}


class Kind(IntEnum):
    GRADED = 0
    WALL = 1  # a polyp picture, of which only the wall counts, as grade 0
    SPOILED = 2
    UNGRADED = 3  # a usable view that has no grade, such as the phantom


class Item(NamedTuple):
    picture: Array
    kind: Kind
    group: str
    grade: float = np.nan
    view: int = 0
    lesion: tuple[float, ...] = (0, 0, 0, 0)  # as shares of the picture
    levels: tuple[float, ...] = ()


@dataclass(frozen=True)
class Pool:
    """The columns of many items."""

    pictures: Array
    kinds: Array
    groups: Array
    grades: Array
    views: Array
    lesions: Array
    labels: Array
    scale: Scale

    @classmethod
    def of(cls, items: Sequence[Item], scale: Scale) -> "Pool":
        pictures, kinds, groups, grades, views, lesions, levels = zip(*items, strict=True)
        labels = [target_of(*one, scale) for one in zip(grades, levels, strict=True)]
        return cls(
            np.array(pictures), np.array(kinds), np.array(groups), np.array(grades),
            np.array(views), np.array(lesions), np.array(labels), scale,
        )  # fmt: skip

    def where(self, chosen: Array) -> "Pool":
        names = (column.name for column in fields(self) if column.name != "scale")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})


def load(example: Example) -> Item:
    """Crop and shrink a still as the scorer does."""
    frame = read_still(example.path)
    area = find_layout(frame).picture or frame.screen
    picture = shrink(frame, area, WORKING_SIZE)
    if inset := find_inset(picture):
        picture[inset.slices] = 0  # some sets have it blacked out, so green would tell them apart
    if example.grade is None:
        return Item(picture, Kind.UNGRADED, example.group)
    grade = example.grade
    if not example.lesion:
        return Item(picture, Kind.GRADED, example.group, grade, levels=example.levels)
    corners = (np.reshape(example.lesion, (2, 2)) * frame.screen[2:] - area[:2]) / area[2:]
    return Item(picture, Kind.WALL, example.group, grade, lesion=tuple(corners.clip(0, 1).flat))


def real_faults(folder: Path) -> list[tuple[Example, int]]:
    """Return the pictures in sub-folders named for a fault, each with its view."""
    named = [
        (path, FOLDER_VIEWS.get(path.parent.name.lower(), path.parent.name.lower()))
        for path in find_inputs(folder)
    ]
    return [
        (Example(path, f"{view}/{path.name}"), VIEWS.index(view))
        for path, view in named
        if view in VIEWS[1:]
    ]


def _is_white_light(item: Item) -> bool:
    """Polyp sets hold some dyed and narrow-band pictures, which must not be taught as usable."""
    red, green, blue = item.picture[32:-32:4, 32:-32:4].reshape(-1, 3).astype(int).T
    return bool(np.mean((red < np.maximum(green, blue)) & (green > 40) & (blue < 200)) < 0.01)


def _spoiled(stills: list[Item], seed: int) -> Item:
    rng = np.random.default_rng(seed)
    # Stool, dye and the room vary most, so they come up twice as often.
    view = str(rng.choice([*VIEWS[1:], "stool", "dye", "out of body"]))
    if view in FAULTS:
        still = stills[rng.integers(len(stills))]
        picture, group = spoil(rng, still.picture, FAULTS[view]), still.group
    else:
        picture, group = out_of_body(rng, WORKING_SIZE), EVERY_FOLD
    # The stills are JPEG files, so without this a clean picture would mean a bad view.
    picture = as_jpeg(picture, int(rng.integers(70, 101)))
    return Item(picture, Kind.SPOILED, group, view=VIEWS.index(view))


def _phantoms(count: int) -> list[Item]:
    items = []
    for index, seconds in enumerate(np.linspace(0, 3 * phantom.DURATION_S, count)):
        scene, elapsed = phantom.scene_at(seconds)
        if elapsed >= phantom.FADE_S and not phantom.SCRIPT[scene].fault:
            view = phantom.cut_corners(phantom.view_at(seconds, seed=index % 2))
            frame = Frame.from_rgb(view)
            items.append(Item(shrink(frame, frame.screen, WORKING_SIZE), Kind.UNGRADED, EVERY_FOLD))
    return items


def build_pool(
    examples: Sequence[Example],
    faults: Sequence[tuple[Example, int]],
    spoiled_count: int,
    scale: Scale = MAYO,
) -> Pool:
    loaded = (item for _, item in in_order(load, examples))
    stills = [item for item in loaded if item.kind == Kind.GRADED or _is_white_light(item)]
    spoiled = [item for _, item in in_order(partial(_spoiled, stills), range(spoiled_count))]
    real = [load(example)._replace(kind=Kind.SPOILED, view=view) for example, view in faults]
    repeats = int(min(REAL_FAULT_SHARE, 0.5 / max(len(real), 1)) * spoiled_count) + 1
    return Pool.of(stills + spoiled + real * repeats + _phantoms(min(spoiled_count, 120)), scale)
