"""Labelled pictures and recordings, from class folders or a table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibration.tables import Row, read_table
from edge.video.inputs import find_inputs
from engines.bundle import digest
from engines.errors import InputError
from engines.manifest import Scale
from engines.runner import Array

GRADE_COLUMNS = ("grade", "label", "mayo", "mes", "score")
GROUP_COLUMNS = ("patient", "patient_id", "group")
BOX_COLUMNS = ("xmin", "ymin", "xmax", "ymax")
GRADE = re.compile(
    r"(?:(?:[a-z]+[ _-])*(?:mayo|mes|grade|score|class)[ _-]*)?"
    r"(\d(?:[.,]\d+)?)(?: *(?:[-\u2010-\u2015/]|to|or) *(\d))?",
    re.IGNORECASE,
)
PATIENT_IN_NAME = re.compile(r"patient[ _-]?\d+", re.IGNORECASE)
YES, NO = ("1", "yes", "y", "true", "usable"), ("0", "no", "n", "false", "unusable")


@dataclass(frozen=True)
class Span:
    start_s: float
    end_s: float
    usable: bool


@dataclass(frozen=True)
class Example:
    path: Path
    group: str  # examples of one group are never split between training and testing
    grade: float | None = None  # 1.5 lies between two grades
    spans: tuple[Span, ...] = ()
    lesion: tuple[float, ...] = ()  # xmin, ymin, xmax and ymax around every box, from 0 to 1


@dataclass(frozen=True)
class DataSet:
    examples: Sequence[Example]
    test: Sequence[Example] = ()  # an official test split, on which nothing is fitted
    weak: Sequence[Example] = ()  # trained on, but not graded by anyone, so never tested on
    faults: Sequence[tuple[Example, int]] = ()  # real bad views, each with its class
    credit: str = ""


def parse_grade(text: str, scale: Scale) -> float | None:
    """Read `2`, `Mayo 2`, `1-2` or `1.5`. Anything else, or off the scale, is None."""
    match = GRADE.fullmatch(text.strip())
    if not match:
        return None
    low = float(match[1].replace(",", "."))
    high = float(match[2] or low)
    neighbours = not match[2] or abs(high - low) == 1
    return (low + high) / 2 if neighbours and max(low, high) < len(scale.grades) - 0.99 else None


def soft_labels(grades: Array, count: int) -> Array:
    """Share each grade between its two neighbours. NaN, for no grade, gives a row of zeros."""
    shares = 1 - np.abs(np.asarray(grades, np.float32)[:, None] - np.arange(count))
    return np.nan_to_num(shares.clip(0)).astype(np.float32)


def _group(path: Path, named: str) -> str:
    """With no patient named, at least keep copies of one picture together."""
    if named:
        return re.sub(r"^0+(?=\d)|[.,]0+$", "", named.casefold())
    if patient := PATIENT_IN_NAME.search(path.name):
        return patient[0].casefold()
    with path.open("rb") as file:
        return digest(file.read(1 << 20))[:16]


def examples_in_folders(paths: list[Path], folder: Path, scale: Scale) -> list[Example]:
    """Grade each picture by the name of a folder between it and `folder`."""
    examples = []
    for path in paths:
        parents = path.relative_to(folder).parts[:-1]
        # Patients' folders may be numbers too, so a name such as `Mayo 2` wins over `2`.
        named = sorted(parents, key=lambda name: name[0].isdigit())
        label = next((name for name in named if parse_grade(name, scale) is not None), None)
        if label is None:
            raise InputError(
                f"{path}: not in a folder named for a grade, such as `2`, `Mayo 2` or `1-2`. "
                "Move it, or list the pictures in a CSV file."
            )
        patient = "".join(parents[parents.index(label) + 1 :][:1])
        examples.append(Example(path, _group(path, patient), parse_grade(label, scale)))
    return examples


def _span(row: Row) -> Span:
    usable = row.get("usable").lower() or "yes"
    if usable not in YES + NO:
        raise row.error(f"usable is {usable!r}. Give yes or no.")
    span = Span(row.number("start"), row.number("end"), usable in YES)
    if not 0 <= span.start_s < span.end_s:
        raise row.error("the span does not end after it starts. Give both in seconds.")
    return span


def _grade(row: Row, scale: Scale) -> float | None:
    text = row.get(*GRADE_COLUMNS)
    grade = parse_grade(text, scale)
    if grade is None and (text or not row.get("start")):
        raise row.error(
            f"{text!r} is not a grade from 0 to {len(scale.grades) - 1} in a `grade` column. "
            "Spreadsheets turn 1-2 into a date: write 1.5, or format the column as text."
        )
    return grade


def _by_file(table: Path) -> dict[Path, list[Row]]:
    rows = defaultdict(list)
    for row in read_table(table):
        rows[row.file()].append(row)
    return rows


def _named_group(rows: list[Row]) -> str:
    named = next(filter(None, (row.get(*GROUP_COLUMNS) for row in rows)), "")
    if not named and set(GROUP_COLUMNS) & set(rows[0].cells):
        raise rows[0].error("no patient or group. Fill it in, so that no patient is split.")
    return named


def _from_table(table: Path, scale: Scale) -> list[Example]:
    examples = []
    for path, rows in _by_file(table).items():
        grades = [grade for row in rows if (grade := _grade(row, scale)) is not None]
        spans = tuple(_span(row) for row in rows if row.get("start"))
        mean = float(np.mean(grades)) if grades else None
        examples.append(Example(path, _group(path, _named_group(rows)), mean, spans))
    return examples


def read_dataset(path: Path, scale: Scale) -> list[Example]:
    """Read a table, a folder that holds one table, or a folder of class folders."""
    tables = [path] if not path.is_dir() else sorted(path.glob("*.[cC][sS][vV]"))
    if len(tables) > 1:
        raise InputError(f"{path}: holds {len(tables)} CSV files. Name the one with the labels.")
    if tables:
        examples = _from_table(tables[0], scale)
    else:
        examples = examples_in_folders(find_inputs(path), path, scale)
    if not examples:
        raise InputError(f"{path}: no labelled pictures. Add some, or check the path.")
    return examples


def read_wall(table: Path, pictures: Path) -> list[Example]:
    """Read boxes around polyps, for the pictures of the same names in a folder."""
    boxed = defaultdict(list)
    for row in read_table(table):
        boxed[Path(row.get("file")).name].append(row)
    examples = []
    for name, rows in boxed.items():
        boxes = np.array([[row.number(column) for column in BOX_COLUMNS] for row in rows])
        boxes /= [rows[0].number(side) for side in ("width", "height")] * 2
        lesion = (*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0))
        path = pictures / name
        examples.append(Example(path, _group(path, _named_group(rows)), 0.0, lesion=lesion))
    return examples


def assign_folds(examples: Sequence[Example], folds: int, seed: int = 0) -> dict[str, int]:
    """Give each group a fold, so that the folds hold about the same number of each grade."""
    members = defaultdict(list)
    for example in examples:
        members[example.group].append(round(example.grade or 0))
    if len(members) < folds:
        raise InputError(
            f"only {len(members)} patients or groups, and {folds} are needed so that some can be "
            "held out. Add pictures."
        )
    counts = {group: np.bincount(grades, minlength=10) for group, grades in members.items()}
    total = np.sum(list(counts.values()), axis=0).clip(1)
    filled = np.zeros((folds, len(total)))
    shuffled = np.random.default_rng(seed).permutation(sorted(members)).tolist()
    assigned = {}
    for group in sorted(shuffled, key=lambda group: -len(members[group])):
        crowding = (filled / total) @ counts[group] + 1e-6 * filled.sum(axis=1)
        assigned[group] = int(crowding.argmin())
        filled[assigned[group]] += counts[group]
    return assigned
