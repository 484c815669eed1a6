"""What scoring one input gives a Python caller."""

from __future__ import annotations

import base64
import copy
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from endoscore.edge.files.outputs import new_folder
from endoscore.edge.media.inputs import Input, name_of
from endoscore.edge.media.stills import decode_still
from endoscore.edge.programs.reader import FileResult
from endoscore.edge.scoring.scale import Scale
from endoscore.errors import InputError
from endoscore.formatting import as_csv
from endoscore.schema import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

COLUMN_TYPES = {"assessable": "boolean", "reason": "string", "score": "Int64", "grade": "Int64"}


@dataclass(frozen=True)
class KeyPicture:
    """A frame that bears the result out, cropped to the field of view."""

    time: float
    score: int  # the frame's own grade
    jpeg: bytes | None = field(repr=False)  # None if the evidence was not asked for

    @property
    def image(self) -> Array | None:
        """Return the picture as an RGB array."""
        return decode_still(Path("evidence"), io.BytesIO(self.jpeg)) if self.jpeg else None

    def _repr_jpeg_(self) -> bytes | None:
        return self.jpeg


class Result:
    """One input's result. Every key of `to_dict()` is also an attribute, such as `peak`."""

    def __init__(
        self,
        source: Input,
        outcome: FileResult | InputError,
        frame_columns: Sequence[str],
        scale: Scale | None,
    ) -> None:
        self.input = name_of(source)
        self.error = outcome if isinstance(outcome, InputError) else None
        unread = FileResult({"score": None, "error": str(self.error)}, [], [])
        self.content = outcome if isinstance(outcome, FileResult) else unread
        self.scale = scale
        self._frame_columns = frame_columns

    @property
    def score(self) -> int | None:
        """Return the grade, or None where there is none. That is never the same as 0."""
        return self.content.record["score"]

    @property
    def severity(self) -> float | None:
        return self.content.record.get("severity")

    @property
    def flags(self) -> list[dict[str, Any]]:
        """Return what a person should look at before they accept the score."""
        return self.content.record.get("flags", [])

    @property
    def evidence(self) -> list[KeyPicture]:
        """Return the most relevant frames. The first is from the stretch that set the score."""
        pictures = iter(self.content.evidence.values())
        return [
            KeyPicture(frame["time"], frame["score"], next(pictures, None))
            for frame in self.content.record.get("evidence", ())
        ]

    def __getattr__(self, name: str) -> Any:
        if name != "content" and name in self.content.record:
            return self.content.record[name]
        raise AttributeError(f"this result has no {name!r}")

    def to_dict(self) -> dict[str, Any]:
        """Return what `endoscore score --json` prints."""
        return {"input": self.input, **copy.deepcopy(self.content.record)}

    def _frames_table(self) -> str:
        return as_csv([("input", *self._frame_columns)]) + self.content.frames

    def to_dataframe(self) -> DataFrame:
        """Return a row for each frame, as `--frames` writes them. A missing grade is missing."""
        import pandas

        table = pandas.read_csv(io.StringIO(self._frames_table()), dtype=COLUMN_TYPES)
        return table.drop(columns="input")

    def plot(self) -> Figure:
        """Draw a recording's severity over time, or a still's probabilities."""
        from endoscore.plotting import plot

        return plot(self)

    def save(self, folder: str | Path) -> Path:
        """Write the result, its frames and its evidence into a new folder within `folder`."""
        out = new_folder(Path(folder).expanduser(), Path(self.input).name, "evidence")
        (out / "result.json").write_text(json.dumps(self.to_dict(), indent=2), encoding="utf-8")
        if self.content.frames:
            (out / "frames.csv").write_bytes(self._frames_table().encode(errors="replace"))
        for name, content in self.content.evidence.items():
            (out / name).write_bytes(content)
        return out

    @property
    def headline(self) -> str:
        if self.error:
            return "unreadable"
        if self.scale is None:
            cells = (cell if isinstance(cell, str) else cell[0] for cell in self.content.cells)
            return ", ".join(filter(None, cells))
        if self.score is None:
            return f"not assessable ({self.reason})"
        return f"{self.scale.name} {self.score}, {self.scale.grades[self.score].name}"

    def __repr__(self) -> str:
        flags = f", {len(self.flags)} flagged" if self.flags else ""
        return f"<Result of {self.input}: {self.headline}{flags}>"

    def _repr_html_(self) -> str:
        notes = [str(self.error)] if self.error else [flag["text"] for flag in self.flags]
        parts = [f"<p><strong>{escape(self.headline)}</strong> {escape(self.input)}</p>"]
        parts += [f"<p>{escape(note)}</p>" for note in notes]
        for name, content in self.content.evidence.items():
            kind = "png" if name.endswith(".png") else "jpeg"
            address = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
            parts.append(f'<img src="{address}" alt="{escape(name)}" style="height: 10em">')
        return f"<div>{''.join(parts)}</div>"
