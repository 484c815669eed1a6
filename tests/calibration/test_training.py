"""Training, from a public set's archives to a bundle that scores."""

import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import product

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from endoscore.calibration.data.datasets import DataSet, Example
from endoscore.calibration.evaluation.metrics import auroc
from endoscore.calibration.export import to_onnx
from endoscore.calibration.programs.colitis import public
from endoscore.calibration.programs.colitis.batches import Batches
from endoscore.calibration.programs.colitis.distilling import fit
from endoscore.calibration.programs.colitis.network import grader, network_from
from endoscore.calibration.programs.colitis.starter.pictures import folds_of, read_pictures
from endoscore.calibration.programs.colitis.training_set import SampleKind, build_training_set
from endoscore.calibration.training.loop import TrainingConfig
from endoscore.calibration.training.network import V1_WEIGHTS, create_backbone
from endoscore.edge.media import phantom
from endoscore.edge.programs.colitis.clinical import VIEWS
from endoscore.engines.bundle import CARD, WEIGHTS
from tests.support import endoscore, in_process, records, refusal

DRAWN_AT = (2, 10, 17, 23)  # when the phantom shows each degree of inflammation


def test_v2_starts_as_the_same_function_as_the_apache_licensed_v1():
    v1 = timm.create_model(V1_WEIGHTS, pretrained=True, num_classes=0).eval()
    v2 = create_backbone("convnextv2_atto", pretrained=True).eval()
    pictures = torch.randn(2, 3, 192, 192, generator=torch.Generator().manual_seed(0))
    assert any(".grn." in name for name in v2.state_dict())
    torch.testing.assert_close(v2(pictures), v1(pictures), atol=1e-3, rtol=1e-3)


def test_the_exported_form_is_the_same_function_and_blind_to_the_inset(bundle):
    network = network_from(bundle.read(WEIGHTS), bundle.manifest.backbone)
    pictures = torch.from_numpy(to_onnx.reference_pictures(192))
    covered = pictures.clone()
    covered[:, -60:, :70] = 200
    torch.testing.assert_close(
        to_onnx.for_inference(network)(covered), network(pictures), atol=1e-3, rtol=0
    )


@pytest.fixture(scope="module")
def pictures(shared):
    return read_pictures(shared / "data")


@pytest.fixture(scope="module")
def training_set(pictures, stills):
    graded = [Example(path, path.name, 2) for path in stills["2"][:5]]
    return build_training_set(
        DataSet(graded, healthy=pictures.healthy[::40], faults=pictures.faults[::60]), 90
    )


def test_the_starter_holds_out_whole_hospitals_and_never_sees_a_check_set(pictures):
    folds, everything = (
        folds_of(pictures),
        (*pictures.examples, *pictures.healthy, *pictures.faults),
    )
    assert not [one for one in everything if {"normal", "second-hospital"} & set(one.path.parts)]
    elsewhere = {
        (one.source, folds[one.group]) for one in everything if "polypgen" in one.path.parts
    }
    assert len(elsewhere) == len(dict(elsewhere)) == 22
    assert {fault for one in everything for fault in one.faults} <= set(VIEWS[1:])


def test_batches_teach_every_view_and_grades_only_where_the_mucosa_shows(training_set):
    assert training_set.views.any(axis=0).all()
    hidden = np.isin(VIEWS, ("blur", "wall contact", "dark", "out of body", "not colitis"))
    batch = Batches(training_set, torch.device("cpu")).draw(48, np.random.default_rng(0))
    unreadable = ~batch.views[:, ~hidden].any(axis=1)
    assert batch.grades[unreadable].sum() == 0 < unreadable.sum()
    assert batch.grades[:, 0].sum() > 0
    assert 0 <= batch.varied.min() < batch.varied.max() <= 255


def test_no_hospitals_tint_tells_the_grade(training_set):
    """Here every healthy picture is far yellower than any inflamed one."""
    healthy = training_set.kinds == SampleKind.HEALTHY
    tinted = np.where(healthy[:, None, None, None], (190, 130, 60), (190, 85, 70)).astype(np.uint8)
    sources = np.where(healthy, "yellow", "red")
    flat = replace(
        training_set,
        pictures=np.broadcast_to(tinted, training_set.pictures.shape).copy(),
        sources=sources,
    )
    torch.manual_seed(0)
    batches = Batches(flat.where(training_set.kinds <= SampleKind.HEALTHY), torch.device("cpu"))
    batch = batches.draw(120, np.random.default_rng(0))
    red, green, _ = batch.varied.mean((1, 2)).T.numpy()
    assert auroc(batch.grades[:, 0].numpy() > 0, green / red) == pytest.approx(0.5, abs=0.15)


