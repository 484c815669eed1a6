"""Labelled pictures and recordings, from class folders or a table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from endoscore.calibration.data.tables import Row, column_name, read_table
from endoscore.edge.media.inputs import find_inputs
from endoscore.edge.scoring.agreement import soft_labels
from endoscore.edge.scoring.scale import Scale
from endoscore.engines.bundle import digest
from endoscore.errors import InputError
from endoscore.schema import Array

GRADE_COLUMNS: tuple[str, ...] = ("grade", "label", "mayo", "mes", "score")
GROUP_COLUMNS = ("patient", "patient_id", "group")
GRADE = re.compile(
    r"(?:(?:[a-z]+[ _-])*(?:mayo|mes|grade|score|class)[ _-]*)?"
    r"(\d(?:[.,]\d+)?)(?: *(?:[-\u2010-\u2015/]|to|or) *(\d))?",
    re.IGNORECASE,
)
PATIENT_IN_NAME = re.compile(r"patient[ _-]?\d+", re.IGNORECASE)
CLASS_COLUMNS = ("label", "class", "category", "result")
MAX_CLASSES, MAX_CLASS_NAME = 20, 60


@dataclass(frozen=True)
class MarkedSpan:
    """A part of a recording that someone marked as usable or not."""

    start_s: float
    end_s: float
    usable: bool


@dataclass(frozen=True)
class Example:
    """A labelled still or recording."""

    path: Path
    group: str  # examples of one group are never split between training and testing
    grade: float | None = None  # 1.5 lies between two grades
    spans: tuple[MarkedSpan, ...] = ()
    lesion: tuple[float, ...] = ()  # xmin, ymin, xmax and ymax around every box, from 0 to 1
    levels: tuple[float, ...] = ()  # of the scale's descriptors
    usable: bool = True
    faults: tuple[str, ...] = ()  # what the view may be refused as. With `usable`, either is right
    source: str = ""  # pictures of one source share a video processor, and so a tint
    weight: float = 1.0  # how often it is drawn, beside others of its kind


@dataclass(frozen=True)
class DataSet:
    """All that one training run may learn from, or be tested on."""

    examples: Sequence[Example]
    test: Sequence[Example] = ()  # an official test split, on which nothing is fitted
    healthy: Sequence[Example] = ()  # taken for grade 0, though nobody graded them
    faults: Sequence[Example] = ()  # real bad views
    credit: str = ""

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "DataSet":
        usable = [example for example in examples if example.usable]
        return cls(usable, faults=[example for example in examples if not example.usable])

    @classmethod
    def joined(cls, parts: Sequence["DataSet"]) -> "DataSet":
        """Return several sets as one, in which each is a source of its own."""

        def gathered(name: str) -> list[Example]:
            return [
                replace(example, source=f"{place}/{example.source}")
                for place, part in enumerate(parts)
                for example in getattr(part, name)
            ]

        credit = "\n\n".join(part.credit for part in parts if part.credit)
        return cls(
            gathered("examples"), gathered("test"), gathered("healthy"), gathered("faults"), credit
        )

    def where(self, chosen: Callable[[Example], bool]) -> "DataSet":
        """Return a part of what may be trained on."""
        return replace(
            self,
            examples=list(filter(chosen, self.examples)),
            healthy=list(filter(chosen, self.healthy)),
            faults=list(filter(chosen, self.faults)),
        )


def parse_grade(text: str, grades: int) -> float | None:
    """Read `2`, `Mayo 2`, `1-2` or `1.5`. Anything else, or off the scale, is None."""
    match = GRADE.fullmatch(text.strip())
    if not match:
        return None
    low = float(match[1].replace(",", "."))
    high = float(match[2] or low)
    neighbours = not match[2] or abs(high - low) == 1
    return (low + high) / 2 if neighbours and max(low, high) < grades - 0.99 else None


def class_name(row: Row) -> str:
    if not row.get(*CLASS_COLUMNS):
        raise row.error("no class in a `label` column. Fill it in.")
    return " ".join(row.get(*CLASS_COLUMNS).split())


def check_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Return the classes in order. Two spellings of one name would train as two classes."""
    classes = tuple(sorted(set(names)))
    seen = dict[str, str]()
    for name in classes:
        if (other := seen.setdefault(column_name(name), name)) != name:
            raise InputError(f"{other!r} and {name!r} seem to be one class. Spell them alike.")
        if len(name) > MAX_CLASS_NAME or len(classes) > MAX_CLASSES:
            raise InputError(
                f"over the limit of {MAX_CLASSES} classes of {MAX_CLASS_NAME} letters. "
                "Check the labels."
            )
    return classes


def target_of(grade: float, levels: Sequence[float], scale: Scale) -> Array:
    """Return what the grade head should give: a soft label for each descriptor, or the grade's."""
    values = levels or [np.nan if scale.descriptors else grade] * len(scale.heads)
    labelled = zip(values, scale.heads, strict=True)
    return np.concatenate([soft_labels(np.array([value]), count)[0] for value, count in labelled])


def group_of(path: Path, named: str) -> str:
    """With no patient named, at least keep copies of one picture together."""
    if named:
        return re.sub(r"^0+(?=\d)|[.,]0+$", "", named.casefold())
    if patient := PATIENT_IN_NAME.search(path.name):
        return patient[0].casefold()
    with path.open("rb") as file:
        return digest(file.read(1 << 20))[:16]


