"""Score and evaluate from Python. The command line calls this too."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import groupby, starmap
from pathlib import Path
from typing import TYPE_CHECKING, cast

from endoscore.console import OnProgress
from endoscore.edge.files import batch
from endoscore.edge.media.inputs import Input, find_inputs
from endoscore.edge.media.stills import checked_picture
from endoscore.edge.programs.reader import FileResult, Reader, Wanted
from endoscore.edge.programs.registry import program_of
from endoscore.edge.scoring.site import SiteProfile
from endoscore.engines.bundle import MANIFEST, Bundle
from endoscore.errors import InputError
from endoscore.parallel import in_order
from endoscore.result import Result
from endoscore.schema import Array

if TYPE_CHECKING:
    from endoscore.calibration.evaluation.results import Evaluation

PathLike = str | os.PathLike[str]
EVERYTHING = Wanted(frames=True, evidence=True)


def _source(given: PathLike | Array) -> Input:
    if isinstance(given, str | os.PathLike):
        return given if isinstance(given, Path) else Path(given).expanduser()
    return checked_picture(given)


def inputs_in(path: Path) -> list[Path]:
    """Return a file itself, or the stills and recordings under a folder."""
    found = find_inputs(path) if path.is_dir() else [path]
    if not found:
        raise InputError(f"{path}: holds no pictures or videos. Check the path.")
    return found


class Model:
    """A bundle, ready to score: by default the starter. `site` is a profile from `calibrate`."""

    def __init__(self, bundle: PathLike | None = None, site: PathLike | None = None) -> None:
        self._path = Path(bundle).expanduser() if bundle else None
        self.bundle = Bundle.open(self._path)
        self.program = program_of(self.bundle)
        self.site = SiteProfile.read(Path(site).expanduser()) if site else None
        if self.site and self.site.fit and not self.site.fits(self.bundle):
            warnings.warn(
                f"{site}: its thresholds belong to another engine and are not used. "
                "Calibrate again.",
                stacklevel=2,
            )

    def __repr__(self) -> str:
        return f"<Model: {self.program.name} engine {self.bundle.id}>"

    @cached_property
    def reader(self) -> Reader:
        return self.program.reader(self.bundle, self.site)

    def _result(self, source: Input, outcome: FileResult | InputError) -> Result:
        if isinstance(outcome, FileResult):
            outcome.record["engine"] = self.bundle.id
        return Result(source, outcome, self.reader.frame_columns, self.program.scale)

    def score(self, source: PathLike | Array) -> Result:
        """Score one still, recording or RGB array. Raise `InputError` if it cannot be read."""
        checked = _source(source)
        if isinstance(checked, Path) and checked.is_dir():
            raise InputError(f"{checked}: a folder. Give it to `score_many`.")
        return self._result(checked, self.reader.read(checked, EVERYTHING))

    def score_many(
        self,
        sources: PathLike | Iterable[PathLike | Array],
        *,
        wanted: Wanted = EVERYTHING,
        ray: str | None = None,
        on_progress: OnProgress = lambda _: None,
    ) -> Iterator[Result]:
        """Score files, folders and arrays, in order, lazily and on every core.

        A file that cannot be read gives a result with its `error`, and the rest go on.
        """
        job = batch.Job(Path.cwd(), self._path, self.bundle.id, self.site, wanted)
        given = [sources] if isinstance(sources, str | os.PathLike) else sources
        for are_files, run in groupby(map(_source, given), lambda source: isinstance(source, Path)):
            outcomes: Iterable[tuple[Input, FileResult | InputError]]
            if are_files:
                paths = [path for named in run for path in inputs_in(cast(Path, named))]
                outcomes = batch.read(job, self.reader, paths, ray, on_progress)
            else:
                outcomes = in_order(partial(self.reader.read, wanted=wanted), run)
            yield from starmap(self._result, outcomes)

    def evaluate(self, dataset: PathLike, on_progress: OnProgress = lambda _: None) -> Evaluation:
        """Measure the agreement with the labels of a data set, laid out as for `train`."""
        from endoscore.calibration.programs.interface import learner_of

        learner = learner_of(self.program.name)
        return learner.evaluate(self.bundle, Path(dataset).expanduser(), self.site, on_progress)


@lru_cache(2)
def _cached(bundle: Path | None, site: Path | None, *_: object) -> Model:
    return Model(bundle, site)


def _model(bundle: PathLike | None, site: PathLike | None) -> Model:
    """Keep a model open from call to call, until one of its files is replaced."""
    folder, profile = (
        Path(path).expanduser().absolute() if path else None for path in (bundle, site)
    )
    files = filter(None, (folder and folder / MANIFEST, profile))
    return _cached(folder, profile, *(file.exists() and file.stat().st_mtime_ns for file in files))


def score(
    source: PathLike | Array, *, model: PathLike | None = None, site: PathLike | None = None
) -> Result:
    """Score one still, recording or RGB array. See `Model.score`."""
    return _model(model, site).score(source)


def score_many(
    sources: PathLike | Iterable[PathLike | Array],
    *,
    model: PathLike | None = None,
    site: PathLike | None = None,
    evidence: bool = True,
) -> Iterator[Result]:
    """Score files, folders and arrays. Without `evidence` it is quicker. See `Model.score_many`."""
    return _model(model, site).score_many(sources, wanted=Wanted(frames=True, evidence=evidence))


def evaluate(
    dataset: PathLike, *, model: PathLike | None = None, site: PathLike | None = None
) -> Evaluation:
    """Measure a model's agreement with graders. See `Model.evaluate`."""
    return _model(model, site).evaluate(dataset)
