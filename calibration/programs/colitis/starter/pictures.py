"""The public pictures that the starter learns from, with the model-made labels in `labels.csv`.

A label is `healthy`, `polyp` (a clean white-light view of one), `unclear` (left out), or the
faults that a view may be refused for, joined by `|`.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from endoscore.calibration.data.datasets import DataSet, Example, assign_folds, read_dataset
from endoscore.calibration.data.tables import read_table
from endoscore.edge.programs.colitis.clinical import MAYO, VIEWS
from endoscore.edge.scoring.lesions import BOX_KEYS

LABELS = Path(__file__).with_name("labels.csv")
HOME = "Bærum"  # where all the colitis comes from
NOT_COLITIS = ("not colitis",)
# The share of the screen that a polyp's box takes. Up to the first it is a view of healthy wall,
# up to the second either that or not colitis, and from the third not colitis.
SMALL_POLYP, MEDIUM_POLYP, LARGE_POLYP = 0.1, 0.16, 0.24
# Only here can the network compare health with colitis through one processor.
HOME_WEIGHT = 1.6
SEQUENCE_WEIGHT = 10  # the frames of one stretch of video count as about this many stills

# Sequences name no hospital. Each is held out with the hospital whose screens it has.
SEQUENCES_OF = {
    "C1": ("14", "15", "16", "17", "18", "23"),
    "C4": ("01", "02", "03", "08", "09"),
    "C5": ("11", "12", "13"),
    "C6": ("19", "21"),
}
FILED_IN_ANOTHER_SEQUENCE = {"01/047.jpg": "11", "01/048.jpg": "11", "02/031.jpg": "12"}
# Each fold leaves real stool, dye and instruments in the others.
HOSPITAL_FOLDS = {"C1": 0, "C2": 1, "C6": 1, "C3": 2, "C5": 2, "C4": 3}
FOLDS = 4


def sequence_of(path: Path) -> str:
    if path.parent.parent.name != "sequences":
        return ""
    return FILED_IN_ANOTHER_SEQUENCE.get(f"{path.parent.name}/{path.name}", path.parent.name)


def _boxes(data: Path) -> tuple[dict[Path, list[list[float]]], dict[Path, str]]:
    boxes = defaultdict(list)
    groups = {}
    for folder in (data / "polyps", data / "polypgen"):
        for row in read_table(folder / "boxes.csv"):
            path = folder / row.get("file")
            groups[path] = row.get("group")
            if row.get("xmin"):
                boxes[path].append([row.number(column) for column in BOX_KEYS])
    return boxes, groups


def _placed(path: Path, group: str) -> Example:
    if sequence := sequence_of(path):
        hospital = next(name for name, its in SEQUENCES_OF.items() if sequence in its)
        return Example(path, hospital, source=f"sequence {sequence}")
    if group in HOSPITAL_FOLDS:
        return Example(path, group, source=group)
    return Example(path, group or path.stem, source=HOME, weight=HOME_WEIGHT)


def _by_polyp_size(example: Example, boxes: list[list[float]]) -> Example | None:
    if not boxes:
        return replace(example, grade=0)
    with Image.open(example.path) as image:
        shares = np.array(boxes) / (image.size * 2)
    area = (shares[:, 2:] - shares[:, :2]).prod(axis=1).sum()
    if area >= LARGE_POLYP:
        return replace(example, usable=False, faults=NOT_COLITIS)
    if area > MEDIUM_POLYP:
        return None
    lesion = (*shares[:, :2].min(axis=0), *shares[:, 2:].max(axis=0))
    either = NOT_COLITIS if area > SMALL_POLYP else ()
    return replace(example, grade=0, lesion=lesion, faults=either)


def _labelled(example: Example, label: str, boxes: list[list[float]]) -> Example | None:
    if label == "unclear":
        return None
    if label in ("healthy", "polyp"):
        return _by_polyp_size(example, boxes)
    faults = tuple(label.split("|"))
    # These come from colons with no colitis, so stool that passes the gate should be graded 0.
    grade = 0 if faults[0] in ("stool", "instrument") and not boxes else None
    return replace(example, grade=grade, usable=False, faults=faults)


def read_pictures(data: Path) -> DataSet:
    """Return the graded stills as they were issued, small, and all the ungraded pictures."""
    boxes, groups = _boxes(data)
    ungraded = []
    for row in read_table(LABELS):
        path = data / row.get("file")
        example = _labelled(_placed(path, groups.get(path, "")), row.get("label"), boxes[path])
        if example:
            ungraded.append(example)
    lengths = Counter(
        (example.source, example.faults) for example in ungraded if sequence_of(example.path)
    )
    for place, example in enumerate(ungraded):
        if length := lengths[example.source, example.faults]:
            ungraded[place] = replace(example, weight=min(SEQUENCE_WEIGHT / length, 1))
    graded = [replace(still, source=HOME) for still in read_dataset(data / "colitis", MAYO)]
    weak = DataSet.of(ungraded)
    return DataSet(graded, healthy=weak.examples, faults=weak.faults)


def for_training(pictures: DataSet, data: Path) -> DataSet:
    """Take colitis at full size where it can be had, and as many polyps small as it is small."""

    def larger(example: Example) -> Example:
        screen = data / "colitis-screens" / example.path.name
        return replace(example, path=screen) if screen.exists() else example

    def smaller(example: Example) -> Example:
        small = data / "polyps/small" / example.path.name
        shrunk = small.exists() and example.path.name[0] < "8"
        return replace(example, path=small) if shrunk else example

    return DataSet(
        list(map(larger, pictures.examples)),
        healthy=list(map(smaller, pictures.healthy)),
        faults=list(map(smaller, pictures.faults)),
    )


def folds_of(pictures: DataSet) -> dict[str, int]:
    """Leave out whole hospitals, and at home whole groups of pictures that look alike."""
    grades = len(MAYO.grades)
    strata = [(example.group, round(example.grade or 0)) for example in pictures.examples]
    strata += [(example.group, grades) for example in pictures.healthy]
    strata += [
        (example.group, grades + VIEWS.index(example.faults[0])) for example in pictures.faults
    ]
    at_home = [(group, stratum) for group, stratum in strata if group not in HOSPITAL_FOLDS]
    return assign_folds(at_home, FOLDS) | HOSPITAL_FOLDS
