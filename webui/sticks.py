"""The USB sticks that are plugged into the box."""

from collections.abc import Mapping
from pathlib import Path

from flask import flash

from endoscore.edge.records.files import write_files
from endoscore.errors import ReviewError
from endoscore.webui.context import settings


def sticks() -> list[Path]:
    """A stick is mounted in the folder or, by a desktop, one further down."""
    folders = (*settings().web.usb.glob("*"), *settings().web.usb.glob("*/*"))
    return [folder for folder in folders if folder.is_mount()]


def the_stick() -> Path:
    found = sticks()
    if len(found) != 1:
        raise ReviewError("Plug in one USB stick, and no other.")
    return found[0]


def save_to_stick(files: Mapping[str, bytes]) -> None:
    write_files(the_stick(), files)
    flash(f"Saved {', '.join(files)} on the stick.", "good")
