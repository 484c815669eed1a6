"""A case's results as coded observations, which every format then writes in its own way."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from endoscore.edge.programs.codes import Code

# A reviewed value is the model's, with whatever the clinician corrected.
Author = Literal["clinician", "model", "reviewed"]
SignedRecord = Mapping[str, Any]  # what a signature vouches for, or would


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
