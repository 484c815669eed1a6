"""What a bundle says about its model."""

from typing import Annotated, ClassVar, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    model_validator,
)

Precision = Literal["int8", "fp16", "fp32"]
Share = Annotated[float, Field(ge=0, le=1)]
View = Annotated[str, Field(pattern=r"^[a-z -]{1,20}$")]
Name = Annotated[str, Field(min_length=1, max_length=60)]
Key = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]


class Record(BaseModel):
    """Valid once built, never changed, and intolerant of mistyped keys."""

    # Built on first use, because a command needs few of them and each takes milliseconds.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Grade(Record):
    name: str
    colour: str = Field(pattern=r"^#[0-9A-Fa-f]{6}$")


class Descriptor(Record):
    name: Key
    levels: tuple[Name, ...] = Field(min_length=2)


class Scale(Record):
    """An ordinal scale. A grade's number is its place in `grades`."""

    name: str
    grades: tuple[Grade, ...] = Field(min_length=2, max_length=10)
    descriptors: tuple[Descriptor, ...] = ()  # if there are any, the grade is their sum

    @property
    def heads(self) -> list[int]:
        """Return how the grade's logits divide into separate choices."""
        return [len(one.levels) for one in self.descriptors] or [len(self.grades)]

    @model_validator(mode="after")
    def _adds_up(self) -> "Scale":
        if sum(self.heads) - len(self.heads) != len(self.grades) - 1:
            raise ValueError("the descriptors' highest levels must add up to the highest grade")
        return self


class Gate(Record):
    """The limits that a frame must meet to be graded."""

    min_brightness: float
    min_sharpness: float
    min_redness: Share
    max_redness: Share
    min_logit: float
    min_usable: Share


class Timing(Record):
    """How frames combine into the grade on the monitor, and how the evidence is spaced."""

    flash_s: PositiveFloat
    window_s: PositiveFloat
    min_run_s: PositiveFloat
    gap_s: PositiveFloat
    evidence_count: PositiveInt
    evidence_apart_s: PositiveFloat


class Weighing(Record):
    """What it takes for a procedure to reach one grade.

    Each second of footage adds its severity, less the grade's cut and the `doubt`, to a sum that
    never falls below zero. That is the log-odds of the grade, up to a factor.
    """

    doubt: float
    most_against: PositiveFloat  # calm mucosa is mostly another place, so it takes off little
    needed: PositiveFloat  # the sum that sets the grade in ten minutes of footage


# For grades 1, 2 and 3 or more. `benchmarks/procedures.py` chose them.
WEIGHINGS = (
    Weighing(doubt=0.0, most_against=0.3, needed=6.0),
    Weighing(doubt=0.15, most_against=0.2, needed=1.5),
    Weighing(doubt=0.15, most_against=0.2, needed=1.0),
)


class Described(Record):
    """What the manifests of all programs have in common."""

    INPUTS: ClassVar[tuple[str, ...]] = ("picture",)  # float32, 1 x size x size x 3, RGB to 255
    OUTPUTS: ClassVar[tuple[str, ...]] = ("logits",)
    LIVE: ClassVar[bool] = False  # it runs on the video, so it needs a model for TensorRT
    FORMAT: ClassVar[int] = 1  # that a new bundle of this program is written in

    format: Literal[1, 2] = 1
    backbone: str
    input_size: int = Field(ge=64, le=1024, multiple_of=16)
    tolerance: dict[Precision, PositiveFloat]  # on the logits of the reference inputs
    files: dict[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.]*$")], str]  # name: SHA-256

    @property
    def cpu_precision(self) -> Precision:
        return "fp32" if "fp32" in self.tolerance else "int8"

    @model_validator(mode="after")
    def _has_tolerances(self) -> "Described":
        needed = {self.cpu_precision, *(["fp16"] if self.LIVE else [])}
        if not needed <= set(self.tolerance):
            raise ValueError(f"a tolerance is needed for {' and '.join(sorted(needed))}")
        return self


class ColitisManifest(Described):
    OUTPUTS = ("grade_logits", "view_logits")
    LIVE = True
    FORMAT = 2

    program: Literal["colitis"] = "colitis"
    scale: Scale
    views: tuple[View, ...]  # the view head's classes: usable first, and out of the body last
    temperature: PositiveFloat
    site_temperature: PositiveFloat | None = None  # changes certainty, and never a grade
    cuts: tuple[float, ...]  # the severity at which each grade but the lowest begins
    gate: Gate
    timing: Timing
    # From format 2. A case that was stored before has none, and is scored by its peak.
    weighings: tuple[Weighing, ...] = WEIGHINGS

    @property
    def logit_counts(self) -> list[int]:
        return [sum(self.scale.heads), len(self.views)]

    @model_validator(mode="after")
    def _cuts_rise(self) -> "ColitisManifest":
        if len(self.cuts) != len(self.scale.grades) - 1 or list(self.cuts) != sorted(self.cuts):
            raise ValueError("cuts must rise, with one between each pair of grades")
        return self


class HysteroscopyManifest(Described):
    INPUTS = ("picture", "factors")
    OUTPUTS = ("proof", "view_logits", "boxes", "class_logits")
    LIVE = True

    program: Literal["hysteroscopy"] = "hysteroscopy"
    classes: tuple[Name, ...] = Field(min_length=1, max_length=20)
    min_confidence: Share

    @property
    def logit_counts(self) -> list[int]:
        return [2, 4, 1 + len(self.classes)]


class Sign(Record):
    """One head of a skin model."""

    key: Key
    levels: tuple[Name, ...] = Field(min_length=2, max_length=20)
    graded: bool  # its levels are whole numbers in order, and not categories
    scale_is_stated: bool = True  # and not taken from the highest label
    withheld: str = ""  # why it is left out of results

    @property
    def logits(self) -> int:
        return len(self.levels) - self.graded

    @property
    def heading(self) -> str:
        """Return its column's name, which gives the scale only where that is known."""
        return f"{self.key} {self.scale}" if self.graded and self.scale_is_stated else self.key

    @property
    def scale(self) -> str:
        return f"{self.levels[0]}-{self.levels[-1]}" if self.graded else ", ".join(self.levels)


class SkinManifest(Described):
    program: Literal["skin"] = "skin"
    signs: tuple[Sign, ...] = Field(min_length=1)

    @property
    def logit_counts(self) -> list[int]:
        return [sum(sign.logits for sign in self.signs)]


class EmaManifest(Described):
    program: Literal["ema"] = "ema"
    method: Literal["svm", "adaboost", "network"]
    classes: tuple[Name, ...] = Field(min_length=2, max_length=20)
    unsharp: tuple[PositiveFloat, float]  # the edge enhancement's sigma in pixels, and its amount
    field_size: tuple[PositiveInt, PositiveInt]  # of most of the training pictures
    temperature: PositiveFloat
    min_confidence: Share

    @property
    def logit_counts(self) -> list[int]:
        return [len(self.classes)]


LiveManifest = ColitisManifest | HysteroscopyManifest
Manifest = LiveManifest | SkinManifest | EmaManifest
Program = Literal["colitis", "hysteroscopy", "skin", "ema"]

_ANY: TypeAdapter[Manifest] = TypeAdapter(
    Annotated[Manifest, Field(discriminator="program")], config=ConfigDict(defer_build=True)
)


def parse_manifest(text: str | bytes) -> Manifest:
    return _ANY.validate_json(text)
