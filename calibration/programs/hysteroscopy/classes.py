"""Which classes of lesion are neoplastic."""

from collections.abc import Sequence

from endoscore.calibration.data.datasets import classes_named, is_only_words_of

# Any other name, such as "EC", "AEH" or "sarcoma", may mean cancer.
PLAINLY_BENIGN = (
    r"(benign |endometrial |submucosal |submucous |uterine )*"
    r"(benign|normal|polyps?|(leio)?myomas?|fibroids?|non ?neoplastic|hyperplasia without atypia)"
    r"( lesions?)?"
)


def neoplastic_among(classes: tuple[str, ...], given: Sequence[str] = ()) -> tuple[str, ...]:
    """Return those that were given or, with none, all but the plainly benign."""
    if given:
        return classes_named(given, classes, "--neoplastic")
    return tuple(name for name in classes if not is_only_words_of(name, PLAINLY_BENIGN))
