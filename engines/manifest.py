"""What every bundle says about its model. Each program adds fields of its own."""

from typing import Annotated, ClassVar, Literal

from pydantic import (
    ConfigDict,
    Field,
    PositiveFloat,
    model_validator,
)

from endoscore.schema import Record

Precision = Literal["int8", "fp16", "fp32"]
Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1, max_length=60)]
Key = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]


class Manifest(Record):
    """What the manifests of all programs have in common."""

    INPUTS: ClassVar[tuple[str, ...]] = ("picture",)  # float32, 1 x size x size x 3, RGB to 255
    OUTPUTS: ClassVar[tuple[str, ...]] = ("logits",)
    LIVE: ClassVar[bool] = False  # it runs on the video, so it needs a model for TensorRT
    FORMAT: ClassVar[int] = 1  # that this program's new bundles are written in

    format: Literal[1, 2] = 1
    program: Key
    backbone: str
    input_size: int = Field(ge=64, le=1024, multiple_of=16)
    tolerance: dict[Precision, PositiveFloat]  # on the logits of the reference inputs
    files: dict[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.]*$")], str]  # name: SHA-256

    @property
    def logit_counts(self) -> list[int]:
        """Return how long the model's last outputs must be."""
        return []

    @property
    def cpu_precision(self) -> Precision:
        return "fp32" if "fp32" in self.tolerance else "int8"

    @model_validator(mode="after")
    def _has_tolerances(self) -> "Manifest":
        needed = {self.cpu_precision, *(["fp16"] if self.LIVE else [])}
        if not needed <= set(self.tolerance):
            raise ValueError(f"a tolerance is needed for {' and '.join(sorted(needed))}")
        return self


class AnyManifest(Manifest):
    """A manifest of any program, whose own fields are carried along unread."""

    model_config = ConfigDict(extra="allow")
