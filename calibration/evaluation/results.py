"""A model's figures, for a program to read and for a person."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from endoscore.calibration.evaluation.formats import rounded
from endoscore.calibration.evaluation.pages import render
from endoscore.console import show_table
from endoscore.errors import InputError
from endoscore.schema import Array


class Table(NamedTuple):
    """Text under headings, for a terminal, a page or a model card."""

    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


@dataclass(frozen=True)
class Evaluation:
    """What training or evaluating any program gives."""

    metrics: dict[str, Any]
    tables: list[Table]
    beats_a_constant: bool = True  # one answer for every picture, beyond reasonable doubt
    remarks: Sequence[str] = ()
    unreadable: Sequence[InputError] = ()  # the files that were left out
    own_page: Callable[[str], str] | None = field(
        default=None, repr=False
    )  # richer than the tables

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return _plain(self.metrics)

    def show(self) -> None:
        for table in self.tables:
            print(table.title)
            show_table(table.columns, table.rows)
        for remark in self.remarks:
            print(remark)

    def page(self, title: str = "a model") -> str:
        """Return a web page that needs no other file."""
        if self.own_page:
            return self.own_page(title)
        return render("results.html", title=title, results=self)

    def _repr_html_(self) -> str:
        return render("tables.html", results=self)


def _plain(value: Any) -> Any:
    """JSON has no NaN and no arrays."""
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(part) for part in value]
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
