"""What a skin bundle says about its model."""

from typing import Literal

from pydantic import Field

from endoscore.engines.manifest import Key, Manifest, Name
from endoscore.schema import Record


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


class SkinManifest(Manifest):
    """The signs that a skin model has a head for."""

    program: Literal["skin"] = "skin"
    signs: tuple[Sign, ...] = Field(min_length=1)

    @property
    def logit_counts(self) -> list[int]:
        return [sum(sign.logits for sign in self.signs)]
