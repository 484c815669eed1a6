"""Data sets as people save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endoscore.calibration.data.datasets import assign_folds, parse_grade, read_dataset
from endoscore.edge.programs.colitis.clinical import MAYO
from endoscore.edge.scoring.agreement import soft_labels
from endoscore.errors import InputError


@pytest.fixture
def read(tmp_path):
    (tmp_path / "images").mkdir()
    for name in "ab":
        (tmp_path / f"images/{name}.jpg").write_text(name)

    def read(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return [(one.path.name, one.grade, one.group) for one in read_dataset(tmp_path, MAYO)]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "file,grade,patient\nimages/a.jpg,2,7\nimages/b.jpg,1-2,x\n",
        "\ufeffsep=;\r\nGraded 2026;;\r\n;;\r\nFile;Mayo;Patient ID\r\n"
        "images\\a.jpg;2,0;007\r\n\r\nimages/b.jpg;1,5;X",
        ' FILE \t"Label"\tgroup\t\nimages/a.jpg \t Mayo 2\t7.0\t\nimages/b.jpg\t1 \u2013 2\tx\t\n',
        "group, file, grade\n7, images/a.jpg, 2\nx, images/b.jpg, 1\n"
        "group, file, grade\nx, images/b.jpg, 2\n",
    ],
)
def test_every_spelling_reads_the_same(read, text):
    assert read(text) == [("a.jpg", 2, "7"), ("b.jpg", 1.5, "x")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,grade\nimages/a.jpg,01-Feb", "line 2: '01-Feb' is not a grade"),
        ("file,grade\nimages/a.jpg,4", "not a grade"),
        ("file,grade\nimages/a.jpg,1,5", "more cells"),
        ("file,grade\nimages/c.jpg,1", "no file"),
        ("file,grade,patient\nimages/a.jpg,1,", "no patient"),
        ("file,grade,Grade\nimages/a.jpg,1,2", "two columns"),
        ("name,grade\nimages/a.jpg,1", "no header"),
        ("file,grade\n", "no labelled"),
    ],
)
def test_what_is_ambiguous_is_named(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_another_encoding_is_named(read):
    with pytest.raises(InputError, match="UTF-8"):
        read("file,grade\nimages/a.jpg,1", "utf-16")


def test_class_folders_give_grades_and_patients(tmp_path):
    for name in (
        "Mayo 0/UC_patient_3_1.bmp",
        "3/Mayo 1/UC_patient_3_2.bmp",
        "grade-2-3/anna/a.png",
    ):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
    found = {(one.grade, one.group) for one in read_dataset(tmp_path, MAYO)}
    assert found == {(0, "patient_3"), (1, "patient_3"), (2.5, "anna")}


@given(st.text(max_size=12) | st.from_regex(r"\d([-.,/]\d)?", fullmatch=True))
def test_any_text_is_a_whole_label_or_none(text):
    grade = parse_grade(text, 4)
    assert grade is None or soft_labels(np.array([grade]), 4).sum() == pytest.approx(1)


@given(
    st.lists(
        st.tuples(st.integers(0, 40), st.integers(0, 3)),
        min_size=20,
        unique_by=lambda pair: pair[0],
    )
)
def test_every_fold_gets_groups(pairs):
    folds = assign_folds([(str(group), grade) for group, grade in pairs], 5)
    assert np.ptp(np.bincount(list(folds.values()), minlength=5)) <= 4
    assert set(folds.values()) == set(range(5))
