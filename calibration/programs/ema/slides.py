"""Labelled slides, from class folders or a table."""

from pathlib import Path
from typing import NamedTuple

from endoscore.calibration.data.datasets import (
    class_name,
    group_of,
    named_group,
    rows_by_file,
    table_in,
)
from endoscore.edge.media.inputs import find_inputs
from endoscore.errors import InputError


class Slide(NamedTuple):
    """A labelled field."""

    path: Path
    group: str
    label: str


def _in_folders(folder: Path) -> list[Slide]:
    slides = []
    for path in find_inputs(folder):
        label, *below = path.relative_to(folder).parts
        if not below:
            raise InputError(
                f"{path}: not in a folder named for its class. Move it, or use a CSV file."
            )
        slides.append(Slide(path, group_of(path, below[0] if len(below) > 1 else ""), label))
    return slides


def _in_table(table: Path) -> list[Slide]:
    slides = []
    for path, rows in rows_by_file(table).items():
        if len(labels := set(map(class_name, rows))) > 1:
            raise rows[-1].error("this slide has two classes. Keep one.")
        slides.append(Slide(path, group_of(path, named_group(rows)), labels.pop()))
    return slides


def read_slides(path: Path) -> list[Slide]:
    if not (slides := _in_table(table) if (table := table_in(path)) else _in_folders(path)):
        raise InputError(f"{path}: no labelled pictures. Add some, or check the path.")
    return slides
