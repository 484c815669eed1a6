"""Training, from a public set's archives to a bundle that scores."""

import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from calibration import export
from calibration.colitis import public
from calibration.colitis.batches import Batches
from calibration.colitis.distilling import fit
from calibration.colitis.pool import Kind, build_pool
from calibration.datasets import Example, read_wall
from calibration.loop import Recipe
from calibration.network import V1_WEIGHTS, create_backbone, grader
from edge.video import phantom
from engines.bundle import CARD, WEIGHTS
from tests.support import endoscore, records, refusal

DRAWN_AT = (2, 10, 17, 23)  # when the phantom shows each degree of inflammation


def test_v2_starts_as_the_same_function_as_the_apache_licensed_v1():
    v1 = timm.create_model(V1_WEIGHTS, pretrained=True, num_classes=0).eval()
    v2 = create_backbone("convnextv2_atto", pretrained=True).eval()
    pictures = torch.randn(2, 3, 192, 192, generator=torch.Generator().manual_seed(0))
    assert any(".grn." in name for name in v2.state_dict())
    torch.testing.assert_close(v2(pictures), v1(pictures), atol=1e-3, rtol=1e-3)


def test_the_exported_form_is_the_same_function_and_blind_to_the_inset(bundle):
    network = export.network_from(bundle.read(WEIGHTS), bundle.manifest.backbone)
    pictures = torch.from_numpy(export.reference_pictures(192))
    covered = pictures.clone()
    covered[:, -60:, :70] = 200
    torch.testing.assert_close(
        export.for_inference(network)(covered), network(pictures), atol=1e-3, rtol=0
    )


@pytest.fixture(scope="module")
def pool(shared, stills):
    graded = [Example(path, path.name, 2) for path in stills["2"][:5]]
    wall = read_wall(shared / "data/polyps/boxes.csv", shared / "data/polyps/small")[:40]
    return build_pool(graded + wall, [], 60)


def test_only_real_usable_pictures_teach_grades(pool):
    assert set(pool.views) == set(range(11))
    assert set(pool.kinds[~np.isnan(pool.grades)]) == {Kind.GRADED, Kind.WALL}
    batch = Batches(pool, torch.device("cpu")).draw(48, np.random.default_rng(0))
    assert batch.grades[batch.views > 0].sum() == 0 < batch.grades[:, 0].sum()
    assert 0 <= batch.varied.min() < batch.varied.max() <= 255


def test_any_backbone_learns_from_a_teacher(pool):
    teacher = grader("test_convnext", 4).eval().requires_grad_(False)
    teacher.grade.bias[3] = 9  # no label is a 3
    student = fit(pool, Recipe("resnet18.a1_in1k", steps=8, batch=6), lambda _: None, [teacher])
    assert (
        student(torch.from_numpy(export.reference_pictures(192)))[0].argmax(1).tolist() == [3] * 4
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
    data = public.load(public.named("both"), tmp_path, url, lambda _: lambda _: None)
    assert [start > 0 for start in starts[-6:]] == [False, True] * 3
    assert {one.group for one in data.test} == {"patient_7", "patient_8"}
    assert sorted(one.grade for one in data.examples if one.path.suffix == ".jpg") == [1.5, 3]
    assert (len(data.examples), len(data.weak), len(data.faults)) == (26, 1, 1)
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


def test_training_on_limuc_gives_a_bundle_that_scores(mirror, tmp_path):
    out, options = (
        tmp_path / "out",
        ("--archives", tmp_path, "--mirror", mirror[0], "--accept-terms"),
    )
    done = endoscore(
        "train", "limuc", "--program", "colitis", "--out", out, "--minutes", "0.6", *options
    )
    assert "quadratic weighted kappa" in done.stdout
    assert "0.868" in done.stdout
    assert "On 8 pictures" in (out / CARD).read_text()
    assert len(records("score", tmp_path / "test_set", "--model", out)) == 8
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in out.iterdir())
    assert "already exists" in refusal("train", tmp_path / "test_set", "--out", out)