def examples_in_folders(paths: list[Path], folder: Path, scale: Scale) -> list[Example]:
    """Grade each picture by the name of a folder between it and `folder`."""
    if scale.descriptors:
        raise InputError(f"{folder}: {scale.name} needs a CSV file, with each descriptor a column.")
    examples = []
    for path in paths:
        parents = path.relative_to(folder).parts[:-1]
        # Patients' folders may be numbers too, so a name such as `Mayo 2` wins over `2`.
        named = sorted(parents, key=lambda name: name[0].isdigit())
        label = next(
            (name for name in named if parse_grade(name, len(scale.grades)) is not None), None
        )
        if label is None:
            raise InputError(
                f"{path}: not in a folder named for a grade, such as `2`, `Mayo 2` or `1-2`. "
                "Move it, or list the pictures in a CSV file."
            )
        patient = "".join(parents[parents.index(label) + 1 :][:1])
        examples.append(
            Example(path, group_of(path, patient), parse_grade(label, len(scale.grades)))
        )
    return examples


def _is_usable(row: Row) -> bool:
    return not row.get("usable") or row.is_yes("usable")


def _span(row: Row) -> MarkedSpan:
    span = MarkedSpan(row.number("start"), row.number("end"), _is_usable(row))
    if not 0 <= span.start_s < span.end_s:
        raise row.error("the span does not end after it starts. Give both in seconds.")
    return span


def grade_in(row: Row, columns: Sequence[str], grades: int, lowest: int = 0) -> float:
    grade = parse_grade(text := row.get(*columns), grades)
    if grade is None or grade < lowest:
        raise row.error(
            f"{text!r} is not a grade from {lowest} to {grades - 1} in a `{columns[0]}` column. "
            "Spreadsheets turn 1-2 into a date: write 1.5, or format the column as text."
        )
    return grade


def _levels(row: Row, scale: Scale) -> list[float]:
    """Return a row's level for each descriptor or else its grade, or nothing if it needs none."""
    columns: list[tuple[str, ...]] = [(descriptor.name,) for descriptor in scale.descriptors] or [
        GRADE_COLUMNS
    ]
    is_blank = not any(row.get(*names) for names in columns)
    if is_blank and (row.get("start") or not _is_usable(row)):
        return []
    return [grade_in(row, *head) for head in zip(columns, scale.heads, strict=True)]


def rows_by_file(table: Path) -> dict[Path, list[Row]]:
    rows = defaultdict(list)
    for row in read_table(table):
        rows[row.file()].append(row)
    return rows


def named_group(rows: list[Row]) -> str:
    named = next(filter(None, (row.get(*GROUP_COLUMNS) for row in rows)), "")
    if not named and set(GROUP_COLUMNS) & set(rows[0].cells):
        raise rows[0].error("no patient or group. Fill it in, so that no patient is split.")
    return named


def _from_table(table: Path, scale: Scale) -> list[Example]:
    examples = []
    for path, rows in rows_by_file(table).items():
        labels = list(filter(None, (_levels(row, scale) for row in rows)))
        mean = np.mean(labels, axis=0).tolist() if labels else []
        spans = tuple(_span(row) for row in rows if row.get("start"))
        usable = bool(spans) or any(map(_is_usable, rows))
        grade = sum(mean) if mean and usable else None
        levels = tuple(mean) if scale.descriptors and usable else ()
        group = group_of(path, named_group(rows))
        examples.append(Example(path, group, grade, spans, levels=levels, usable=usable))
    return examples


def table_in(path: Path) -> Path | None:
    """Return the table that a path names or holds, or None for a folder that has none."""
    tables = [path] if not path.is_dir() else sorted(path.glob("*.[cC][sS][vV]"))
    if len(tables) > 1:
        raise InputError(f"{path}: holds {len(tables)} CSV files. Name the one with the labels.")
    return next(iter(tables), None)


def read_dataset(path: Path, scale: Scale) -> list[Example]:
    """Read a table, a folder that holds one table, or a folder of class folders."""
    if table := table_in(path):
        examples = _from_table(table, scale)
    else:
        examples = examples_in_folders(find_inputs(path), path, scale)
    if not examples:
        raise InputError(f"{path}: no labelled pictures. Add some, or check the path.")
    return examples


def assign_folds(strata: Sequence[tuple[str, int]], folds: int, seed: int = 0) -> dict[str, int]:
    """Give each group a fold, so that the folds hold about the same number of each class.

    `strata` has the group and the class of each example.
    """
    members = defaultdict(list)
    for group, stratum in strata:
        members[group].append(stratum)
    if len(members) < folds:
        raise InputError(
            f"only {len(members)} patients or groups, and {folds} are needed so that some can be "
            "held out. Add pictures."
        )
    classes = 1 + max(stratum for _, stratum in strata)
    counts = {group: np.bincount(its, minlength=classes) for group, its in members.items()}
    total = np.sum(list(counts.values()), axis=0).clip(1)
    filled = np.zeros((folds, len(total)))
    shuffled = np.random.default_rng(seed).permutation(sorted(members)).tolist()
    assigned = {}
    for group in sorted(shuffled, key=lambda group: -len(members[group])):
        crowding = (filled / total) @ counts[group] + 1e-6 * filled.sum(axis=1)
        assigned[group] = int(crowding.argmin())
        filled[assigned[group]] += counts[group]
    return assigned


def classes_named(given: Iterable[str], classes: tuple[str, ...], option: str) -> tuple[str, ...]:
    """Return the classes that an option names, in any letter case."""
    wanted = {column_name(name): name for name in given}
    if unknown := wanted.keys() - set(map(column_name, classes)):
        raise InputError(
            f"{option}: there is no class {wanted[min(unknown)]!r}. Use: {', '.join(classes)}."
        )
    return tuple(name for name in classes if column_name(name) in wanted)


def is_only_words_of(name: str, pattern: str) -> bool:
    """Match the whole of a class's name, since one more word can turn its meaning round."""
    return bool(re.fullmatch(pattern, " ".join(re.findall(r"[^\W_]+", name.lower()))))
