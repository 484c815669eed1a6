"""Photographs that several raters have graded, and their consensus."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median

from endoscore.calibration.data.datasets import (
    check_classes,
    grade_in,
    group_of,
    named_group,
    rows_by_file,
    table_in,
)
from endoscore.calibration.data.tables import Row
from endoscore.edge.programs.skin.manifest import Sign
from endoscore.edge.programs.skin.signs import SIGNS
from endoscore.errors import InputError

SPELLINGS = {
    "oedema": "edema",
    "scaling": "desquamation",
    "exudate": "exudation",
    "affected_tissue": "affected_tissues",
    "wound_edges": "edges",
}
TONE_COLUMNS = ("skin_tone", "tone", "skin_type", "fitzpatrick", "phototype")
ROMAN = {
    numeral: str(value) for value, numeral in enumerate(("I", "II", "III", "IV", "V", "VI"), 1)
}
HEADING = re.compile(r"([a-z_]+?)_*(?:[(\[]?(\d)[_\u2013]+(?:to_)?(\d)[)\]]?)?")


@dataclass(frozen=True)
class Rated:
    """A photograph, and each rater's answers."""

    path: Path
    group: str
    tone: str
    ratings: dict[str, list[float]]  # by sign, one for each rater: a place among its levels

    def consensus(self, sign: Sign) -> float | None:
        """The median of grades, or the majority's category. Where categories tie, there is none."""
        if not (ratings := self.ratings.get(sign.key)):
            return None
        if sign.graded:
            return median(ratings)
        (first, votes), *others = Counter(ratings).most_common(2)
        return None if others and others[0][1] == votes else first


def _by_sign(rows: Sequence[Row]) -> dict[str, tuple[int, int] | None]:
    """Name each sign's column after the sign, and return the scale if a heading gives one."""
    scales: dict[str, tuple[int, int] | None] = {}
    for row in rows:
        cells = {}
        for column in filter(row.knows, row.cells):
            heading = HEADING.fullmatch(column)
            if heading and (key := SPELLINGS.get(heading[1], heading[1])) in SIGNS:
                stated = (int(heading[2]), int(heading[3])) if heading[2] else scales.get(key)
                if key in cells or scales.get(key) not in (None, stated):
                    raise row.error(f"{key} has two columns or two scales. Keep one.")
                scales[key] = stated
                cells[key] = row.cells[column]
        row.cells.update(cells)
    if not scales:
        raise InputError(f"{rows[0].table}: no column is a sign. Use some of: {', '.join(SIGNS)}.")
    return scales


def _category(row: Row, column: str) -> str:
    return " ".join(re.split("[ _]+", row.get(column).lower()))


def _grade(row: Row, column: str, low: int, high: int) -> float:
    text = row.get(column)
    spelled = Row(row.table, row.line, {column: ROMAN.get(text.upper(), text)})
    return grade_in(spelled, (column,), high + 1, low) - low


def _sign(key: str, stated: tuple[int, int] | None, rows: Sequence[Row]) -> Sign:
    ranges = SIGNS[key].ranges
    known = [row for row in rows if row.knows(key)]
    if not ranges:
        if len(levels := check_classes(_category(row, key) for row in known)) < 2:
            raise InputError(
                f"{rows[0].table}: {key} has one category. Add others, or leave it out."
            )
        return Sign(key=key, levels=levels, graded=False)
    if stated and not stated[0] < stated[1]:
        raise InputError(f"{rows[0].table}: the scale of {key} must rise, as in `{key} 0-3`.")
    low, high = stated or ranges[-1]
    # Erythema has two scales, and only a 4 shows which was used.
    in_doubt = (
        not stated
        and len(ranges) > 1
        and max(_grade(row, key, low, high) for row in known) <= ranges[0][1]
    )
    low, high = ranges[0] if in_doubt else (low, high)
    return Sign(
        key=key,
        levels=tuple(map(str, range(low, high + 1))),
        graded=True,
        scale_is_stated=not in_doubt,
    )


def _rating(row: Row, sign: Sign) -> float:
    if sign.graded:
        return _grade(row, sign.key, int(sign.levels[0]), int(sign.levels[-1]))
    if (category := _category(row, sign.key)) not in sign.levels:
        raise row.error(f"the model has no {sign.key} called {category!r}. Use: {sign.scale}.")
    return sign.levels.index(category)


def _rated(file: Path, rows: list[Row], signs: Sequence[Sign]) -> Rated:
    ratings: dict[str, dict[object, float]] = defaultdict(dict)
    for row, sign in product(rows, signs):
        if not row.knows(sign.key):
            continue
        rating = _rating(row, sign)
        rater = row.get("rater").casefold() or row.line
        if ratings[sign.key].setdefault(rater, rating) != rating:
            raise row.error(f"this rater gives this photograph two values of {sign.key}. Keep one.")
    tone = next(filter(None, (row.get(*TONE_COLUMNS) for row in rows)), "")
    given = {key: list(by_rater.values()) for key, by_rater in ratings.items()}
    group = group_of(file, named_group(rows))
    return Rated(file, group, ROMAN.get(tone.upper(), tone.lower()), given)


def read_ratings(
    paths: Sequence[Path], learned: Sequence[Sign] = ()
) -> tuple[tuple[Sign, ...], list[Rated]]:
    """Return the signs that the table labels, or those of them that a model has `learned`."""
    path = paths[0]
    by_file = {
        file: its
        for table in filter(None, map(table_in, paths))
        for file, its in rows_by_file(table).items()
    }
    if not (rows := [row for its in by_file.values() for row in its]):
        raise InputError(
            f"{path}: no rated photographs. Give a CSV file with a column for each sign."
        )
    scales = _by_sign(rows)
    if learned:
        signs = tuple(sign for sign in learned if sign.key in scales)
    else:
        signs = tuple(_sign(key, scales[key], rows) for key in SIGNS if key in scales)
    if not signs:
        raise InputError(f"{path}: labels none of the model's signs. Name another table or model.")
    for sign in signs:
        if (stated := scales[sign.key]) and sign.graded and "{}-{}".format(*stated) != sign.scale:
            raise InputError(
                f"{path}: the model grades {sign.key} {sign.scale}, and scales are never converted."
            )
    return signs, [_rated(file, its, signs) for file, its in by_file.items()]
