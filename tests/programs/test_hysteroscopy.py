"""Lesions, from boxes to outlines on the monitor and the report."""

import json
import signal
import time
from itertools import groupby

import av
import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageColor
from playwright.sync_api import expect
from torchvision.ops import roi_align

from endoscore.calibration.evaluation.metrics import by_class, overall
from endoscore.calibration.programs.hysteroscopy import detector, evaluation, search, train
from endoscore.calibration.programs.hysteroscopy.batches import repeat_factors
from endoscore.calibration.programs.hysteroscopy.boxes import read_boxes
from endoscore.calibration.programs.hysteroscopy.classes import neoplastic_among
from endoscore.calibration.training.loop import TrainingConfig
from endoscore.edge.programs.hysteroscopy import clinical
from endoscore.edge.programs.hysteroscopy.detections import lesions_in
from endoscore.edge.programs.hysteroscopy.manifest import (
    NEOPLASTIC_COLOUR,
    OTHER_COLOURS,
    HysteroscopyManifest,
)
from endoscore.edge.programs.hysteroscopy.tracking import HOLD_S, LesionReader
from endoscore.edge.programs.registry import open_bundle
from endoscore.edge.scoring.analysis import Analysis
from endoscore.edge.scoring.lesions import Lesion, iou
from endoscore.engines.bundle import CARD, CPU_MODEL, GPU_MODEL, WEIGHTS
from endoscore.engines.runtime.cuda import open_gpu
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.engines.runtime.plans import Plans
from endoscore.errors import InputError
from tests import drawn
from tests.browsing import inspect, inspect_at_each_size, serving, tap, touchscreen
from tests.footage import SMALL_PICTURE, screens_of, write_video
from tests.forms import client_of, sign
from tests.running import running
from tests.support import in_process, install
from tests.untrained import TINY, from_scratch
from tests.validators import check_dicom, exported, fhir_resources, pdf_text

SIZE = 128


@pytest.fixture(scope="module")
def boxes(tmp_path_factory):
    return drawn.cavity_set(tmp_path_factory.mktemp("cavities"), 150)


@pytest.fixture(scope="module")
def model(boxes):
    with from_scratch(), pytest.MonkeyPatch.context() as patched:
        patched.setattr(detector, "FULL_SIZE", SIZE)
        patched.setattr(train, "DRAWS", 18)
        patched.setattr(train, "Tuning", lambda: search.Tuning(learning_rate=1e-3, rois=16))
        in_process(
            "train", boxes, "--program", "hysteroscopy", "--out", boxes.with_name(".model"), *TINY
        )
    return boxes.with_name(".model")


def test_the_published_rows_follow_from_their_matrix():
    matrix = np.array([[127, 6, 2], [5, 6, 1], [17, 4, 8]])
    assert {
        name: np.round(100 * np.array(values), 2).tolist()
        for name, values in by_class(matrix).items()
    } == {
        "precision": [85.23, 37.5, 72.73],
        "recall": [94.07, 50, 27.59],
        "specificity": [46.34, 93.9, 97.96],
        "f1": [89.44, 42.86, 40],
        "accuracy": [82.95, 90.91, 86.36],
    }
    assert round(100 * np.mean(by_class(matrix)["accuracy"]), 2) == 86.74
    summary = overall(matrix)
    assert [round(summary[name], 3) for name in ("accuracy", "balanced_accuracy", "majority")] == [
        0.801,
        0.572,
        0.767,
    ]
    kinds = [np.array([kind]) for kind in np.repeat([0, 1, 2], [667, 82, 159])]
    assert np.unique(repeat_factors(kinds, 0.4578)).round(2).tolist() == [1, 1.62, 2.25]


def test_a_lesion_is_matched_once_and_a_repeat_is_a_false_alarm():
    square, far = (0, 0, 0.5, 0.5), (0.6, 0.6, 1, 1)
    found = [Lesion(square, 0.9, (1,)), Lesion(square, 0.8, (1,)), Lesion(far, 0.3, (1,))]
    matched = evaluation.match(found, np.array([square, far]), np.array([0, 0]))
    assert evaluation.detection([matched], 0.5) == pytest.approx(
        {"precision": 0.5, "recall": 0.5, "f1": 0.5, "average_precision": 5 / 6}
    )


