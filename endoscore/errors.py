"""Every failure that a user can act on. The message names the cause and what to do."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class EndoscoreError(Exception):
    """Shown to the user as one line, with no traceback."""


class InputError(EndoscoreError):
    """A picture, recording or data set cannot be used."""


class SettingsError(EndoscoreError):
    """A settings file or site profile cannot be used."""


class BundleError(EndoscoreError):
    """A model bundle is missing, damaged or made for other software."""


class SignatureError(EndoscoreError):
    """A key cannot be used, or a signed file is not what it claims to be."""


class EngineError(EndoscoreError):
    """A model cannot be built or run, or gives wrong answers."""


class DeviceError(EndoscoreError):
    """A capture card, display or button cannot be used."""


class BoxError(EndoscoreError):
    """The box cannot start, or does not answer."""


class StoreError(EndoscoreError):
    """The stored procedures cannot be read or written."""


class ReviewError(EndoscoreError):
    """A case cannot be changed in that way."""


class UnreachableError(EndoscoreError):
    """Another system cannot take something now, and may later."""


class RefusedError(EndoscoreError):
    """Another system will not take something until a person acts."""


def explain(error: ValidationError) -> str:
    """Put what pydantic found wrong on one line."""
    causes = []
    for problem in error.errors()[:3]:
        key = ".".join(map(str, problem["loc"]))
        cause = "not a known key" if problem["type"] == "extra_forbidden" else problem["msg"]
        cause = cause.removeprefix("Value error, ")
        causes.append(f"{key}: {cause}" if key else cause)
    return "; ".join(causes)
