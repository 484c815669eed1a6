"""A site profile fits the scorer to one video processor."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import PositiveFloat, PositiveInt, ValidationError, model_validator

from endoscore.disk import read_limited
from endoscore.edge.scoring.frame import Area, Frame
from endoscore.engines.bundle import Bundle, digest
from endoscore.engines.manifest import Share
from endoscore.errors import SettingsError, explain
from endoscore.schema import Record

ACTIVE_PROFILE = "site.json"  # in a box's data folder


class Gate(Record):
    """The limits that a frame must meet to be graded."""

    min_brightness: float
    min_sharpness: float
    min_redness: Share
    max_redness: Share
    min_logit: float
    min_usable: Share


class EngineFit(Record):
    """What was fitted to one engine's outputs, and means nothing to another."""

    engine: str
    gate: Gate
    temperature: PositiveFloat


class SiteProfile(Record):
    """Where one processor puts the picture, and how it encodes colour."""

    format: Literal[1] = 1
    screen: tuple[PositiveInt, PositiveInt]
    picture: Area
    text_masks: tuple[Area, ...] = ()
    matrix: Literal["bt601", "bt709", "bt2020"]
    full_range: bool
    fit: EngineFit | None = None

    @model_validator(mode="after")
    def _picture_is_on_screen(self) -> "SiteProfile":
        if (
            self.picture.overlap(Area(0, 0, *self.screen)) != self.picture
            or min(self.picture[2:]) < 32
        ):
            raise ValueError("picture must lie on the screen, and be 32 pixels or more each way")
        return self

    @classmethod
    def read(cls, path: Path) -> "SiteProfile":
        advice = "Make a profile with `endoscore calibrate`."
        try:
            return cls.model_validate_json(read_limited(path).decode("utf-8-sig"))
        except OSError as error:
            raise SettingsError(f"{path}: {error.strerror}. {advice}") from error
        except UnicodeDecodeError as error:
            raise SettingsError(f"{path}: not UTF-8 text. {advice}") from error
        except ValidationError as error:
            raise SettingsError(f"{path}: bad profile ({explain(error)}). {advice}") from error

    @property
    def id(self) -> str:
        return digest(self.model_dump_json().encode())[:12]

    def describes(self, frame: Frame) -> bool:
        """A frame of another size comes from another processor, or another mode of this one."""
        return frame.screen[2:] == self.screen

    def recolour(self, frame: Frame) -> Frame:
        if frame.colour.matrix == "rgb":
            return frame
        colour = frame.colour._replace(matrix=self.matrix, full_range=self.full_range)
        return replace(frame, colour=colour)

    def fits(self, bundle: Bundle) -> bool:
        return self.fit is not None and self.fit.engine == bundle.id


def active_profile(data: Path) -> SiteProfile | None:
    path = data / ACTIVE_PROFILE
    return SiteProfile.read(path) if path.exists() else None
