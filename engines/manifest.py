"""What a bundle says about its model."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

Precision = Literal["int8", "fp16"]
Share = Annotated[float, Field(ge=0, le=1)]
View = Annotated[str, Field(pattern=r"^[a-z -]{1,20}$")]


class Record(BaseModel):
    """Valid once built, never changed, and intolerant of mistyped keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Grade(Record):
    name: str
    colour: str = Field(pattern=r"^#[0-9A-Fa-f]{6}$")


class Scale(Record):
    """An ordinal scale. A grade's number is its place in `grades`."""

    name: str
    grades: tuple[Grade, ...] = Field(min_length=2, max_length=10)


class Gate(Record):
    """The limits that a frame must meet to be graded."""

    min_brightness: float
    min_sharpness: float
    min_redness: Share
    max_redness: Share
    min_logit: float
    min_usable: Share


class Timing(Record):
    """How frames combine into the score and the evidence of a procedure."""

    flash_s: PositiveFloat
    window_s: PositiveFloat
    min_run_s: PositiveFloat
    gap_s: PositiveFloat
    evidence_count: PositiveInt
    evidence_apart_s: PositiveFloat


class Manifest(Record):
    format: Literal[1] = 1
    program: Literal["colitis"]
    backbone: str
    scale: Scale
    input_size: int = Field(ge=64, le=1024, multiple_of=16)
    views: tuple[View, ...]  # the view head's classes: usable first, and out of the body last
    temperature: PositiveFloat
    site_temperature: PositiveFloat | None = None  # changes certainty, and never a grade
    cuts: tuple[float, ...]  # the severity at which each grade but the lowest begins
    gate: Gate
    timing: Timing
    tolerance: dict[Precision, PositiveFloat]  # on the logits of the reference inputs
    files: dict[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.]*$")], str]  # name: SHA-256

    @model_validator(mode="after")
    def _is_consistent(self) -> "Manifest":
        if len(self.cuts) != len(self.scale.grades) - 1 or list(self.cuts) != sorted(self.cuts):
            raise ValueError("cuts must rise, with one between each pair of grades")
        if len(self.tolerance) < 2:
            raise ValueError("a tolerance is needed for both int8 and fp16")
        return self
