"""Backups are closed, and bring back no one who has withdrawn."""

import io
import shutil
import subprocess
import zipfile

import pytest

from endoscore.edge.review.case import Case
from endoscore.edge.store.patients import Patient
from tests.cases import store_procedure
from tests.support import in_process


@pytest.fixture
def backup(store, bundle, tmp_path):
    for number, grade in (("4471", 1), ("4472", 2)):
        store.expect_patient(Patient(number, "Anna Møller"))
        case = Case(store, store_procedure(store, bundle, [(6, grade)], 5), "Dr Test")
        case.sign(grade, case.version())
    writing = "backup", "--data", store.data, "--out", tmp_path / "stick/room.age"
    (tmp_path / "stick").mkdir()
    assert "backup-key" in in_process(*writing, ok=False).stderr
    in_process("backup-key", "--data", store.data, "--out", tmp_path / "key")
    in_process(*writing)
    return tmp_path / "stick/room.age"


def test_a_backup_opens_only_with_its_key_and_with_the_real_age(backup, store, tmp_path):
    assert list(backup.parent.iterdir()) == [backup]
    assert b"endoscore.db" not in backup.read_bytes()
    plain = subprocess.check_output(["age", "--decrypt", "-i", tmp_path / "key", backup])
    assert "Anna Møller".encode() in zipfile.ZipFile(io.BytesIO(plain)).read("endoscore.db")
    restoring = "restore", backup, "--data", tmp_path / "new"
    assert "--key" in in_process(*restoring, ok=False).stderr
    subprocess.run(["age-keygen", "-o", tmp_path / "other"], check=True, capture_output=True)
    assert "this key" in in_process(*restoring, "--key", tmp_path / "other", ok=False).stderr
    in_process(*restoring, "--key", tmp_path / "key")
    assert len(in_process("procedures", "--data", tmp_path / "new", "--json").records) == 2


def test_a_withdrawal_outlives_the_restore_of_an_older_backup(backup, store, tmp_path):
    def corrections(name):
        return in_process("corrections", "--data", store.data, "--out", tmp_path / name).stderr

    corrections("before")
    withdrawn = in_process("share", "withdraw", "4472", "--data", store.data).stdout.strip()
    assert withdrawn in (tmp_path / "before/labels.csv").read_text()
    store.close()
    (store.data / "endoscore.db").unlink()
    shutil.rmtree(store.data / "pictures")
    in_process("restore", backup, "--data", store.data, "--key", tmp_path / "key")
    assert "1 pictures" in corrections("after")
    assert withdrawn not in (tmp_path / "after/labels.csv").read_text()
