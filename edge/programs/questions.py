"""What a clinician can answer about a photograph, a slide or a lesion, and enter about a case."""

from typing import NamedTuple

from edge.programs import hysteroscopy, indices, skin
from engines.manifest import ColitisManifest, Manifest, SkinManifest

REJECTED = "rejected"  # a box that is no lesion, or a slide that cannot be read


class Question(NamedTuple):
    key: str
    title: str
    choices: tuple[str, ...]


def questions_of(manifest: Manifest) -> list[Question]:
    if isinstance(manifest, ColitisManifest):
        return []
    if isinstance(manifest, SkinManifest):
        signs = (Question(one.key, skin.title_of(one), one.levels) for one in manifest.signs)
        return [Question("region", "Region", tuple(indices.REGIONS)), *signs]
    return [Question("label", "Class", (*manifest.classes, REJECTED))]


def can_enter(manifest: Manifest, key: str, value: float | None) -> bool:
    """An index names its own bad items, so any finite number may be entered for one."""
    if manifest.program == "hysteroscopy":
        allowed = range(hysteroscopy.MAX_AGE + 1) if key == "age" else (0, 1)
        return key in hysteroscopy.FACTORS and (value is None or value in allowed)
    index, _, item = key.partition(".")
    known = (
        manifest.program == "skin"
        and index in indices.INDICES
        and item in indices.INDICES[index].items
    )
    return known and (value is None or abs(value) < 1e6)
