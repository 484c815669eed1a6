"""What an earlier release stored still opens, whole."""

import sqlite3
from contextlib import closing

from PIL import Image

from edge.store.cases import Case
from edge.store.procedures import Store
from edge.video import phantom
from tests.forms import client_of
from tests.support import ROOT, in_process
from tests.validators import exported, pdf_text


def test_a_store_of_format_1_is_listed_reviewed_exported_and_learned_from(tmp_path):
    (data := tmp_path / "data").mkdir()
    with closing(sqlite3.connect(data / "endoscore.db")) as old:
        old.executescript((ROOT / "tests/released/store-1.sql").read_text())
        for [file] in old.execute("SELECT file FROM pictures"):
            (data / file).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(phantom.view_at(21)).save(data / file)
    listed = in_process("procedures", "--data", data, "--json").records
    assert [(one["score"], one["review"]) for one in listed] == [(0, "open"), (3, "signed")]
    with closing(Store(data)) as store:
        assert store.get(1).uid != store.get(2).uid
        assert Case(store, 1, "").assess().segments["rectum"] == 2
        assert "Test, Anna 17 1960-02-01" in pdf_text(*exported(store, "pdf"))
    assert "Signed by <bdi>Dr Test" in client_of(data).get("/cases/1").text
    assert (
        "1 pictures" in in_process("corrections", "--data", data, "--out", tmp_path / "out").stderr
    )
