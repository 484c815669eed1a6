"""Tell stills from recordings, and find both in a folder."""

from pathlib import Path

from edge.video import stills

VIDEO_SUFFIXES = frozenset(
    {".avi", ".m2t", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts"}
    | {".mxf", ".vob", ".webm", ".wmv"}
)


def is_still(path: Path) -> bool:
    return path.suffix.lower() in stills.SUFFIXES


def is_media(path: Path) -> bool:
    return is_still(path) or path.suffix.lower() in VIDEO_SUFFIXES


def find_inputs(folder: Path) -> list[Path]:
    """Return the stills and recordings under a folder, in order, without hidden files."""
    return sorted(
        path
        for path in folder.rglob("*")
        if is_media(path)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )
