"""The engines on a box. One small file says which is active, and it changes all at once."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from endoscore.disk import locked, sync_folder, write_whole
from endoscore.engines.bundle import Bundle
from endoscore.engines.manifest import Key
from endoscore.engines.shipped import STARTER, STARTER_PROGRAM
from endoscore.errors import BundleError, EngineError
from endoscore.schema import Record

MAX_STARTS = 3  # that end in a crash, before an engine counts as broken


class Installed(Record):
    """An engine in a slot."""

    program: Key
    id: str = Field(pattern="^[0-9a-f]{12}$|^starter$")
    version: int


THE_STARTER = Installed(program=STARTER_PROGRAM, id="starter", version=0)


class State(Record):
    """The content of `slots.json`."""

    format: Literal[1] = 1
    engines: tuple[Installed, ...] = ()  # the newest first, and two at most for a program
    notice: str = ""  # why an engine was rolled back, until the engineer next acts


def no_engine(program: str) -> BundleError:
    return BundleError(
        f"there is no {program} engine, and none ships. Train one with `endoscore train DATASET "
        f"--program {program} --out BUNDLE`, then name it with --model, or pack and install it."
    )


class Slots:
    """A box's installed engines: for each program, the active one and the one before."""

    def __init__(self, data: Path) -> None:
        self.folder = data / "engines"
        self._file = self.folder / "slots.json"

    def state(self) -> State:
        try:
            return State.model_validate_json(self._file.read_bytes())
        except FileNotFoundError:
            return State()
        except ValidationError:
            return State(notice=f"{self._file} is damaged, so the starter runs. Install again.")

    def of(self, program: str | None = None) -> list[Installed]:
        """Return the active engine and then those to fall back on."""
        engines = *self.state().engines, THE_STARTER
        return [engine for engine in engines if program in (None, engine.program)]

    def path(self, engine: Installed) -> Path:
        return STARTER if engine == THE_STARTER else self.folder / engine.id

    def open(self, engine: Installed) -> Bundle:
        bundle = Bundle.open(self.path(engine))
        if engine != THE_STARTER and bundle.id != engine.id:
            raise BundleError(f"{bundle.path}: changed since it was installed. Install it again.")
        return bundle

    def candidates(self, program: str) -> list[Installed]:
        if not (engines := self.of(program)):
            raise no_engine(program)
        return engines

    def active(self, program: str) -> Bundle:
        return self.open(self.candidates(program)[0])

    def _change(
        self, change: Callable[[list[Installed]], list[Installed]], notice: str = ""
    ) -> None:
        with locked(self.folder / "slots.lock"):
            state = State(engines=tuple(change(list(self.state().engines))), notice=notice)
            write_whole(self._file, state.model_dump_json(indent=2).encode())

    def put(self, identity: str, files: Mapping[str, bytes]) -> Path:
        """Write a bundle's folder. One that is there already can only be mended by this."""
        folder = self.folder / identity
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            write_whole(folder / name, content)
        for parent in (self.folder, self.folder.parent):
            sync_folder(parent)
        return folder

    def switch(self, engine: Installed) -> None:
        def on_top(engines: list[Installed]) -> list[Installed]:
            earlier = [
                other
                for other in engines
                if other.program == engine.program and other.id != engine.id
            ]
            return [
                engine,
                *earlier[:1],
                *(other for other in engines if other.program != engine.program),
            ]

        (self.folder / f"{engine.id}.starts").unlink(missing_ok=True)
        self._change(on_top)

    def drop(self, dropped: list[Installed], notice: str = "") -> None:
        self._change(
            lambda engines: [engine for engine in engines if engine not in dropped], notice
        )

    def tidy(self, in_use: Iterable[str] = ()) -> None:
        """Remove what no slot or open case names: old engines, and what a killed install left."""
        kept = {engine.id for engine in self.state().engines}.union(in_use)
        for path in self.folder.iterdir():
            if path.is_dir() and path.name not in kept:
                shutil.rmtree(path)

    @contextmanager
    def starting(self, engine: Installed) -> Iterator[None]:
        """Count the starts that never return, since an engine can take its process with it."""
        tally = self.folder / f"{engine.id}.starts"
        if engine != THE_STARTER:
            if tally.exists() and tally.stat().st_size >= MAX_STARTS:
                raise EngineError(f"it crashed {MAX_STARTS} times as it started.")
            with suppress(OSError), tally.open("a") as file:  # a full disk stops no engine
                file.write("|")
        try:
            yield
        finally:
            tally.unlink(missing_ok=True)