def test_any_backbone_learns_from_a_teacher(training_set):
    teacher = grader("test_convnext", 4).eval().requires_grad_(False)
    teacher.grade.bias[3] = 9  # no label is a 3
    student = fit(
        training_set,
        TrainingConfig("resnet18.a1_in1k", steps=8, batch=6),
        lambda _: None,
        [teacher],
    )
    assert (
        student(torch.from_numpy(to_onnx.reference_pictures(192)))[0].argmax(1).tolist() == [3] * 4
    )


def zipped(names_and_grades):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for place, (name, grade) in enumerate(names_and_grades):
            image = Image.fromarray(phantom.view_at(DRAWN_AT[grade] + place / 40)).resize(
                (352, 288)
            )
            image.save(picture := io.BytesIO(), "BMP" if name.endswith("bmp") else "JPEG")
            archive.writestr(name, picture.getvalue())
    return content.getvalue()


def limuc(folder, patients):
    return [
        (f"{folder}/Mayo {at}/UC_patient_{n}_{at}.bmp", at) for n in patients for at in range(4)
    ]


@pytest.fixture(scope="module")
def mirror():
    """Serves small copies of the sets' layouts, and breaks each download halfway once."""
    twice = [(f"extra/train_and_validation_sets/Mayo {at}/UC_patient_1_9.bmp", at) for at in (1, 2)]
    folders = {"cecum": 0, "dyed-lifted-polyps": 0, "polyps": 0}
    folders |= {"ulcerative-colitis-grade-1-2": 1, "ulcerative-colitis-grade-3": 3}
    kvasir = [
        (f"labeled-images/lower-gi-tract/any/{name}/{name}.jpg", at) for name, at in folders.items()
    ]
    archives = {
        "/train_and_validation_sets.zip": zipped(
            limuc("extra/train_and_validation_sets", range(6)) + twice
        ),
        "/test_set.zip": zipped(limuc("test_set", (7, 8))),
        "/hyper-kvasir-labeled-images.zip": zipped(kvasir),
    }
    starts = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            starts.append(start)
            content = archives[self.path][start:]
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content if start else content[: len(content) // 2])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", starts
        server.shutdown()


def test_both_sets_download_with_resume_and_keep_the_official_split(mirror, tmp_path):
    url, starts = mirror
    small_copies = [replace(public_set, sha256={}) for public_set in public.named("both")]
    data = public.load(small_copies, tmp_path, url, lambda _: lambda _: None)
    assert [start > 0 for start in starts[-6:]] == [False, True] * 3
    assert {one.group for one in data.test} == {"patient_7", "patient_8"}
    assert sorted(one.grade for one in data.examples if one.path.suffix == ".jpg") == [1.5, 3]
    assert (len(data.examples), len(data.healthy), len(data.faults)) == (26, 1, 1)
    by_hand = public.load(
        public.named("limuc"), tmp_path, "http://127.0.0.1:1", lambda _: lambda _: None
    )
    assert by_hand.test == data.test


def test_nothing_is_fetched_before_the_terms_are_accepted(mirror, tmp_path):
    options = "--out", tmp_path / "out", "--archives", tmp_path / "sets", "--mirror", mirror[0]
    assert (
        "written permission"
        in endoscore("train", "hyperkvasir", *options, input="n\n", ok=False).stderr
    )
    assert not (tmp_path / "sets").exists()


def test_training_on_limuc_learns_and_gives_a_bundle_that_scores(mirror, tmp_path):
    out = tmp_path / "out"
    options = "--archives", tmp_path, "--mirror", mirror[0], "--accept-terms"
    done = endoscore("train", "limuc", "--program", "colitis", "--out", out, *options)
    assert "quadratic weighted kappa" in done.stdout
    assert "0.868" in done.stdout
    assert "On 8 pictures" in (out / CARD).read_text()
    scored = records("score", tmp_path / "test_set", "--model", out)
    healthy, severe = ([one["severity"] for one in part] for part in (scored[:2], scored[-2:]))
    assert len(scored) == 8
    assert min(severe) > max(healthy) + 0.5
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in out.iterdir())
    assert "already exists" in refusal("train", tmp_path / "test_set", "--out", out)


def test_a_model_that_is_no_better_than_a_constant_is_not_recommended(tmp_path):
    for patient, grade in product(range(10), (0, 2)):
        (folder := tmp_path / f"Mayo {grade}").mkdir(exist_ok=True)
        Image.fromarray(phantom.view_at(patient / 2)).save(folder / f"patient{patient}.jpg")
    done = in_process("train", tmp_path, "--out", tmp_path / "out", "--minutes", "0.1")
    assert "do not use it" in done.stderr
    assert "Use it with" not in done.stderr
    assert "Do not use this model" in (tmp_path / "out" / CARD).read_text()
