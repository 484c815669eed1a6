"""Take in still pictures: from the touchscreen, or from another program."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, TimeoutError
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import IO

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import GatewayTimeout, ServiceUnavailable

from endoscore.edge.programs.reader import FileResult, Reader, Wanted
from endoscore.edge.programs.registry import (
    program_class,
    program_names,
    program_of,
    still_program_of,
)
from endoscore.edge.review.importing import Importer
from endoscore.engines.bundle import Bundle
from endoscore.engines.slots import Installed, Slots
from endoscore.errors import InputError, ReviewError
from endoscore.webui.context import actor, services, store
from endoscore.webui.guard import MAX_UPLOAD_BYTES

pages = Blueprint("pictures", __name__)

READ_WITHIN_S = 10
MAX_WAITING = 3  # fewer than the server has threads, so that review goes on

_worker = ThreadPoolExecutor(1, "pictures")
_places = threading.BoundedSemaphore(MAX_WAITING)


@lru_cache(2)
def _opened(data: Path, engine: Installed) -> tuple[Bundle, Reader]:
    bundle = Slots(data).open(engine)
    return bundle, program_of(bundle).reader(bundle)


def _engine(program: str, identity: str | None = None) -> tuple[Bundle, Reader]:
    """A case goes on with the engine that it began with, which is kept for it."""
    if program not in program_names() or program_class(program).MANIFEST.LIVE:
        abort(404)
    active = Slots(services().data).candidates(program)[0]
    return _opened(services().data, active.model_copy(update={"id": identity or active.id}))


@contextmanager
def _as_file(content: IO[bytes]) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        with (path := Path(folder, "picture")).open("wb") as file:
            copyfileobj(content, file)
        yield path


def _read(reader: Reader, content: IO[bytes], wanted: Wanted) -> FileResult:
    """One at a time, and the caller waits only so long."""
    with _as_file(content) as path:
        if not _places.acquire(blocking=False):
            abort(503)
        work: Future[FileResult] = _worker.submit(reader.read, path, wanted)
        work.add_done_callback(lambda _: _places.release())
        try:
            return work.result(READ_WITHIN_S)
        except TimeoutError:
            work.cancel()
            abort(504)
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{path}: ").capitalize()) from error


@pages.post("/api/<program>")
def score(program: str) -> ResponseReturnValue:
    """Take a picture as the body, or as a form's file. Nothing is stored."""
    bundle, reader = _engine(program)
    files = request.files.values() if request.mimetype == "multipart/form-data" else ()
    content = next((file.stream for file in files), request.stream)
    return {"engine": bundle.id, **_read(reader, content, Wanted()).record}


def _add(importer: Importer, reader: Reader, file: FileStorage) -> str:
    """Return why the picture is not in the case, if it is not."""
    name = (file.filename or "")[:200]
    try:
        result = _read(reader, file.stream, Wanted(review=True))
        if not (picture := result.for_review):
            raise InputError(f"Not added: {result.record['reason']}")
    except (InputError, ServiceUnavailable, GatewayTimeout) as error:
        cause = str(error) if isinstance(error, InputError) else "The box was busy. Add it again."
        return "" if importer.note_unreadable(name, cause) else cause
    named = {"name": name} if "name" in picture.content else {}
    importer.add(picture._replace(content=picture.content | named))
    return ""


@pages.route("/add/<program>", methods=["GET", "POST"])
def add(program: str) -> ResponseReturnValue:
    """The page sends one picture at a time, so that no batch is too large."""
    procedure = request.args.get("case", type=int)
    bundle, reader = _engine(program, store().get(procedure).engine if procedure else None)
    if request.method == "GET":
        room = still_program_of(bundle).max_items - len(store().items(procedure or 0))
        limits = {"room": room, "max_bytes": MAX_UPLOAD_BYTES["pictures.add"]}
        return render_template(
            "add.html", program=program_of(bundle), procedure=procedure, **limits
        )
    if not (files := [file for file in request.files.getlist("pictures") if file.filename]):
        raise ReviewError("Choose a picture first.")
    importer = Importer(store(), bundle, actor(), len(files), procedure)
    problems = list(filter(None, [_add(importer, reader, file) for file in files]))
    return {"case": importer.procedure, "problems": problems}
