"""Whatever is in a file, our parsers give a result or a plain refusal. Limits hold under a cap."""

import io
import json
import os
import resource
import struct
import subprocess
import zlib
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from endoscore.calibration.data.datasets import read_dataset
from endoscore.calibration.programs.colitis.scales import read_scale
from endoscore.calibration.programs.ema.slides import read_slides
from endoscore.calibration.programs.hysteroscopy.boxes import read_boxes
from endoscore.calibration.programs.skin.labels import read_ratings
from endoscore.edge.clock import typed_date
from endoscore.edge.programs.colitis.clinical import MAYO
from endoscore.edge.programs.registry import open_bundle
from endoscore.edge.programs.skin import indices
from endoscore.edge.scoring.site import SiteProfile
from endoscore.edge.settings import read_settings
from endoscore.engines import archive, package, signing
from endoscore.engines.bundle import MANIFEST
from endoscore.engines.shipped import STARTER
from endoscore.errors import EndoscoreError
from tests.support import ENDOSCORE, in_process

SITE = '{"screen": [99, 99], "picture": [0, 0, 64, 64], "matrix": "bt709", "full_range": false}'
COCO = {
    "images": [{"id": 1, "file_name": "a.jpg", "age": 50}],
    "categories": [{"id": 1, "name": "polyp"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]}],
}
LABELME = {
    "imagePath": "a.jpg",
    "shapes": [{"label": "a", "shape_type": "circle", "points": [[5, 5], [7, 7]]}],
}
# By a file's name: a good one, and what reads it.
PARSERS = {
    "grades.csv": (
        "file,grade,patient,start,end,usable\na.jpg,1-2,7,1,2,yes\n",
        lambda path: read_dataset(path, MAYO),
    ),
    "ratings.csv": (
        "file,rater,erythema (0-4),facial palsy,edges\na.jpg,A,1,IV,a\na.jpg,B,2,2,b\n",
        lambda path: read_ratings([path]),
    ),
    "boxes.csv": (
        "file,label,xmin,ymin,xmax,ymax,age,tamoxifen\na.jpg,a,1,2,3,4,50,no\n",
        read_boxes,
    ),
    "slides.csv": ("file,label,patient\na.jpg,positive,1\n", read_slides),
    "coco.json": (json.dumps(COCO), read_boxes),
    "labelme.json": (json.dumps(LABELME), read_boxes),
    "scale.toml": ('name = "S"\n[descriptors]\na = ["x", "y"]\n', read_scale),
    "settings.toml": (
        '[hub]\nurl = "https://hub"\n[archive]\nport = 104\ntitle = "A"\n',
        lambda path: read_settings(path.parent),
    ),
    "site.json": (SITE, SiteProfile.read),
    "manifest.json": ((STARTER / MANIFEST).read_text(), lambda path: open_bundle(path.parent)),
}
PIECES = [
    b"",
    b"\0",
    b"\xff",
    b'"',
    b"\n",
    b",",
    b";",
    b"-",
    b"[",
    b"]",
    b"{}",
    b"[]",
    b"null",
    b"1e999",
    b"NaN",
    b"9" * 400,
    b"../",
    b"\\ud800",
]
SPLICES = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(PIECES) | st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)
FUZZ = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150)), suppress_health_check=list(HealthCheck)
)


def spliced(content, splices):
    for share, length, piece in splices:
        at = int(share * len(content))
        content = content[:at] + piece + content[at + length :]
    return content


@pytest.mark.parametrize("name", PARSERS)
@given(SPLICES)
@FUZZ
def test_a_damaged_file_is_read_or_refused_in_words(name, tmp_path, splices):
    good, read = PARSERS[name]
    (tmp_path / "a.jpg").touch()
    (tmp_path / name).write_bytes(spliced(good.encode(), splices))
    try:
        assert read(tmp_path / name) is not None
    except EndoscoreError as error:
        assert len(str(error)) > 20


@given(SPLICES)
@FUZZ
def test_no_change_to_an_envelope_gets_through_and_none_to_its_content_crashes(key, splices):
    payload = archive.pack({"a.json": b"{}", "b": b"12345"})
    signed = signing.sign(package.KIND, payload, signing.read_private(key))
    if (changed := spliced(signed, splices)) != signed:
        with pytest.raises(EndoscoreError):
            signing.verify(package.KIND, io.BytesIO(changed), None)
    with suppress(EndoscoreError):
        assert all(map(archive.PLAIN_NAME.fullmatch, archive.unpack(spliced(payload, splices))))


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["head", "area", "top", "value", "scale", "signs"]), inner
        )
    ),
)


@given(
    st.dictionaries(st.sampled_from(["head", "top", "area", "age", "erythema"]), ANY_JSON),
    st.text("0123456789-/ ²", max_size=10),
)
@FUZZ
def test_nonsense_gives_no_index_and_no_date(given, text):
    assert all(
        indices.compute(name, dict(indices.flattened(given)))["total"] is None
        for name in indices.INDICES
    )
    with suppress(EndoscoreError):
        assert len(typed_date(text, "Date")) == 10


def sparse(path, start=b""):
    path.write_bytes(start)
    os.truncate(path, 20 * 10**9)
    return path


def written(path, content):
    path.write_bytes(content)
    return path


def giant_png(path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    return written(path, b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\1IDAT\0")


def giant_package(folder, key):
    in_process("engine", "trust", f"{key}.pub", "--data", folder)
    header = signing.HEADER.pack(
        package.KIND.mark, signing.read_public(key.with_suffix(".pub")), 19 * 10**9
    )
    return "engine", "install", sparse(folder / "package", header), "--data", folder


OVER_A_LIMIT = {
    "still": lambda folder, _: ("score", giant_png(folder / "a.png")),
    "table": lambda folder, _: ("evaluate", sparse(folder / "a.csv")),
    "index": lambda folder, _: ("index", "salt", sparse(folder / "a.json")),
    "nested index": lambda folder, _: ("index", "salt", written(folder / "a.json", b"[" * 90_000)),
    "settings": lambda folder, _: ("doctor", "--data", sparse(folder / "settings.toml").parent),
    "nested settings": lambda folder, _: (
        "doctor",
        "--data",
        written(folder / "settings.toml", b"a=" + b"[" * 90_000).parent,
    ),
    "profile": lambda folder, _: ("score", folder, "--site", sparse(folder / "site.json")),
    "manifest": lambda folder, _: ("score", folder, "--model", sparse(folder / MANIFEST).parent),
    "key": lambda folder, _: ("engine", "trust", sparse(folder / "key.pub"), "--data", folder),
    "package": giant_package,
    "contribution": lambda folder, _: ("hub", "import", sparse(folder / "stick"), "--data", folder),
    "set-up": lambda folder, _: ("clone", "--from", sparse(folder / "setup"), "--data", folder),
}


@pytest.mark.parametrize("what", OVER_A_LIMIT)
def test_what_is_over_a_limit_is_refused_within_a_gigabyte_and_five_seconds(what, key, tmp_path):
    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    command = [*ENDOSCORE, *OVER_A_LIMIT[what](tmp_path, key)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=capped, env=environment
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert tmp_path.name in done.stderr
