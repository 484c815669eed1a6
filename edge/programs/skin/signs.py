"""Skin: thirteen clinical signs, their codes, and how a head's logits become an answer."""

from typing import Any, NamedTuple

import numpy as np

from endoscore.edge.programs.codes import PROJECT_SYSTEM, SYSTEMS, Code
from endoscore.edge.programs.skin.manifest import Sign, SkinManifest
from endoscore.edge.scoring.analysis import softmax
from endoscore.schema import Array

INPUT_SIZE = 224


class Known(NamedTuple):
    """A sign's code, and the scales that it is graded on."""

    code: Code
    ranges: tuple[tuple[int, int], ...] = ()  # the scales in use; none for categories


def _snomed(code: str, display: str, *ranges: tuple[int, int]) -> Known:
    return Known(Code("snomed", code, display), ranges)


SIGNS = {
    "erythema": _snomed("247441003", "Erythema", (0, 3), (0, 4)),
    "induration": _snomed("34319007", "Induration", (0, 4)),
    "desquamation": _snomed("271767006", "Desquamation", (0, 4)),
    "edema": _snomed("95322002", "Edema", (0, 3)),
    "oozing": Known(Code("project", "oozing", "Oozing"), ((0, 3),)),
    "excoriation": _snomed("247444006", "Excoriation", (0, 3)),
    "lichenification": _snomed("279002006", "Lichenification", (0, 3)),
    "dryness": _snomed("16386004", "Dryness", (0, 3)),
    "pustulation": _snomed("271760008", "Pustulation", (0, 4)),
    "facial_palsy": _snomed("280816001", "Facial palsy", (1, 6)),
    "exudation": Known(Code("loinc", "39116-9", "Exudation")),
    "edges": Known(Code("loinc", "72304-9", "Edges")),
    "affected_tissues": Known(Code("loinc", "72371-8", "Affected tissues")),
}
# Two signs can be asked in two ways, and the categories tell which: by these words, with this code.
OTHER_CODES = {
    "exudation": (("serous", "fibrinous", "blood", "sanguin", "purulent"), "72290-0"),
    "affected_tissues": (("dermis", "subcutaneous", "muscle", "bone", "thickness"), "39114-4"),
}


def code_of(sign: Sign) -> Code:
    code = SIGNS[sign.key].code if sign.key in SIGNS else Code("project", sign.key, sign.key)
    words, other = OTHER_CODES.get(sign.key, ((), ""))
    return code._replace(code=other) if any(word in sign.scale for word in words) else code


def title_of(sign: Sign) -> str:
    return f"{code_of(sign).display} ({sign.scale})" if sign.graded else code_of(sign).display


def probabilities_of(logits: Array, sign: Sign) -> Array:
    """Return each level's probability. A graded sign's logit k says "above k, if k or more"."""
    if not sign.graded:
        return softmax(logits)
    above = np.cumprod((1 + np.tanh(logits / 2)) / 2, axis=-1)
    return -np.diff(above, prepend=1, append=0, axis=-1)


def by_sign(logits: Array, signs: tuple[Sign, ...]) -> list[Array]:
    parts = np.split(logits, np.cumsum([sign.logits for sign in signs[:-1]], dtype=int), axis=-1)
    return [probabilities_of(part, sign) for part, sign in zip(parts, signs, strict=True)]


def results_of(logits: Array, manifest: SkinManifest) -> dict[str, dict[str, Any]]:
    """Return the signs that passed their acceptance, each with its code, value and scale."""
    results: dict[str, dict[str, Any]] = {}
    for sign, probabilities in zip(manifest.signs, by_sign(logits, manifest.signs), strict=True):
        if sign.withheld:
            continue
        code = code_of(sign)
        level = sign.levels[int(probabilities.argmax())]
        results[sign.key] = {
            "system": SYSTEMS.get(code.system, PROJECT_SYSTEM),
            "code": code.code,
            "value": int(level) if sign.graded else level,
            "scale": sign.scale if sign.scale_is_stated else f"{sign.scale}, assumed",
            "confidence": round(float(probabilities.max()), 3),
        }
        if sign.graded:
            results[sign.key]["continuous"] = round(
                float(probabilities @ np.array(sign.levels, float)), 3
            )
    return results
