"""CSV that opens safely in a spreadsheet, and times as people read them."""

import csv
import io
from collections.abc import Iterable
from typing import Any


def spreadsheet_text(value: object) -> object:
    """Keep a spreadsheet from taking text, such as a file's name, for a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(text := io.StringIO()).writerows(map(spreadsheet_text, row) for row in rows)
    return text.getvalue()


def minutes_and_seconds(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes}:{second:02}"
