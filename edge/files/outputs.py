"""Write results as they come, so that a run that is stopped can go on."""

import csv
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import TextIO

from endoscore.edge.media.inputs import is_media
from endoscore.edge.programs.reader import FileResult, Reader
from endoscore.errors import InputError
from endoscore.formatting import as_csv, spreadsheet_text

ENCODING = {"encoding": "utf-8", "errors": "replace", "newline": ""}


def check_tables(*tables: Path | None) -> None:
    named = [table.resolve() for table in tables if table]
    for table in named:
        if is_media(table) or named.count(table) > 1:
            raise InputError(f"{table}: a table would overwrite it. Name a new .csv file.")


def name_in_table(path: Path) -> str:
    return str(spreadsheet_text(str(path))).encode(errors="replace").decode()


def _whole_rows(path: Path, header: str) -> Iterator[tuple[str, int]]:
    """Yield each row's input, and how many bytes come before the row."""
    with path.open("rb") as file:
        if file.readline().decode(errors="replace") != header:
            raise InputError(f"{path}: not a table of this program and scale, so it cannot go on.")
        start = file.tell()
        lines = (line.decode(errors="replace") for line in iter(file.readline, b""))
        try:
            for row in csv.reader(lines):
                yield "".join(row[:1]), start
                start = file.tell()
        except csv.Error as error:
            raise InputError(f"{path}: damaged ({error}), so it cannot go on.") from error


def new_folder(parent: Path, name: str, suffix: str) -> Path:
    """Make a folder for one input, so that none overwrites another's."""
    names = (name + (f" ({copy})" if copy > 1 else "") for copy in count(1))
    folder = next(path for name in names if not (path := parent / f"{name} {suffix}").exists())
    folder.mkdir(parents=True)
    return folder


class Outputs:
    """An input's rows reach the table of results last, and that marks it as done."""

    def __init__(self, reader: Reader, stack: ExitStack, evidence: Path | None) -> None:
        self._reader = reader
        self._stack = stack
        self._evidence = evidence
        self._results: TextIO | None = None
        self._frames: TextIO | None = None
        self.done: set[str] = set()

    def _open(self, path: Path, header: str, kept: int) -> TextIO:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = self._stack.enter_context(path.open("a" if kept else "w", **ENCODING))  # type: ignore[call-overload]
        if kept:
            file.truncate(kept)
        else:
            file.write(header)
        file.flush()
        return file

    def open_tables(self, results: Path | None, frames: Path | None, resume: bool) -> None:
        columns = self._reader.columns, self._reader.frame_columns
        header, frame_header = (as_csv([("input", *names)]) for names in columns)
        kept = frames_kept = 0
        if resume and results and results.exists() and results.stat().st_size:
            starts = dict(reversed(list(_whole_rows(results, header))))
            if starts:  # the last input may have been cut off, so it is done again
                kept = starts.pop(max(starts, key=starts.__getitem__))
            self.done = set(starts)
        if frames and self.done:
            if not frames.exists():
                raise InputError(f"{frames}: the earlier run did not write it. Leave out --frames.")
            spare = (
                start for name, start in _whole_rows(frames, frame_header) if name not in self.done
            )
            frames_kept = next(spare, frames.stat().st_size)
        self._results = self._open(results, header, kept) if results else None
        self._frames = self._open(frames, frame_header, frames_kept) if frames else None

    def add(self, path: Path, result: FileResult) -> None:
        if self._evidence and result.evidence:
            folder = new_folder(self._evidence, path.name, "evidence")
            for name, content in result.evidence.items():
                (folder / name).write_bytes(content)
        rows = as_csv((str(path), *row) for row in result.rows) if self._results else ""
        for file, text in ((self._frames, result.frames), (self._results, rows)):
            if file:
                file.write(text)
                file.flush()
