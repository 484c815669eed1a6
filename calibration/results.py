"""A model's figures, for a program to read and for a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from calibration.figures import rounded
from engines.console import show_table
from engines.runner import Array


class Table(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


@dataclass(frozen=True)
class Results:
    figures: dict[str, Any]
    tables: list[Table]
    beats_a_constant: bool = True  # one answer for every picture, beyond reasonable doubt

    def record(self) -> dict[str, Any]:
        return _plain(self.figures)

    def show(self) -> None:
        for table in self.tables:
            print(table.title)
            show_table(table.columns, table.rows)


def _plain(value: Any) -> Any:
    """JSON has no NaN and no arrays."""
    if isinstance(value, dict):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(one) for one in value]
    value = value.item() if isinstance(value, np.generic) else value
    return rounded(value) if isinstance(value, float) else value


def under_each_class(
    by_figure: dict[str, list[float]], classes: tuple[str, ...]
) -> dict[str, dict[str, float]]:
    return {
        name: {figure: values[at] for figure, values in by_figure.items()}
        for at, name in enumerate(classes)
    }


def confusion_table(matrix: Array, classes: tuple[str, ...]) -> Table:
    rows = [(name, *(f"{count:g}" for count in matrix[at])) for at, name in enumerate(classes)]
    return Table("Confusion matrix", ("truth, and called", *classes), rows)
