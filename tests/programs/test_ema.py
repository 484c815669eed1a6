"""Endomysial antibody slides, from the descriptor to the touchscreen."""

import csv
import json
import math
from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from playwright.sync_api import expect

from endoscore.calibration.evaluation.metrics import by_class
from endoscore.calibration.programs.ema import classifiers, graphs
from endoscore.calibration.programs.ema.classes import Polarity
from endoscore.calibration.programs.ema.evaluation import matrix_metrics
from endoscore.edge.media.photographs import read_field
from endoscore.edge.programs.ema import fields
from endoscore.edge.programs.ema.manifest import EmaManifest
from endoscore.edge.programs.ema.texture import BIN_OF_PAIR, SCALES, describe, pair_counts
from endoscore.engines.bundle import CARD
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.errors import InputError
from tests import drawn
from tests.browsing import inspect_at_each_size, serving, tap, touchscreen
from tests.forms import client_of, sign
from tests.support import in_process, install
from tests.untrained import TINY, from_scratch
from tests.validators import exported

DIRECTIONS = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]


def plain_counts(image, radius, interval):
    """The definition, a pixel at a time."""

    def moved(point, direction, length):
        length = math.ceil(length / math.sqrt(2)) if direction % 2 else length
        down, across = DIRECTIONS[direction % 8]
        return point[0] + down * length, point[1] + across * length

    def pattern(point, facing):
        bits = [image[moved(point, facing + turn, radius)] > image[point] for turn in (-2, 0, 2, 4)]
        return sum(weight * int(bit) for weight, bit in zip((8, 4, 2, 1), bits, strict=True))

    def key(first, second):
        return min(
            16 * first + second,
            16 * (4 * (second % 4) + second // 4) + 4 * (first % 4) + first // 4,
        )

    margin = radius + interval
    points = [
        (row, column)
        for row in range(margin, len(image) - margin)
        for column in range(margin, image.shape[1] - margin)
    ]
    counts = Counter(
        key(pattern(at, facing), pattern(moved(at, facing, interval), facing))
        for at in points
        for facing in range(4)
    )
    return [counts[one] for one in sorted({key(*divmod(pair, 16)) for pair in range(256)})]


@given(
    arrays(
        np.uint8,
        st.tuples(st.integers(25, 30), st.integers(25, 30)),
        elements=st.sampled_from([0, 1, 2, 128, 255]),
        fill=st.nothing(),
    )
)
@settings(max_examples=8, suppress_health_check=list(HealthCheck))
def test_the_descriptor_equals_its_plain_definition_whatever_the_brightness(image):
    for scale in SCALES:
        assert (
            pair_counts(image, *scale).tolist()
            == plain_counts(image, *scale)
            == pair_counts(np.sqrt(image + 3.0), *scale).tolist()
        )


def test_the_published_values_of_the_descriptor():
    assert BIN_OF_PAIR.max() == 135
    assert pair_counts(np.zeros((32, 32)), 1, 2)[0] == 2704
    for scale, each in zip(SCALES, (676, 400, 64), strict=True):
        counts = pair_counts(np.tile(np.arange(32), (32, 1)), *scale)
        assert {at: counts[at] for at in np.flatnonzero(counts)} == dict.fromkeys(
            (16, 32, 47, 83), each
        )
    framed = np.pad(np.random.default_rng(0).integers(256, size=(40, 40)), 24)
    assert all(
        np.array_equal(pair_counts(framed, *one), pair_counts(np.rot90(framed), *one))
        for one in SCALES
    )
    assert describe(framed.astype(np.float32), *fields.UNSHARP).reshape(3, 136).sum(
        1
    ) == pytest.approx(1)


def test_the_papers_matrix_does_not_give_its_headline():
    matrix = np.array([[195, 77, 0, 2], [17, 2236, 3, 4], [1, 6, 6, 0], [12, 32, 0, 6]])
    metrics = matrix_metrics(
        matrix, ("positive", "negative", "IgA deficient", "equivocal"), ("positive",)
    )
    expected = {
        "accuracy": 0.9407,
        "sensitivity": 0.7117,
        "specificity": 0.9871,
        "majority": 0.8702,
    }
    assert {name: round(metrics[name], 4) for name in expected} == expected
    assert (round(metrics["f1"], 2), round(metrics["kappa"], 2)) == (0.62, 0.71)
    assert np.round(by_class(matrix)["recall"], 3).tolist() == [0.712, 0.989, 0.462, 0.12]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("fit", "graph_of"),
    [(classifiers.fit_svm, graphs.svm_graph), (classifiers.fit_adaboost, graphs.adaboost_graph)],
)
def test_onnx_gives_scikit_learns_scores(fit, graph_of, classes):
    rng, labels = np.random.default_rng(0), np.arange(80) % classes
    features = (0.01 + 0.001 * (rng.normal(size=(80, 12)) + labels[:, None])).astype(np.float32)
    model = fit(features[:60], labels[:60], np.arange(60).astype(str), 0)
    runner = OnnxRunner(graph_of(model))
    np.testing.assert_allclose(
        [runner.run(one)[0] for one in features],
        classifiers.scores_of(model, features, classes),
        atol=1e-3,
    )


