"""Skin signs, from raters' labels to the record."""

import io
import threading

import cv2
import numpy as np
import pillow_heif
import pytest
import torch
from fhir.resources.R4B.observation import Observation
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from playwright.sync_api import expect

from endoscore.calibration.programs.skin import train
from endoscore.calibration.programs.skin.evaluation import balanced_accuracy, rmae, why_withheld
from endoscore.calibration.programs.skin.labels import read_ratings
from endoscore.edge.media.photographs import read_photograph
from endoscore.edge.programs.registry import open_bundle
from endoscore.edge.programs.skin import signs
from endoscore.edge.programs.skin.manifest import Sign
from endoscore.edge.programs.skin.reader import why_unreadable
from endoscore.errors import InputError
from endoscore.webui import pictures
from tests import drawn
from tests.browsing import inspect_at_each_size, serving, tap, touchscreen, type_in
from tests.forms import client_of, sign
from tests.support import in_process, install
from tests.untrained import TINY, from_scratch
from tests.validators import check_dicom, exported, fhir_resources, pdf_text

GRADED = Sign(key="edema", levels=tuple("0123"), graded=True)


@pytest.fixture(scope="module")
def ratings(tmp_path_factory):
    return drawn.skin_set(tmp_path_factory.mktemp("skin"), 120)


@pytest.fixture(scope="module")
def model(ratings):
    """A tiny network, which learns the plainest signs and must withhold the rest."""
    with from_scratch(), pytest.MonkeyPatch.context() as patched:
        patched.setattr(train, "INPUT_SIZE", 64)
        patched.setattr(train, "DRAWS", 40)
        patched.setattr(train, "HEAD_LEARNING_RATE", 0.01)
        in_process(
            "train", ratings, "--program", "skin", "--out", ratings.with_name(".model"), *TINY
        )
    return ratings.with_name(".model")


def test_the_published_examples_of_the_metrics():
    assert rmae(np.arange(4), np.array([0.5, 1, 1.5, 2]), GRADED) == pytest.approx(16.67, abs=0.01)
    palsy = Sign(key="facial_palsy", levels=tuple("123456"), graded=True)
    assert rmae(np.array([2, 4, 6]), np.array([3, 4, 5]), palsy) == pytest.approx(13.33, abs=0.01)
    edges, truth = Sign(key="edges", levels=tuple("abc"), graded=False), np.repeat([0, 1, 2], 10)
    predicted = np.where(np.arange(30) % 10 < np.repeat([9, 5, 4], 10), truth, (truth + 1) % 3)
    assert balanced_accuracy(truth, predicted, edges) == pytest.approx(60)
    assert "not over" in why_withheld(edges, 60, 33, 30)
    assert "constant" in why_withheld(GRADED, 15, 15, 30)
    assert all(why_withheld(GRADED, value, 30, 30) for value in (20, np.nan))
    assert not why_withheld(GRADED, 19.9, 30, 30)


@given(st.lists(st.floats(-8, 8), min_size=3, max_size=3), st.integers(0, 3))
def test_the_corn_loss_is_the_likelihood_of_what_is_reported(logits, grade):
    probabilities = signs.probabilities_of(np.array(logits), GRADED)
    loss = train.corn_loss(torch.tensor([logits]), torch.eye(4)[[grade]])
    assert (probabilities.sum(), float(loss) * min(grade + 1, 3)) == pytest.approx(
        (1, -np.log(probabilities[grade])), abs=1e-3
    )


