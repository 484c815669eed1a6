"""What an earlier release stored still opens, whole."""

import sqlite3
from contextlib import closing

from PIL import Image

from endoscore.edge.media import phantom
from endoscore.edge.programs.colitis.manifest import WEIGHINGS, ColitisManifest
from endoscore.edge.programs.findings import Edit
from endoscore.edge.review.case import Case
from endoscore.edge.store.procedures import Store
from tests.forms import client_of
from tests.support import ROOT, in_process
from tests.validators import exported, pdf_text


def released_store(name, data):
    data.mkdir()
    with closing(sqlite3.connect(data / "endoscore.db")) as old:
        old.executescript((ROOT / "tests/released" / name).read_text())
        for [file] in old.execute("SELECT file FROM pictures"):
            (data / file).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(phantom.view_at(21)).save(data / file)
    return data


def test_a_store_of_format_1_is_listed_reviewed_exported_and_learned_from(tmp_path):
    data = released_store("store-1.sql", tmp_path / "data")
    listed = in_process("procedures", "--data", data, "--json").records
    assert [(one["score"], one["review"]) for one in listed] == [(0, "open"), (3, "signed")]
    with closing(Store(data)) as store:
        assert store.get(1).uid != store.get(2).uid
        assert Case(store, 1, "").assess().results().segments["rectum"] == 2
        assert "Test, Anna 17 1960-02-01" in pdf_text(*exported(store, "pdf"))
    assert "Signed by <bdi>Dr Test" in client_of(data).get("/cases/1").text
    assert (
        "1 pictures" in in_process("corrections", "--data", data, "--out", tmp_path / "out").stderr
    )


def test_cases_of_format_2_are_still_scored_by_their_peak_after_a_correction(tmp_path):
    """Weighed, their three seconds of mild and one of ulcers would give another score."""
    data = released_store("store-2.sql", tmp_path / "data")
    for listed in in_process("procedures", "--data", data, "--json").records:
        kept = [listed[key] for key in ("score", "severity", "peak", "scored_seconds", "flags")]
        assert kept == [1, 1.017, 1, 17, []]
    with closing(Store(data)) as store:
        signed = Case(store, 1, "").assess()
        assert (signed.summary.score, signed.summary.seconds_at_grade) == (1, (11.5, 1.5, 0, 0))
        assert [one.time for one in signed.summary.evidence] == [10.5, 2, 4.5, 7.5, 19, 21]
        assert list(signed.results().segments.values()) == [0, 1, None, None, None]
        unsigned = Case(store, 2, "")
        unsigned.edit(Edit("grade", 0, 10.5))
        assert unsigned.assess().summary.score == 0


def test_a_bundle_of_format_1_has_its_new_recordings_weighed():
    manifest = ColitisManifest.model_validate_json(
        (ROOT / "tests/released/bundle-1.json").read_bytes()
    )
    assert (manifest.format, manifest.weighings) == (1, WEIGHINGS)
