"""Whether the date can be believed. A Jetson with no battery wakes up in the past."""

import ctypes
import re
from datetime import date, datetime

from endoscore.engines.runtime.jetson import is_jetson
from endoscore.errors import ReviewError

EARLIEST_YEAR = 2027  # this software is no older, so an earlier date is a clock that was reset
TIME_ERROR = 5  # the kernel's answer while no time server has set it
SLACK_S = 120


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def is_synchronised() -> bool:
    return 0 <= ctypes.CDLL(None).ntp_gettime(ctypes.create_string_buffer(128)) < TIME_ERROR


def is_trusted(latest: str | None) -> bool:
    """Tell whether the clock is right, given the latest time that it is known to have shown."""
    now = datetime.fromisoformat(timestamp())
    if now.year < EARLIEST_YEAR:
        return False
    if is_jetson():  # it resumes from its last shutdown, which looks plausible and is wrong
        return is_synchronised()
    return latest is None or (datetime.fromisoformat(latest) - now).total_seconds() < SLACK_S


def typed_date(text: str, field: str, earliest_year: int = 1881) -> str:
    """Only with the year first, because 01-02-1960 is two different days."""
    parts = re.fullmatch(r"(\d{4})(\d\d)(\d\d)|(\d{4})\D(\d\d?)\D(\d\d?)", text.strip())
    try:
        day = date(*(int(part) for part in (parts.groups() if parts else "000") if part))
    except ValueError:
        raise ReviewError(
            f"{field} must be a date with the year first, such as 1960-02-01."
        ) from None
    if day.year < earliest_year:
        raise ReviewError(f"{field} is before {earliest_year}. Check the year.")
    return day.isoformat()
