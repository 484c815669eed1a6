"""What is stored of a case, which its program makes sense of."""

from typing import Any, Literal, NamedTuple

from endoscore.edge.scoring.summary import Summary
from endoscore.schema import Array

PictureKind = Literal["candidate", "freeze", "photograph", "original"]


class Picture(NamedTuple):
    """A stored picture of a case."""

    time: float
    kind: PictureKind
    file: str  # within the data folder
    levels: str = ""  # the model's, a digit for each of the scale's descriptors


class Item(NamedTuple):
    """A lesion, a photograph or a slide, with the model's answers."""

    number: int
    time: float
    content: dict[str, Any]


class CaseContent(NamedTuple):
    """All that the model recorded. It never changes once the case has ended."""

    engine: str
    summary: Summary
    timeline: Array
    pictures: list[Picture]
    items: list[Item]
    booked_as: str = ""  # the worklist's words for the procedure
