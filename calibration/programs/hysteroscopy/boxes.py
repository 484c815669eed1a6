"""Pictures with boxes around their lesions, from CSV, COCO or LabelMe."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from endoscore.calibration.data.datasets import (
    CLASS_COLUMNS,
    class_name,
    group_of,
    named_group,
    table_in,
)
from endoscore.calibration.data.tables import MAX_BYTES, Row, column_name, read_table
from endoscore.edge.programs.hysteroscopy.clinical import FACTORS, MAX_AGE, Factors
from endoscore.edge.scoring.lesions import BOX_KEYS
from endoscore.errors import InputError

OTHER_NAMES = {
    "abnormal_bleeding": ("abnormal_uterine_bleeding", "bleeding", "aub"),
    "hormone_therapy": ("hormonal_therapy", "hrt"),
    "menopause": ("menopausal", "postmenopausal"),
}


@dataclass(frozen=True)
class Marked:
    """A picture with its labelled boxes and its patient's factors."""

    path: Path
    group: str
    boxes: tuple[tuple[float, ...], ...]  # xmin, ymin, xmax and ymax, in pixels
    labels: tuple[str, ...]
    factors: Factors


def _factors(row: Row) -> Factors:
    factors = {}
    for name in FACTORS:
        column = next(filter(row.knows, (name, *OTHER_NAMES.get(name, ()))), None)
        if column:
            factors[name] = row.number(column) if name == "age" else float(row.is_yes(column))
    if not 0 <= factors.get("age", 0) <= MAX_AGE:
        raise row.error(f"age is {row.get('age')!r}. Give it in years.")
    return factors


def _box(row: Row) -> tuple[float, ...]:
    left, top, right, bottom = box = tuple(map(row.number, BOX_KEYS))
    if not (left < right and top < bottom):
        raise row.error("the box is empty. xmin and ymin must be less than xmax and ymax.")
    return box


def _json_row(path: Path, place: int, *parts: dict[str, Any]) -> Row:
    cells = {
        column_name(key): str(value)
        for part in parts
        for key, value in part.items()
        if isinstance(value, str | int | float) and key != "imageData"
    }
    return Row(path, place, cells, "picture")


def _coco(path: Path, document: dict[str, Any]) -> Iterator[Row]:
    names = {category["id"]: category["name"] or "" for category in document["categories"]}
    boxes: dict[object, list[dict[str, Any]]] = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        x, y, width, height = map(float, annotation["bbox"])
        corners = dict(zip(BOX_KEYS, (x, y, x + width, y + height), strict=True))
        boxes[annotation["image_id"]].append({**corners, "label": names[annotation["category_id"]]})
    for place, image in enumerate(document["images"], 1):
        name = image["file_name"]
        file = next(
            (at for at in (f"images/{name}", f"../{name}") if (path.parent / at).exists()), name
        )
        file = name if (path.parent / name).exists() else file
        for box in boxes[image["id"]] or [{}]:
            yield _json_row(path, place, image, box, {"file": file})


def _labelme(path: Path, document: dict[str, Any], patient: str) -> Iterator[Row]:
    about = {"patient": patient} if patient else {}, document.get("flags") or {}, document
    boxes = []
    for shape in document["shapes"]:
        points = np.array(shape["points"], float)
        if shape.get("shape_type") == "circle":  # its centre, and a point on it
            points = points[0] + np.linalg.norm(points[1] - points[0]) * np.array([[-1], [1]])
        corners = (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())
        boxes.append({**dict(zip(BOX_KEYS, corners, strict=True)), "label": shape["label"]})
    for box in boxes or [{}]:
        yield _json_row(path, 1, *about, box, {"file": document["imagePath"]})


def _json_rows(path: Path, patient: str = "") -> list[Row]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    try:
        document = json.loads(path.read_bytes())
        is_labelme = "shapes" in document
        return list(_labelme(path, document, patient) if is_labelme else _coco(path, document))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: not COCO or LabelMe JSON ({cause}). Export it again.") from error


def _rows(path: Path) -> list[Row]:
    if path.suffix.lower() == ".json" and not path.is_dir():
        return _json_rows(path)
    if table := table_in(path):
        rows = read_table(table)
        if rows and not set(BOX_KEYS) <= {name for row in rows for name in row.cells}:
            raise InputError(f"{table}: needs the columns {', '.join(BOX_KEYS)}. Add them.")
        return rows
    files = sorted(
        file for file in path.rglob("*.[jJ][sS][oO][nN]") if not file.name.startswith(".")
    )
    patients = ("/".join(file.relative_to(path).parts[:-1]) for file in files)
    return [row for pair in zip(files, patients, strict=True) for row in _json_rows(*pair)]


def read_boxes(path: Path) -> list[Marked]:
    """A row with no box is a picture with no lesion."""
    by_file = defaultdict(list)
    for row in _rows(path):
        by_file[row.file()].append(row)
    pictures = []
    for file, rows in by_file.items():
        boxed = [row for row in rows if row.get(*BOX_KEYS)]
        labelled = any(row.get(*CLASS_COLUMNS) for row in rows) or set(CLASS_COLUMNS) & {
            *rows[0].cells
        }
        labels = tuple(class_name(row) if labelled else "lesion" for row in boxed)
        factors = {name: value for row in rows for name, value in _factors(row).items()}
        group = group_of(file, named_group(rows))
        pictures.append(Marked(file, group, tuple(map(_box, boxed)), labels, factors))
    if not any(picture.boxes for picture in pictures):
        raise InputError(
            f"{path}: no boxes. Give a CSV or COCO file, or a folder of LabelMe files."
        )
    return pictures
