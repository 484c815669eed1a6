"""Read many files, in order: on this computer's cores, or on a Ray cluster."""

import logging
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import groupby, islice
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from endoscore.console import OnProgress, silence_libraries
from endoscore.edge.media.inputs import is_still
from endoscore.edge.programs.reader import FileResult, Reader, Wanted
from endoscore.edge.programs.registry import program_of
from endoscore.edge.scoring.site import SiteProfile
from endoscore.engines.bundle import Bundle
from endoscore.errors import BoxError, BundleError, InputError
from endoscore.parallel import CORES_VARIABLE, ahead, cores, in_order

CORES_EACH = 4  # more threads than this in one process mostly wait for the interpreter
STILLS_EACH = 64

Outcome = tuple[Path, FileResult | InputError]


class Job(NamedTuple):
    """All that another process needs to read as this one would."""

    folder: Path
    model: Path | None
    engine: str
    site: SiteProfile | None
    wanted: Wanted


def read_here(
    reader: Reader, paths: Iterable[Path], wanted: Wanted, on_progress: OnProgress | None = None
) -> Iterator[Outcome]:
    """Stills share the cores; a recording takes them all."""

    def attempt(path: Path) -> FileResult | InputError:
        try:
            return reader.read(path, wanted, on_progress)
        except InputError as error:
            return error

    for stills, group in groupby(paths, is_still):
        run = list(group)
        yield from in_order(attempt, run) if stills else zip(run, map(attempt, run), strict=True)


def _tasks(paths: list[Path]) -> Iterator[list[Path]]:
    for stills, group in groupby(paths, is_still):
        while task := list(islice(group, STILLS_EACH if stills else 1)):
            yield task


@cache
def _reader_of(job: Job) -> Reader:
    silence_libraries()
    os.chdir(job.folder)
    if (bundle := Bundle.open(job.model)).id != job.engine:
        raise BundleError(
            f"{bundle.path}: another engine on this machine. Install one version on all."
        )
    return program_of(bundle).reader(bundle, job.site)


def _work(job: Job, threads: int, task: list[Path]) -> list[Outcome]:
    os.environ[CORES_VARIABLE] = str(threads)
    return list(read_here(_reader_of(job), task, job.wanted))


def _read_in_processes(job: Job, paths: list[Path]) -> Iterator[Outcome]:
    workers = -(-cores() // CORES_EACH)
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        work = partial(_work, job, CORES_EACH)
        for _, future in ahead(lambda task: pool.submit(work, task), _tasks(paths), 4 * workers):
            yield from future.result()


@contextmanager
def _ray_cluster(address: str) -> Iterator[int]:
    """Connect, and yield how many cores the cluster has."""
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray. In the checkout, run: pip install '.[ray]'") from None
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False)
        yield int(ray.cluster_resources().get("CPU", 1))
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        cause = str(getattr(error, "cause", error)).strip().splitlines()[-1]
        raise BoxError(
            f"the Ray cluster at {address} failed ({cause}). Go on with --resume."
        ) from error
    finally:
        ray.shutdown()


def _read_on_ray(job: Job, paths: list[Path], address: str) -> Iterator[Outcome]:
    with _ray_cluster(address) as cluster_cores:
        import ray

        # One core a task suits machines of any size. Ray runs a task again if its machine dies.
        submit = partial(ray.remote(num_cpus=1)(_work).remote, job, 1)
        for _, promise in ahead(submit, _tasks(paths), 4 * cluster_cores):
            yield from ray.get(promise)


def read(
    job: Job, reader: Reader, paths: list[Path], ray: str | None, on_progress: OnProgress
) -> Iterator[Outcome]:
    if ray:
        return _read_on_ray(job, paths, ray)
    has_two_tasks = len(list(islice(_tasks(paths), 2))) == 2
    if has_two_tasks and cores() >= 2 * CORES_EACH:
        return _read_in_processes(job, paths)
    return read_here(reader, paths, job.wanted, on_progress)