def test_ratings_as_a_clinic_saves_them_give_one_consensus(ratings):
    table = ratings.with_name("clinic.txt")
    table.write_text(
        "\ufeffAudit 2026;;\n\n"
        "File;Patient;Rater;Erythema (0-4);Oedema;Facial palsy;Edges;Fitzpatrick\n"
        "0.jpg;1;A;1;n/a;IV;Diffuse;III\n0.jpg;1;B;3;2,0;iv;diffuse \n"
        "0.jpg;1;C;1;3;;Delimited\n;;\n"
        "1.jpg;2;A;0;;;diffuse\n1.jpg;2;B;0;;;delimited\n"
    )
    signs, (first, second) = read_ratings([table])
    assert [(one.key, one.scale) for one in signs] == [
        ("erythema", "0-4"),
        ("edema", "0-3"),
        ("facial_palsy", "1-6"),
        ("edges", "delimited, diffuse"),
    ]
    assert ([first.consensus(one) for one in signs], first.tone) == ([1, 2.5, 3, 1], "3")
    assert [second.consensus(one) for one in signs] == [0, None, None, None]
    for text, cause in (
        ("edema\n0.jpg,A,4", "from 0 to 3"),
        ("edema\n0.jpg,A,1\n0.jpg,a,2", "two values"),
        ("redness\n0.jpg,A,1", "no column is a sign"),
    ):
        table.write_text(f"file,rater,{text}")
        with pytest.raises(InputError, match=cause):
            read_ratings([table])
    table.write_text("file,erythema\n0.jpg,3")
    assert [(one.scale, one.scale_is_stated) for one in read_ratings([table])[0]] == [
        ("0-3", False)
    ]


def test_a_sign_is_reported_only_if_it_passed(model, ratings, tmp_path):
    signs = open_bundle(model).manifest.signs
    passed = {one.key for one in signs if not one.withheld}
    assert len(signs) == 13 > len(passed) > 0
    [result] = in_process("score", ratings.with_name("0.jpg"), "--model", model, "--json").records
    assert set(result["signs"]) == passed == {one.key for one in signs} - set(result["withheld"])
    assert all({"code", "system", "value", "scale"} <= set(one) for one in result["signs"].values())
    assert len([Observation.model_validate(one) for one in result["fhir"]]) == len(passed)
    fresh = drawn.skin_set(tmp_path, 24, seed=1)
    [metrics] = in_process(
        "evaluate", fresh, "--model", model, "--json", "--report", tmp_path / "a.html"
    ).records
    erythema = metrics["signs"]["erythema"]
    assert erythema["interval"][0] <= erythema["rmae"] <= erythema["interval"][1]
    assert set(erythema["by_skin_tone"]) == {"1", "3", "5"}
    assert 0 < erythema["between_raters"] < erythema["constant"]
    assert erythema["moves_with_lighting"] > 0 < erythema["moves_with_rotation"]
    assert "endoscore train" in in_process("score", tmp_path, "--program", "skin", ok=False).stderr


def test_phone_pictures_are_read_upright_and_poor_ones_get_advice(shared, tmp_path):
    for path in (shared / "data/views/skin").iterdir():
        photograph = read_photograph(path)
        assert why_unreadable(photograph, 224) == why_unreadable(photograph // 2, 224) == ""
        corrupted = {
            "blurred": cv2.GaussianBlur(photograph, (0, 0), len(photograph) / 80),
            "too dark": photograph // 7,
            "overexposed": cv2.convertScaleAbs(photograph, alpha=400 / photograph.mean()),
            "too small": photograph[:200],
        }
        assert all(
            why_unreadable(picture, 224).startswith(cause) for cause, picture in corrupted.items()
        )
    upright, exif = Image.fromarray(photograph).resize((2400, 1800)), Image.Exif()
    exif[0x0112] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    upright.rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif, icc_profile=profile)
    pillow_heif.from_pillow(upright.resize((400, 300)).rotate(90, expand=True)).save(
        tmp_path / "a.HEIC", exif=exif.tobytes()
    )
    for name in ("a.jpg", "a.HEIC"):
        found = read_photograph(tmp_path / name)
        assert np.abs(np.asarray(upright.resize(found.shape[1::-1]), int) - found).mean() < 5


