"""The clinical factors that bear on a lesion, and the caution that goes with every result."""

from collections.abc import Mapping

import numpy as np

from endoscore.schema import Array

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


def encode_factors(factors: Factors) -> Array:
    """Give each factor a value and a flag that it is known, so that zeros mean "missing"."""
    encoded = np.zeros((len(FACTORS), 2), np.float32)
    for place, name in enumerate(FACTORS):
        if (value := factors.get(name)) is not None:
            encoded[place] = (value - 50) / 20 if name == "age" else 2 * value - 1, 1
    return encoded.ravel()