def test_only_plain_positives_and_negatives_go_unflagged():
    doubtful = "weak positive", "positive 1+", "not negative", "IgA def", "equivocal", "III", "4"
    classes = "POS", "Negative", "class II", *doubtful
    assert Polarity.of(classes) == (("POS",), ("Negative", "class II"))
    assert Polarity.of(classes, ["Positive 1+", "pos"]).positive == ("POS", "positive 1+")
    with pytest.raises(InputError, match="--negative: there is no class 'nil'"):
        Polarity.of(classes, negative=["nil"])


def test_a_bundle_of_format_1_keeps_the_meaning_of_its_class_names(model):
    fields = json.loads((model / "manifest.json").read_text())
    del fields["positive"], fields["negative"]
    classes = ["weak positive", "class II", "equivocal positive"]
    old = EmaManifest.model_validate(fields | {"format": 1, "classes": classes})
    assert (old.positive, old.negative) == (("weak positive",), ("class II",))


def test_a_damaged_file_keeps_its_place_in_the_batch(model, store, tmp_path):
    (tmp_path / "serum 7.png").write_bytes(b"")
    in_process("score", tmp_path / "serum 7.png", "--model", model, "--data", store.data, ok=False)
    assert "serum 7.png,,,,empty file" in exported(store, "csv")[0].read_text()


def test_negatives_are_dropped_to_the_number_of_positives():
    labels, classes = np.repeat([0, 1, 2], [9, 30, 5]), ("equivocal", "Negative", "positive")
    assert np.bincount(
        labels[classifiers.under_sampled(labels, classes, Polarity.of(classes), 0)]
    ).tolist() == [9, 5, 5]


def test_bad_fields_are_refused_and_a_dark_negative_is_not(shared, tmp_path):
    rng, paths = np.random.default_rng(0), sorted((shared / "data/fluorescence").glob("*/*"))
    assert not any(fields.why_unreadable(read_field(path)) for path in paths)
    for green in map(read_field, paths[::4]):
        noise = rng.normal(0, 1, green.shape).astype(np.float32)
        corrupted = {
            "blank": 9 + noise,
            "saturated": (green * 30).clip(0, 255),
            "out of focus": cv2.GaussianBlur(green, (0, 0), 9) + noise,
        }
        assert all(
            fields.why_unreadable(picture).startswith(cause) for cause, picture in corrupted.items()
        )
    cv2.imwrite(str(tmp_path / "a.tif"), cv2.imread(str(paths[0])).astype(np.uint16) * 257)
    assert np.array_equal(read_field(tmp_path / "a.tif"), read_field(paths[0]))
    negative = read_field(shared / "data/fluorescence/NEG/NEG-2.png")
    cv2.imwrite(str(tmp_path / "a.tif"), (16 * negative).astype(np.uint16))  # a 12-bit camera
    assert not fields.why_unreadable(read_field(tmp_path / "a.tif"))
    cv2.imwrite(str(tmp_path / "a.tif"), (green * 500).clip(0, 4095).astype(np.uint16))
    assert "saturated" in fields.why_unreadable(read_field(tmp_path / "a.tif"))


