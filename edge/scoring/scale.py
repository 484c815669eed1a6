"""An ordinal scale that a procedure is graded on."""

from pydantic import Field, model_validator

from endoscore.engines.manifest import Key, Name
from endoscore.schema import Record


class Grade(Record):
    """One step of a scale."""

    name: str
    colour: str = Field(pattern=r"^#[0-9A-Fa-f]{6}$")


class Descriptor(Record):
    """One of the judgements that add up to a grade, such as bleeding in the UCEIS."""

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
        return [len(descriptor.levels) for descriptor in self.descriptors] or [len(self.grades)]

    @model_validator(mode="after")
    def _adds_up(self) -> "Scale":
        if sum(self.heads) - len(self.heads) != len(self.grades) - 1:
            raise ValueError("the descriptors' highest levels must add up to the highest grade")
        return self
