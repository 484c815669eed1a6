"""Read CSV files as people save them."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from endoscore.errors import InputError

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 30
MAX_BYTES = 200_000_000
YES = ("1", "yes", "y", "true", "usable")
NO = ("0", "no", "n", "false", "unusable")
NOT_KNOWN = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "unknown")


@dataclass(frozen=True)
class Row:
    """A row of a user's table, which can say where it is wrong."""

    table: Path
    line: int
    cells: dict[str, str]
    counted_in: str = "line"

    def get(self, *columns: str) -> str:
        """Return the first of these columns that is filled in, or nothing."""
        return next((self.cells[name] for name in columns if self.cells.get(name)), "")

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.table}, {self.counted_in} {self.line}: {cause}")

    def knows(self, column: str) -> bool:
        return self.get(column).lower() not in NOT_KNOWN

    def number(self, column: str) -> float:
        with suppress(ValueError):
            if math.isfinite(value := float(self.get(column).replace(",", "."))):
                return value
        raise self.error(f"{column} is {self.get(column)!r}. Give a number.")

    def is_yes(self, column: str) -> bool:
        word = re.sub(r"[.,]0+$", "", self.get(column).lower())
        if word not in YES + NO:
            raise self.error(f"{column} is {word!r}. Give yes or no.")
        return word in YES

    def file(self) -> Path:
        name = self.get("file").replace("\\", "/")
        path = self.table.parent / name
        if not path.is_file():
            raise self.error(f"there is no file {name!r}. Paths start at the table's folder.")
        return path


def column_name(cell: str) -> str:
    return "_".join(cell.lower().replace("-", " ").split())


def _find_header(text: str) -> tuple[str, int, list[str]] | None:
    """Return the separator, the place and the names of the first row that has a `file` column."""
    for separator in SEPARATORS:
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for place, cells in enumerate(islice(rows, MAX_TITLE_ROWS)):
            names = [column_name(cell) for cell in cells]
            if "file" in names and len(names) > 1:
                return separator, place, names
    return None


def _rows(path: Path, text: str) -> Iterator[Row]:
    header = _find_header(text)
    if header is None:
        raise InputError(f"{path}: no header row with a `file` column and a label. Add one.")
    separator, place, names = header
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path}: two columns are called {repeated[0]!r}. Rename one.")
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in islice(rows, place + 1, None):
        row = Row(path, rows.line_num, dict(zip(names, map(str.strip, cells), strict=False)))
        if any(cell.strip() for cell in cells[len(names) :]):
            raise row.error(f"more cells than columns. Quote any cell that holds {separator!r}.")
        if any(row.cells.values()) and column_name(row.get("file")) != "file":
            yield row


def read_table(path: Path) -> list[Row]:
    """Return the rows under the header, whatever the separator, letter case or title rows."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_BYTES // 10**6} MB. Split it.")
        return list(_rows(path, path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path}: not UTF-8 CSV ({error}). Save it as CSV UTF-8.") from error
