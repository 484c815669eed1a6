"""Which classes of slide are plainly positive or negative, and so may go unread."""

from collections.abc import Sequence
from typing import NamedTuple

from endoscore.calibration.data.datasets import classes_named, is_only_words_of
from endoscore.errors import InputError


class Polarity(NamedTuple):
    """The classes that need no person. Any other, such as "weak positive", is flagged."""

    positive: tuple[str, ...]
    negative: tuple[str, ...]

    @classmethod
    def of(
        cls, classes: tuple[str, ...], positive: Sequence[str] = (), negative: Sequence[str] = ()
    ) -> "Polarity":
        """Take the classes that were given or, with none, the plain word or published numeral."""

        def chosen(given: Sequence[str], option: str, plain: str) -> tuple[str, ...]:
            if given:
                return classes_named(given, classes, option)
            return tuple(name for name in classes if is_only_words_of(name, plain))

        found = cls(
            chosen(positive, "--positive", "(ema )?pos(itive)?|(class )?i"),
            chosen(negative, "--negative", "(ema )?neg(ative)?|(class )?ii"),
        )
        if both := set(found.positive) & set(found.negative):
            raise InputError(f"{min(both)!r} cannot be both positive and negative. Choose one.")
        return found