@pytest.mark.parametrize(
    ("name", "grave"),
    [
        ("Preneoplastic or neoplastic", True),
        ("atypical_hyperplasia", True),
        ("hyperplasia without atypia", False),
        ("non-neoplastic", False),
        ("Endometrial polyp", False),
        ("atypical polyp", True),
        ("EC", True),
        ("AEH", True),
        ("sarcoma", True),
    ],
)
def test_every_class_is_neoplastic_unless_it_is_plainly_benign(name, grave):
    assert neoplastic_among((name,)) == (name,) * grave


def test_the_neoplastic_classes_can_be_named_and_an_old_bundle_keeps_its_own(model):
    assert neoplastic_among(("EC", "EP"), ["ec"]) == ("EC",)
    fields = json.loads((model / "manifest.json").read_text())
    assert (fields["format"], type(fields.pop("neoplastic"))) == (2, list)
    old = HysteroscopyManifest.model_validate(fields | {"format": 1, "classes": ["EC", "cancer"]})
    assert old.neoplastic == ("cancer",)


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_pooling_is_torchvisions_roi_align(corners):
    box = torch.tensor(corners).view(2, 2).sort(0).values.view(1, 4)
    maps = torch.randn(1, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    expected = roi_align(maps, [8 * box], detector.POOLED, 1, 1, aligned=True).permute(0, 2, 3, 1)
    torch.testing.assert_close(
        detector.pool_boxes(maps, box[None]).flatten(), expected.flatten(), atol=1e-4, rtol=0
    )


def test_resnet_50_is_there_by_name_and_both_stages_learn_from_the_factors(monkeypatch):
    monkeypatch.setattr(detector, "FULL_SIZE", SIZE)
    torch.manual_seed(0)
    network, factors = detector.Detector("resnet50", 3), torch.ones(2, 10, requires_grad=True)
    targets = [{"boxes": torch.tensor([[20.0, 20, 80, 80]]), "labels": torch.tensor([2])}] * 2
    for loss in network.losses(
        255 * torch.rand(2, SIZE, SIZE, 3), factors, targets, torch.zeros(2)
    )[:2]:
        assert torch.autograd.grad(loss, factors, retain_graph=True)[0].abs().sum() > 0


def test_csv_coco_and_labelme_say_the_same(tmp_path):
    for name in ("a.jpg", "b.jpg"):
        drawn.save(tmp_path / "7" / name, np.zeros((9, 9, 3)))
    (tmp_path / "a.csv").write_text(
        "File;Patient;Label;xmin;ymin;xmax;ymax;Age;AUB;Tamoxifen\n7/a.jpg;7;polyp;1;2;5,5;8;61;Yes;n/a\n7/b.jpg;7\n"
    )
    images = [
        {"id": 1, "file_name": "7/a.jpg", "patient": 7, "age": 61, "abnormal_bleeding": True},
        {"id": 2, "file_name": "7/b.jpg", "patient": 7},
    ]
    coco = {
        "images": images,
        "categories": [{"id": 3, "name": "polyp"}],
        "annotations": [{"image_id": 1, "category_id": 3, "bbox": [1, 2, 4.5, 6]}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    expected = read_boxes(tmp_path / "a.csv")
    assert [(one.boxes, one.factors) for one in expected] == [
        (((1, 2, 5.5, 8),), {"age": 61, "abnormal_bleeding": 1}),
        ((), {}),
    ]
    assert read_boxes(tmp_path / "coco.json") == expected
    (tmp_path / "a.csv").unlink()
    shape = {"label": "polyp", "points": [[5.5, 2], [1, 4], [3, 8]]}
    (tmp_path / "7/a.json").write_text(
        json.dumps({"imagePath": "a.jpg", "shapes": [shape], "age": 61, "flags": {"AUB": True}})
    )
    (tmp_path / "7/b.json").write_text(json.dumps({"imagePath": "b.jpg", "shapes": []}))
    (tmp_path / "coco.json").write_text('{"images": 3}')
    with pytest.raises(InputError, match="not COCO or LabelMe"):
        read_boxes(tmp_path)
    (tmp_path / "coco.json").unlink()
    assert read_boxes(tmp_path) == expected


def test_the_split_is_by_patient(shared):
    parts = train.split(read_boxes(shared / "data/polyps/boxes.csv"), ("polyp",), 0)
    groups = [{one.group for one in part} for part in parts]
    assert list(map(len, parts)) == [480, 160, 160]
    assert sum(map(len, groups)) == len(set.union(*groups))


def test_a_search_goes_on_after_a_kill(tmp_path):
    class Trainer:
        def __init__(self, killed_at=None):
            self.tried, self.killed_at = [], killed_at

        def fit(self, config, tuning, _):
            self.tried.append(tuning)
            if len(self.tried) == self.killed_at:
                raise SystemExit  # Optuna does not catch this, so the trial stays "running"
            return tuning

        def validate(self, tuning):
            return -abs(tuning.brightness - 0.7)

    def run(trainer):
        return search.search(
            trainer, TrainingConfig("", 1), 8, 1, tmp_path / "state", lambda _: None
        )

    with pytest.raises(SystemExit):
        run(first := Trainer(killed_at=4))
    best = run(second := Trainer())
    assert first.tried[0] == first.tried[2] == search.Tuning()
    assert (second.tried[0], len(set(second.tried))) == (first.tried[3], 7)
    assert first.validate(best) == max(map(first.validate, first.tried + second.tried))


def test_the_factors_decide_what_the_picture_cannot(model, tmp_path):
    fresh = drawn.cavity_set(tmp_path, 60, seed=1)
    [metrics] = in_process(
        "evaluate", fresh, "--model", model, "--json", "--report", tmp_path / "a.html"
    ).records
    assert next(iter(metrics)) == "neoplastic_recall"
    assert metrics["f1"] > 0.8 < metrics["without_factors"]["f1"]
    assert (
        metrics["balanced_accuracy"] > 0.9 > 0.8 > metrics["without_factors"]["balanced_accuracy"]
    )
    assert "commonest class" in (model / CARD).read_text()


def test_every_runner_agrees_with_pytorch(model, standins, tmp_path, monkeypatch):
    monkeypatch.setattr(detector, "FULL_SIZE", SIZE)
    bundle, network = (
        open_bundle(model),
        detector.Detector("test_resnet", 3).eval().requires_grad_(False),
    )
    network.load_state_dict(safetensors.torch.load(bundle.read(WEIGHTS)))
    picture = (
        drawn.cavity(np.random.default_rng(0), 1, (0.4, 0.6), size=SIZE)[0]
        .clip(0, 255)
        .astype(np.float32)
    )
    with open_gpu() as gpu:
        runners = [OnnxRunner(bundle.read(name)) for name in (CPU_MODEL, GPU_MODEL)]
        runners.append(Plans(tmp_path, gpu).build(bundle, lambda *_: None))
        for factors in map(
            clinical.encode_factors, ({"menopause": 1}, {"menopause": 0, "age": 40})
        ):
            outputs = network(torch.from_numpy(picture)[None], torch.from_numpy(factors)[None])
            expected = lesions_in(tuple(one[0].numpy() for one in outputs))[0]
            for runner in runners:
                found = lesions_in(runner.run(picture, factors))[0]
                assert (*found.corners, found.confidence, *found.probabilities) == pytest.approx(
                    (*expected.corners, expected.confidence, *expected.probabilities), abs=0.1
                )


def test_an_outline_outlasts_a_miss_ignores_a_blip_and_then_goes():
    def analysis(confidence, left):
        logits = np.log([[1 - confidence, confidence]])
        tiles = np.random.default_rng().uniform(90, 200, (8, 8, 4))
        return Analysis(
            tiles, (np.zeros(1), np.array([5, 0]), np.array([[left, 0.2, left + 0.3, 0.5]]), logits)
        )

    reader = LesionReader(HysteroscopyManifest.model_construct(min_confidence=0.6))
    script = (
        [0.9] + [0.01] * 14 + [0.9] * 8 + [0.9, 0.01, 0.4, 0.01, 0.01] * 6 + [0.01] * 20 + [0.9]
    )
    shown = [
        [one.number for one in reader.read(at / 30, analysis(sure, 0.2 + at / 500)).lesions]
        for at, sure in enumerate(script)
    ]
    assert [numbers for numbers, _ in groupby(shown)] == [[], [1], [], [1]]
    assert not shown[53 + round(30 * HOLD_S)]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    from skimage.data import astronaut

    def view(time):
        centre = 0.5 + 0.12 * np.sin(time), 0.5
        flicker = 3 * np.sin(9 * time)  # or the picture is frozen wherever the lump turns round
        picture = drawn.cavity(np.random.default_rng(0), 1, centre)[0] + flicker
        return picture.clip(0, 255).astype(np.uint8)

    screens = [*screens_of(view, 13, 10), *screens_of(astronaut(), 1, 10)]
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", screens, 10)


def test_stills_and_videos_give_boxes_in_their_own_pixels(model, boxes, clip, tmp_path):
    outputs = (
        "--evidence",
        tmp_path,
        "--frames",
        tmp_path / "frames.csv",
        "--csv",
        tmp_path / "all.csv",
    )
    still, video = in_process(
        "score", boxes.with_name("0.jpg"), clip, "--model", model, "--json", *outputs
    ).records
    corners = [still["boxes"][0][key] for key in ("xmin", "ymin", "xmax", "ymax")]
    assert iou(np.array(corners), np.array(read_boxes(boxes)[0].boxes)) > 0.5
    [lesion] = video["boxes"]
    assert SMALL_PICTURE.x < lesion["xmin"] < lesion["xmax"] < SMALL_PICTURE.right
    assert video["assessable"] == pytest.approx(13 / 14, abs=0.01)
    assert sorted(path.name for path in tmp_path.glob("*/*")) == ["annotated.jpg", "lesion1.jpg"]


def test_live_outlines_review_and_the_report(model, clip, key, browser, store, tmp_path):
    (store.data / "settings.toml").write_text('[engine]\nprogram = "hysteroscopy"')
    assert (
        "endoscore train"
        in in_process("run", "--data", store.data, "--source", clip, ok=False).stderr
    )
    install(model, key, store.data)
    with running(store.data, clip, tmp_path / "out.mkv") as box:
        box.ready()
        box.press()
        box.until(lambda status: status.outlines)
        box.press("--long")
        time.sleep(2)
        box.signal_scorer(signal.SIGSTOP)
        hung_at = box.shared.ring.written
        time.sleep(1)
        box.signal_scorer(signal.SIGCONT)
        box.process.wait(40)
    colours = np.array([ImageColor.getrgb(one) for one in (NEOPLASTIC_COLOUR, *OTHER_COLOURS[:2])])
    with av.open(str(tmp_path / "out.mkv")) as file:
        pictures = [
            frame.to_ndarray(format="rgb24")[SMALL_PICTURE.slices] for frame in file.decode(video=0)
        ]
    outlined = [
        (np.abs(one[::2, ::2, None] - colours).sum(-1).min(-1) < 30).sum() > 100
        for one in pictures[:130]
    ]
    assert all(outlined[hung_at - 15 : hung_at - 1])
    assert not any(outlined[hung_at + 5 : hung_at + 9])
    assert outlined[-1]

    with serving(store.data) as address, touchscreen(browser, address) as page:
        page.goto("/cases/1")
        expect(page.locator(".strip a")).to_have_count(3)
        for answer, label in (("No", "benign diffuse"), ("Yes", "neoplastic")):
            tap(page, "Report")
            tap(page.locator("[data-about=menopause]"), answer)
            inspect(page, "factors")
            tap(page, "Pictures")
            expect(page.locator("#shown")).to_contain_text(f"model: {label}")
        tap(page, "benign focal")
        expect(page.locator("#shown")).to_contain_text("you: benign focal")
        inspect_at_each_size(page, "lesions")
    client = client_of(store.data)
    assert sign(client, 1).status_code == 303
    text = pdf_text(*exported(store, "pdf"))
    assert all(
        part in text for part in ("benign focal neoplastic", "menopause yes", clinical.CAUTION)
    )
    assert len(fhir_resources(exported(store, "fhir")[0].read_bytes())["Observation"]) == 2
    for path in exported(store, "dicom"):
        check_dicom(path)
    in_process(
        "corrections",
        "--data",
        store.data,
        "--program",
        "hysteroscopy",
        "--out",
        tmp_path / "lessons",
    )
    assert [(one.labels, one.factors) for one in read_boxes(tmp_path / "lessons")] == [
        (("benign focal",), {"menopause": 1})
    ]
    client.send("/cases/1/amend")
    client.send("/cases/1/answer", item=1, key="label", choice="rejected")
    client.send("/cases/1/answer", item=1_000_000, key="label", choice="neoplastic")
    sign(client, 1, reason="Findings completed")
    assert "not histology: neoplastic." in exported(store, "text")[0].read_text()
    assert clinical.CAUTION in exported(store, "text")[0].read_text()
    assert len(exported(store, "dicom")) == 2  # the report, and the clinician's own photograph