def test_a_patient_is_never_on_both_sides_of_a_fold(tmp_path):
    """Each patient's slides are copies, under a label that is pure chance."""
    rng = np.random.default_rng(0)
    for patient in range(24):
        picture = drawn.slide(rng, "positive", 128)
        for copy in range(3):
            drawn.save(
                tmp_path / "set" / "ab"[patient % 2] / str(patient) / f"{copy}.png",
                picture + rng.normal(0, 0.1, picture.shape),
            )
    table = in_process(
        "train",
        tmp_path / "set",
        "--program",
        "ema",
        "--out",
        tmp_path / "out",
        "--method",
        "adaboost",
    ).stdout
    assert "10 folds" in table
    assert float(table.split("adaboost")[1].split()[0]) < 0.8


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    with from_scratch(), pytest.MonkeyPatch.context() as patched:
        patched.setattr(fields, "INPUT_SIZE", 64)
        in_process(
            "train",
            drawn.slide_set(folder / "set", 3),
            "--program",
            "ema",
            "--out",
            folder / "model",
            *TINY,
        )
    return folder / "model"


def test_every_method_is_compared_and_no_bundle_holds_a_pickle(model, tmp_path):
    card = (model / CARD).read_text()
    assert all(
        f"| {name} |" in card
        for name in ("svm", "svm, negatives under-sampled", "adaboost", "network")
    )
    assert {path.name for path in model.iterdir()} == {
        "fp32.onnx",
        "reference.npz",
        "manifest.json",
        CARD,
    }
    fresh = drawn.slide_set(tmp_path / "fresh", 3, seed=1)
    [metrics] = in_process(
        "evaluate", fresh, "--model", model, "--json", "--report", tmp_path / "a.html"
    ).records
    assert metrics["balanced_accuracy"] > 0.8
    with from_scratch(), pytest.MonkeyPatch.context() as patched:
        patched.setattr(fields, "INPUT_SIZE", 64)
        in_process(
            "train",
            fresh,
            "--program",
            "ema",
            "--out",
            tmp_path / "network",
            "--method",
            "network",
            *TINY,
        )
    assert all(
        one["label"]
        for one in in_process("score", fresh, "--model", tmp_path / "network", "--json").records
    )


def test_a_days_slides_are_flagged_reviewed_and_learned_from(model, key, browser, store, tmp_path):
    install(model, key, store.data)
    rng, day = np.random.default_rng(5), tmp_path / "day"
    for name, label in (("a", "positive"), ("=b", "negative"), ("c", "equivocal")):
        drawn.save(day / f"{name}.png", drawn.slide(rng, label))
    drawn.save(day / "d.png", np.zeros((256, 256, 3)))
    results = in_process("score", day, "--program", "ema", "--data", store.data, "--json").records
    assert [(one["label"], one["flagged"]) for one in results] == [
        ("negative", False),
        ("positive", False),
        ("equivocal", True),
        (None, True),
    ]
    client = client_of(store.data)
    assert "2 flagged slides" in sign(client, 1).text
    with serving(store.data) as address, touchscreen(browser, address) as page:
        page.goto("/cases/1")
        expect(page.locator(".veiled #shown strong")).to_have_css("color", "rgba(0, 0, 0, 0)")
        page.mouse.click(500, 20)
        inspect_at_each_size(page, "slides")
        for place, (name, choice) in enumerate((("c.png", "positive"), ("d.png", "Unreadable"))):
            page.locator(".strip a").nth(place).tap()
            expect(page.locator("#shown strong")).to_have_text(name)
            tap(page, choice)
        expect(page.locator(".verdict")).to_contain_text("0 flagged")
    assert sign(client, 1).status_code == 303
    rows = list(csv.reader(exported(store, "csv")[0].read_text().splitlines()))
    assert [row[:3] for row in rows[1:4]] == [
        ["c.png", "positive", "equivocal"],
        ["d.png", "rejected", ""],
        ["'=b.png", "negative", "negative"],
    ]
    in_process(
        "corrections", "--data", store.data, "--program", "ema", "--out", tmp_path / "lessons"
    )
    [kept] = (tmp_path / "lessons/pictures").iterdir()
    assert np.array_equal(read_field(kept), read_field(day / "c.png"))
    options = "--program", "ema", "--out", tmp_path / "again", "--method", "adaboost"
    assert (
        "Describing 13 slides"
        in in_process("train", model.with_name("set"), tmp_path / "lessons", *options).stderr
    )
