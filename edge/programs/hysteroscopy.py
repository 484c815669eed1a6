"""Hysteroscopy: lesions of the uterine cavity, and the clinical factors that bear on them."""

import re
from collections.abc import Mapping

import numpy as np

from engines.runner import Array

FACTORS = {
    "age": "Age",
    "menopause": "Menopause",
    "abnormal_bleeding": "Abnormal bleeding",
    "hormone_therapy": "Hormone therapy",
    "tamoxifen": "Tamoxifen",
}
MAX_AGE = 120
Factors = Mapping[str, float]  # the age in years, and 0 or 1 for the rest; any may be missing

CAUTION = (
    "Only histology can exclude neoplasia. The model misses lesions and calls some neoplastic ones "
    "benign, so no result here is a reason to omit a biopsy."
)
# No green: no class may read as "safe".
NEOPLASTIC_COLOUR, OTHER_COLOURS = "#FF7B29", ("#56B4E9", "#F0E442", "#FFFFFF")


def encode_factors(factors: Factors) -> Array:
    """Give each factor a value and a flag that it is known, so that zeros mean "missing"."""
    encoded = np.zeros((len(FACTORS), 2), np.float32)
    for place, name in enumerate(FACTORS):
        if (value := factors.get(name)) is not None:
            encoded[place] = (value - 50) / 20 if name == "age" else 2 * value - 1, 1
    return encoded.ravel()


def is_neoplastic(label: str) -> bool:
    """Class names come from the data, so this goes by their words."""
    affirmed = re.sub(r"\b(non|not|no|without)[ _-]?\w+", "", label.lower().replace("_", " "))
    return bool(re.search("neoplas|malignan|cancer|carcinom|atypi", affirmed))


def colour_of(label: str, classes: tuple[str, ...]) -> str:
    if is_neoplastic(label):
        return NEOPLASTIC_COLOUR
    return OTHER_COLOURS[classes.index(label) % len(OTHER_COLOURS)]
