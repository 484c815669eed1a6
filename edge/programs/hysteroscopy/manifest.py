"""What a hysteroscopy bundle says about its model."""

import re
from typing import Any, Literal

from pydantic import Field, model_validator

from endoscore.engines.manifest import Manifest, Name, Share

# No green: no class may read as "safe".
NEOPLASTIC_COLOUR, OTHER_COLOURS = "#FF7B29", ("#56B4E9", "#F0E442", "#FFFFFF")


def _was_neoplastic_in_format_1(name: str) -> bool:
    affirmed = re.sub(r"\b(non|not|no|without)[ _-]?\w+", "", name.lower().replace("_", " "))
    return bool(re.search("neoplas|malignan|cancer|carcinom|atypi", affirmed))


class HysteroscopyManifest(Manifest):
    """A detector's classes, and how sure it must be."""

    INPUTS = ("picture", "factors")
    OUTPUTS = ("proof", "view_logits", "boxes", "class_logits")
    LIVE = True
    FORMAT = 2

    program: Literal["hysteroscopy"] = "hysteroscopy"
    classes: tuple[Name, ...] = Field(min_length=1, max_length=20)
    neoplastic: tuple[Name, ...]  # the classes that must not be missed
    min_confidence: Share

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        """That format went by the words of a class's name."""
        if fields.get("format") != 1 or not isinstance(fields.get("classes"), list | tuple):
            return fields
        neoplastic = [name for name in fields["classes"] if _was_neoplastic_in_format_1(str(name))]
        return {"neoplastic": neoplastic, **fields}

    def colour_of(self, label: str) -> str:
        if label in self.neoplastic:
            return NEOPLASTIC_COLOUR
        return OTHER_COLOURS[self.classes.index(label) % len(OTHER_COLOURS)]

    @property
    def logit_counts(self) -> list[int]:
        return [2, 4, 1 + len(self.classes)]
