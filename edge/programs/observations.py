"""A case's results as coded observations, which every format then writes in its own way."""

from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ConfigDict

from endoscore.edge.programs.codes import Code
from endoscore.schema import Record

# A reviewed value is the model's, with whatever the clinician corrected.
Author = Literal["clinician", "model", "reviewed"]


class Results(Record):
    """What a signature vouches for. Each program has its own, which reads all its earlier forms."""

    model_config = ConfigDict(extra="ignore")


class Grades(NamedTuple):
    """A case's one grade, where it has one. None is "not assessable"."""

    model: int | None
    clinician: int | None = None
    is_signed: bool = False


class Observation(NamedTuple):
    """One coded result, and whose it is."""

    subject: str  # what within the case it is about; empty for the whole
    code: Code
    by: Author
    value: int | float | str | None  # None is "not assessable"
    scale: str = ""
    meaning: str = ""
    body_site: Code | None = None

    @property
    def key(self) -> str:
        return f"{self.subject}/{self.code.code}/{self.by}"

    @property
    def text(self) -> str:
        if self.value is None:
            return "not assessable"
        return f"{self.value}" + (f" ({note})" if (note := self.meaning or self.scale) else "")


class Figure(NamedTuple):
    """A picture in a report."""

    path: Path
    caption: str
    body_site: Code | None = None
    corners: tuple[float, ...] = ()  # of a lesion, as shares of the picture


class Part(NamedTuple):
    """A part of an organ in a drawing: a thick line, in the colour of its grade."""

    name: str
    points: tuple[tuple[float, float], ...]  # from the top left, in a square of 100
    name_at: tuple[float, float]
    grade: int | None
