"""Read the description of a grading scale, from TOML.

name = "UCEIS"
[descriptors]                  # or, for one judgement: grades = ["normal", "mild", ...]
vessels = ["normal", "patchy loss", "lost"]
"""

from pathlib import Path

from pydantic import ValidationError

from endoscore.calibration.data.tables import column_name
from endoscore.edge.programs.colitis.clinical import MAYO
from endoscore.edge.scoring.scale import Descriptor, Grade, Scale
from endoscore.edge.settings import read_toml
from endoscore.engines.manifest import Name
from endoscore.errors import InputError, explain
from endoscore.schema import Record


class Description(Record):
    """The content of a scale's TOML file."""

    name: Name
    grades: tuple[Name, ...] = ()
    colours: tuple[str, ...] = ()
    descriptors: dict[str, tuple[Name, ...]] = {}  # noqa: RUF012  (pydantic copies defaults)


def read_scale(path: Path) -> Scale:
    advice = "See the scales in docs/researcher.md."
    try:
        given = Description.model_validate(read_toml(path, advice))
        descriptors = [
            Descriptor(name=column_name(name), levels=levels)
            for name, levels in given.descriptors.items()
        ]
        highest = sum(len(descriptor.levels) - 1 for descriptor in descriptors)
        names = given.grades or [f"of {highest}"] * (highest + 1)
        bands = (round(3 * at / max(len(names) - 1, 1)) for at in range(len(names)))
        colours = given.colours or [MAYO.grades[band].colour for band in bands]
        if len(colours) != len(names):
            raise InputError(f"{path}: {len(colours)} colours for {len(names)} grades. {advice}")
        grades = (Grade(name=name, colour=at) for name, at in zip(names, colours, strict=True))
        return Scale(name=given.name, grades=tuple(grades), descriptors=tuple(descriptors))
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}. {advice}") from error