def test_the_endpoint_has_limits_and_the_apps_rules(model, ratings, key, store, monkeypatch):
    client, photograph = client_of(store.data), ratings.with_name("0.jpg").read_bytes()
    assert "endoscore train" in client.post("/api/skin", data=photograph).json["error"]
    install(model, key, store.data)
    [expected] = in_process("score", ratings.with_name("0.jpg"), "--model", model, "--json").records
    for body in (photograph, {"photo": (io.BytesIO(photograph), "a.jpg")}):
        assert client.post("/api/skin", data=body).json["signs"] == expected["signs"]
    as_curl_does = {"content_type": "application/x-www-form-urlencoded", "data": photograph}
    assert client.post("/api/skin", **as_curl_does).status_code == 200
    for status, options in (
        (422, {"data": b"not a picture"}),
        (413, {"data": bytes(30_000_001)}),
        (403, {"data": photograph, "headers": {"Origin": "http://localhost:9"}}),
        (403, {"data": photograph, "base_url": "https://localhost"}),
    ):
        answer = client.post("/api/skin", **options)
        assert (answer.status_code, list(answer.json)) == (status, ["error"])
    monkeypatch.setattr(pictures, "READ_WITHIN_S", 0.05)
    pictures._worker.submit((stuck := threading.Event()).wait)
    assert client.post("/api/skin", data=photograph).status_code == 504
    stuck.set()
    assert not list(store.newest_first())


def test_a_photograph_is_added_corrected_scored_and_exported(
    model, ratings, key, browser, store, tmp_path
):
    install(model, key, store.data)
    exif = Image.Exif()
    exif[0x010E] = "Secret Street 1"
    Image.open(ratings.with_name("0.jpg")).save(tmp_path / "a.jpg", exif=exif)
    Image.new("RGB", (300, 300)).save(tmp_path / "dark.jpg")
    with serving(store.data) as address, touchscreen(browser, address) as page:
        page.goto("/")
        tap(page, "Skin")
        inspect_at_each_size(page, "add", "add pictures")
        page.locator("[type=file]").set_input_files([tmp_path / "a.jpg", tmp_path / "dark.jpg"])
        expect(page.locator("[role=alert]")).to_contain_text("too dark. Retake")
        for question, choice in (
            ("region", "arms"),
            ("erythema", "3"),
            ("induration", "2"),
            ("desquamation", "1"),
        ):
            page.locator(f".topics [href$='question={question}']").tap()
            keys = page.locator(f"form:has([value={question}])")
            keys.locator(f"button[value='{choice}']").tap()
            expect(keys.locator("[aria-pressed=true]")).to_contain_text(choice)
        inspect_at_each_size(page, "skin")
        tap(page, "Report")
        page.get_by_text("PASI").tap()
        for region, area in (("Head", "0"), ("Arms", "35"), ("Trunk", "0"), ("Legs", "0")):
            type_in(page, f"{region}: area", area)
            expect(page.locator(f"[name='{region.lower()}.area']")).to_have_attribute("value", area)
        expect(page.locator("h1")).to_contain_text("PASI: 3.6")
        inspect_at_each_size(page, "pasi")
        page.goto("/cases/1/index/scorad")
        expect(page.get_by_text("is graded 0-4, and this index needs 0-3")).to_be_visible()
    assert b"Secret" not in (store.data / store.pictures(1)[0].file).read_bytes()
    assert sign(client_of(store.data), 1).status_code == 303
    observations = fhir_resources(exported(store, "fhir")[0].read_bytes())["Observation"]
    values = {
        one["code"]["coding"][0]["code"]: one.get("valueInteger", one.get("valueQuantity"))
        for one in observations
        if "performer" in one
    }
    assert (values["247441003"], values["pasi"]) == (3, {"value": 3.6})
    assert "Erythema 3 (0-4)" in pdf_text(*exported(store, "pdf"))
    for path in exported(store, "dicom"):
        check_dicom(path)
    in_process(
        "corrections", "--data", store.data, "--program", "skin", "--out", tmp_path / "lessons"
    )
    signs, [lesson] = read_ratings([tmp_path / "lessons"])
    assert [lesson.consensus(one) for one in signs] == [3, 2, 1]
