"""What the commands for models share."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from endoscore.console import (
    say,
)
from endoscore.errors import InputError

Report = Annotated[Path, typer.Option(metavar="OUT.html", help="The page to write.")]


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"this needs {module}. In the checkout, run: pip install '.[{extra}]'")


def check_report(report: Path) -> None:
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: the report is a web page. Name a .html file.")


def write_report(report: Path, page: str) -> None:
    report.parent.mkdir(parents=True, exist_ok=True)
    report.write_text(page, encoding="utf-8", errors="replace")
    say(f"Wrote {report}.")
