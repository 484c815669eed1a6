"""A trial's whole archive: stopped and resumed, on many processes, and on a Ray cluster."""

import os
import secrets
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from PIL import Image

from endoscore.edge.media import phantom
from tests.footage import SEVERE, screens_of, write_video
from tests.support import compiled, endoscore, free_port, in_process, until


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    for name in ("=a", 'b\n"quoted"', "c", "e"):
        Image.fromarray(phantom.view_at(len(name))).save(folder / f"{name}.png")
    write_video(folder / "d.mp4", screens_of(SEVERE, 2.5, 10), 10)
    return folder


def tables(folder):
    return "--csv", folder / "all.csv", "--frames", folder / "frames.csv"


def contents(folder):
    return [path.read_bytes() for path in tables(folder)[1::2]]


@pytest.fixture(scope="module")
def expected(archive, tmp_path_factory):
    in_process("score", archive, *tables(folder := tmp_path_factory.mktemp("whole")))
    return contents(folder)


def test_a_run_that_was_cut_off_anywhere_resumes_to_the_same_tables(archive, expected, tmp_path):
    results, frames = expected
    for cut, left in (
        (results.index(b"quoted"), 4),
        (results.index(b"d.mp4") + 9, 2),
        (len(results), 1),
    ):
        (tmp_path / "all.csv").write_bytes(results[:cut])
        (tmp_path / "frames.csv").write_bytes(frames[:-7])
        assert (
            len(in_process("score", archive, *tables(tmp_path), "--resume", "--json").records)
            == left
        )
        assert contents(tmp_path) == expected
    (tmp_path / "all.csv").write_text("my,own,table\n")
    assert (
        "cannot go on"
        in in_process("score", archive, *tables(tmp_path), "--resume", ok=False).stderr
    )


def test_a_computer_with_many_cores_gives_the_same_tables(archive, expected, tmp_path):
    endoscore("score", archive, *tables(tmp_path), env=os.environ | {"ENDOSCORE_CORES": "8"})
    assert contents(tmp_path) == expected


def test_a_ray_cluster_gives_the_same_tables(archive, expected, tmp_path):
    port, log = free_port(), tmp_path / "ray.log"
    environment = os.environ | {"LD_PRELOAD": str(compiled("loopback.c", tmp_path / "loopback.so"))}
    environment |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # which, on Linux too, means loopback
    environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    command = [
        Path(sys.executable).with_name("ray"),
        "start",
        "--head",
        "--block",
        f"--port={port}",
    ]
    command += [
        "--num-cpus=2",
        "--disable-usage-stats",
        "--include-dashboard=false",
        "--object-store-memory=100000000",
    ]
    # Ray's sockets need a shorter path than pytest's.
    with TemporaryDirectory() as short, log.open("w") as output:
        head = subprocess.Popen(
            [*command, f"--temp-dir={short}"],
            env=environment | {"PYTHONUNBUFFERED": "1"},
            stdout=output,
        )
        try:
            until(lambda: "runtime started" in log.read_text() or head.poll(), 60)
            environment |= {"RAY_TMPDIR": short}
            endoscore(
                "score", archive, *tables(tmp_path), "--ray", f"127.0.0.1:{port}", env=environment
            )
        finally:
            head.terminate()
            head.wait()
    assert contents(tmp_path) == expected
