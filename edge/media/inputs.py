"""Tell stills from recordings, and find both in a folder."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from endoscore.schema import Array

if TYPE_CHECKING:
    from endoscore.edge.media.dicom import Cine
    from endoscore.edge.media.recordings import Recording

Input = Path | Array  # a file, or one RGB picture in memory

STILL_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".heic", ".heif"})
VIDEO_SUFFIXES = frozenset(
    {".avi", ".m2t", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts"}
    | {".mxf", ".vob", ".webm", ".wmv"}
)
DICOM_SUFFIXES = frozenset({".dcm", ".dicom"})


def is_dicom(path: Path) -> bool:
    """Archives name their files by a number or a UID, so those are known by their content."""
    suffix = path.suffix.lower()
    if (not suffix or suffix[1:].isdigit()) and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    return suffix in DICOM_SUFFIXES


def name_of(source: Input) -> str:
    return str(source) if isinstance(source, Path) else "array"


def is_still(path: Input) -> bool:
    if not isinstance(path, Path):
        return True
    if is_dicom(path):
        from endoscore.edge.media.dicom import is_moving

        return not is_moving(path)
    return path.suffix.lower() in STILL_SUFFIXES


def is_media(path: Path) -> bool:
    return path.suffix.lower() in STILL_SUFFIXES | VIDEO_SUFFIXES or is_dicom(path)


def _is_input(path: Path) -> bool:
    if not is_dicom(path):
        return is_media(path) and not path.is_dir()
    from endoscore.edge.media.dicom import is_document

    return not is_document(path)


def find_inputs(folder: Path) -> list[Path]:
    """Return the stills and recordings under a folder, in order, without hidden files."""
    depth = len(folder.parts)
    return sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.parts[depth:]) and _is_input(path)
    )


def open_recording(path: Path) -> Recording | Cine:
    # Imported here, because FFmpeg and pydicom are slow to load and a still needs neither.
    if is_dicom(path):
        from endoscore.edge.media.dicom import open_video

        return open_video(path)
    from endoscore.edge.media.recordings import Recording

    return Recording(path)
