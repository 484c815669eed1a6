"""The severity indices, against their published examples."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from endoscore.edge.programs.skin import indices
from tests.support import in_process

SCORAD = {
    "area": 30,
    "erythema": 2,
    "edema": 2,
    "oozing": 1,
    "excoriation": 1,
    "lichenification": 1,
    "dryness": 2,
}
SCORAD |= {"itch": 5, "sleep_loss": 3}


def regions(signs, *parts):
    """Each part is a region's sum of signs, and its area."""
    return {
        region: {
            "area": area,
            **{sign: (total + at) // len(signs) for at, sign in enumerate(signs)},
        }
        for region, (total, area) in zip(indices.REGIONS, parts, strict=True)
    }


PASI = regions(indices.PASI_SIGNS, (4, 10), (5, 30), (7, 29.9), (8, 69))
EASI = regions(indices.EASI_SIGNS, (4, 20), (6, 40), (5, 9), (7, 50))


@pytest.fixture
def run(tmp_path):
    def run(name, given, ok=True):
        (tmp_path / "in.json").write_text(given if isinstance(given, str) else json.dumps(given))
        return in_process("index", name, tmp_path / "in.json", "--json", ok=ok)

    return run


@pytest.mark.parametrize(
    ("name", "given", "total"),
    [
        ("salt", {"top": 50, "back": 25, "left": 10, "right": 0}, 27.8),
        ("SALT", '\ufeff{"Top": "50 %", "BACK": "25,0", "left ": 10, "right": "0"}', 27.8),
        ("scorad", SCORAD, 45.5),
        ("pasi", PASI, 20.8),
        ("pasi", PASI | {"head": {"area": 0}}, 20.0),
        ("easi", EASI | {"age": 8}, 17.1),
        ("easi", EASI | {"age": 7.9}, 15.1),
    ],
)
def test_the_examples(name, given, total, run):
    assert run(name, given).records[0]["total"] == total


@pytest.mark.parametrize(
    ("name", "given", "item"),
    [
        ("salt", {"top": 50, "back": 25, "left": 10}, "right is missing"),
        ("salt", {"top": 101, "back": 25, "left": 10, "right": 0}, "top is 101, outside"),
        ("salt", '{"top": NaN, "back": true, "left": [1], "right": 0}', "back is not a number"),
        ("scorad", SCORAD | {"erythema": 4}, "erythema is 4, outside 0-3"),
        ("scorad", SCORAD | {"erythema": 1.5}, "not a step"),
        ("easi", EASI, "age is missing"),
        (
            "pasi",
            PASI | {"arms": PASI["arms"] | {"erythema": {"value": 3, "scale": "0-3"}}},
            "arms.erythema is graded 0-3",
        ),
    ],
)
def test_a_bad_item_is_named_and_there_is_no_total(name, given, item, run):
    done = run(name, given, ok=False)
    assert done.records[0]["total"] is None
    assert item in done.stderr


def test_an_item_given_twice_is_refused(run):
    assert "twice" in run("salt", '{"top": 1, "Top": 2}', ok=False).stderr


@given(st.sampled_from(list(indices.INDICES)), st.data())
def test_a_total_stays_on_its_scale_and_rises_with_every_sign(name, data):
    index = indices.INDICES[name]
    values = {
        key: data.draw(st.integers(0, int(item.highest))) for key, item in index.items.items()
    }
    raised = data.draw(st.sampled_from([key for key in values if key != "age"]))
    worse = indices.compute(name, values | {raised: index.items[raised].highest})
    assert 0 <= indices.compute(name, values)["total"] <= worse["total"] <= index.highest
