"""What an EmA bundle says about its model."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from endoscore.engines.manifest import Manifest, Name, Share


def _named_in_format_1(classes: Iterable[object], pattern: str) -> list[object]:
    def is_named(name: object) -> bool:
        words = " ".join(re.findall("[a-z]+", str(name).lower()))
        doubtful = re.search(r"equiv|borderline|indetermin|\bdef|^(class )?(iii|iv)$", words)
        return bool(re.search(pattern, words)) and not doubtful

    return list(filter(is_named, classes))


class EmaManifest(Manifest):
    """A slide classifier's classes, and when its answer may go unread."""

    FORMAT = 2

    program: Literal["ema"] = "ema"
    method: Literal["svm", "adaboost", "network"]
    classes: tuple[Name, ...] = Field(min_length=2, max_length=20)
    # Only these are plain enough to go unread. Any other class is flagged for a person.
    positive: tuple[Name, ...]
    negative: tuple[Name, ...]
    unsharp: tuple[PositiveFloat, float]  # the edge enhancement's sigma in pixels, and its amount
    field_size: tuple[PositiveInt, PositiveInt]  # of most of the training pictures
    temperature: PositiveFloat
    min_confidence: Share

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        """That format went by the words of a class's name, or by the published numerals."""
        if fields.get("format") != 1 or not isinstance(fields.get("classes"), list | tuple):
            return fields
        return {
            "positive": _named_in_format_1(fields["classes"], r"\bpos|^(class )?i$"),
            "negative": _named_in_format_1(fields["classes"], r"\bneg|^(class )?ii$"),
            **fields,
        }

    @property
    def logit_counts(self) -> list[int]:
        return [len(self.classes)]
