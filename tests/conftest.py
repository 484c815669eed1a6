import csv
import importlib
import os
import sys
from contextlib import closing

import pytest
from hypothesis import settings

from endoscore.edge.programs.registry import open_bundle
from tests.support import SHARED, STANDINS, compiled

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers have the cores already
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the pictures in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def stills(shared):
    """The shared colitis stills, by their grade."""
    folder, by_grade = shared / "data/colitis", {}
    with (folder / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            by_grade.setdefault(row["grade"], []).append(folder / row["file"])
    return by_grade


@pytest.fixture(scope="session")
def bundle():
    return open_bundle()


@pytest.fixture(scope="session")
def scorer(bundle):
    from endoscore.edge.programs.colitis.scorer import Scorer

    return Scorer.on_cpu(bundle)


@pytest.fixture
def store(tmp_path):
    from endoscore.edge.store.procedures import Store

    (tmp_path / "data").mkdir()
    with closing(Store(tmp_path / "data")) as store:
        yield store


@pytest.fixture(scope="module")
def browser():
    from tests.browsing import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def key(tmp_path_factory):
    """A signing key's path. Its public half lies beside it."""
    from endoscore.engines.signing import make_key_files

    make_key_files(path := tmp_path_factory.mktemp("key") / "key")
    return path


@pytest.fixture(scope="session")
def fake_libcuda(tmp_path_factory):
    return compiled("libcuda.c", tmp_path_factory.mktemp("driver") / "libcuda.so.1")


@pytest.fixture
def standins(monkeypatch, fake_libcuda):
    """Put the stand-ins in place of the Jetson's libraries, here and in child processes."""
    import ctypes

    from endoscore.engines.runtime import cuda, tensorrt_runner

    def forget():
        tensorrt_runner.logger.cache_clear()
        roots = {path.stem for path in STANDINS.iterdir()}
        return {
            name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] in roots
        }

    real = forget()
    monkeypatch.syspath_prepend(STANDINS)
    monkeypatch.setenv("PYTHONPATH", str(STANDINS))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(fake_libcuda.parent))
    monkeypatch.setattr(cuda, "driver_library", lambda: ctypes.CDLL(str(fake_libcuda)))
    yield importlib.import_module
    forget()
    sys.modules.update(real)


def pytest_collection_modifyitems(config, items):
    """Tests for a GPU or a virtual box are left out, not skipped, unless `-m` asks for them."""
    for marker in ("gpu", "box"):
        if marker not in config.getoption("markexpr"):
            marked = [item for item in items if item.get_closest_marker(marker)]
            config.hook.pytest_deselected(items=marked)
            items[:] = [item for item in items if item not in marked]
