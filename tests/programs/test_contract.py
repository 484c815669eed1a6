"""What every program must do: score, review, sign, amend, cancel, retract, export and learn."""

import re
import sys
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from flask import Flask

import endoscore
from endoscore.calibration import programs as learners
from endoscore.edge import programs
from endoscore.edge.live import session as sessions
from endoscore.edge.live.status import Status
from endoscore.edge.media import phantom
from endoscore.edge.programs.registry import open_bundle, program_class, program_names
from endoscore.edge.review.case import Case
from endoscore.edge.scoring.analysis import CpuAnalyser
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.store.history import RETRACTED
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from tests.drawn import save
from tests.forms import client_of, sign
from tests.handmade import handmade_bundle
from tests.support import ROOT, in_process
from tests.validators import check_dicom, exported, fhir_resources, pdf_text

FIFTH = ROOT / "tests/fifth"
HYSTEROSCOPY = {
    "fields": {"classes": ("EC", "polyp"), "neoplastic": ("EC",), "min_confidence": 0.5},
    "outputs": {
        "proof": [0],
        "view_logits": [9, 0],
        "boxes": [[0.3, 0.3, 0.6, 0.6]],
        "class_logits": [[0, 0, 9]],
    },
    "other_inputs": {"factors": (1, 10)},
}
SKIN = {
    "fields": {"signs": [{"key": "erythema", "levels": tuple("0123"), "graded": True}]},
    "outputs": {"logits": [9, -9, -9]},
}
EMA = {
    "fields": {
        "method": "network",
        "classes": ("neg", "pos"),
        "positive": ("pos",),
        "negative": ("neg",),
        "unsharp": (2, 1),
        "field_size": (600, 480),
        "temperature": 1,
        "min_confidence": 0.9,
    },
    "outputs": {"logits": [9, 0]},
}


class Clinic(NamedTuple):
    """A model for a program, and two corrections that a clinician might make in turn."""

    model: dict | None
    key: str
    choices: tuple[str, str]


CLINICS = {
    "colitis": Clinic(None, "grade", ("3", "1")),
    "hysteroscopy": Clinic(HYSTEROSCOPY, "label", ("EC", "polyp")),
    "skin": Clinic(SKIN, "erythema", ("3", "2")),
    "ema": Clinic(EMA, "label", ("pos", "neg")),
    "stool_chart": Clinic({"fields": {}, "outputs": {"logits": [9, 0]}}, "label", ("pale", "dark")),
}


@pytest.fixture(autouse=True)
def fifth_program(monkeypatch):
    """Its two folders and its template are all that is added."""
    for package, top in ((programs, "edge"), (learners, "calibration")):
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(FIFTH / top / "programs")])
    create = Flask.create_jinja_environment

    def with_its_template(app):
        app.jinja_loader.searchpath.append(str(FIFTH / "templates"))
        return create(app)

    monkeypatch.setattr(Flask, "create_jinja_environment", with_its_template)
    yield
    for name in [name for name in sys.modules if ".stool_chart" in name]:
        del sys.modules[name]


def record_video(store, bundle, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(sessions, "time", clock)
    analyser = CpuAnalyser(OnnxRunner.open(bundle), bundle.manifest.input_size)
    now = 1000.0
    session = sessions.Session(store, bundle, analyser, Status())
    session.act("start")
    for seconds in np.arange(0.2, 3, 0.2):
        now = 1000 + seconds
        session.keep(*session.see(Frame.from_rgb(phantom.view_at(seconds), now), lambda: True))
    session.act("stop")


def test_the_contract_covers_every_program():
    assert program_names() == sorted(CLINICS)


@pytest.mark.parametrize("name", CLINICS)
def test_from_a_file_to_a_record_and_back_to_a_data_set(name, store, tmp_path, monkeypatch):
    clinic, program = CLINICS[name], program_class(name)
    first, second = clinic.choices
    bundle = handmade_bundle(tmp_path / "model", name, **clinic.model) if clinic.model else None
    bundle = bundle or open_bundle()
    picture = save(tmp_path / "picture.png", phantom.view_at(2))
    result = endoscore.score(picture, model=bundle.path).to_dict()
    assert [result] == in_process("score", picture, "--model", bundle.path, "--json").records
    if program.MANIFEST.LIVE:
        record_video(store, bundle, monkeypatch)
    else:
        in_process("score", picture, "--model", bundle.path, "--data", store.data)
    client = client_of(store.data)

    def done(response):
        assert response.status_code < 400, response.text
        return response

    def correct(choice):
        page = done(client.get("/cases/1")).text
        shown = re.search(r'data-time="([\d.]+)"', page)[1]
        if clinic.key == "grade":
            done(client.send("/cases/1/edit", kind="grade", value=choice, start=shown))
        else:
            done(client.send("/cases/1/answer", item=shown, key=clinic.key, choice=choice))

    def sign_as(choice, **form):
        done(sign(client, 1, **form, **({"grade": choice} if clinic.key == "grade" else {})))

    def learned():
        out = tmp_path / f"annotations {len(list(tmp_path.iterdir()))}"
        in_process("corrections", "--data", store.data, "--program", name, "--out", out)
        header, *rows = (line.split(",") for line in (out / "labels.csv").read_text().splitlines())
        columns = [place for place, column in enumerate(header) if column.startswith(clinic.key)]
        return out, [row[place] for row in rows for place in columns]

    def status():
        [report] = fhir_resources(exported(store, "fhir")[0].read_bytes())["DiagnosticReport"]
        return report["status"]

    correct(first)
    assert learned()[1] == []
    sign_as(first)
    dataset, labels = learned()
    assert labels == [first]
    assert endoscore.evaluate(dataset, model=bundle.path).to_dict()
    if program.examination:
        assert status() == "final"
        assert "Signed by Dr Test" in pdf_text(*exported(store, "pdf"))
        for path in exported(store, "dicom"):
            check_dicom(path)
    else:
        assert f",{first}," in exported(store, "csv")[0].read_text()

    signed = Case(store, 1, "").assess().results()
    done(client.send("/cases/1/amend"))
    correct(second)
    done(client.send("/cases/1/cancel"))
    assert Case(store, 1, "").assess().results() == signed

    done(client.send("/cases/1/amend"))
    correct(second)
    sign_as(second, reason="Grade reconsidered")
    assert learned()[1] == [second]
    assert not program.examination or status() == "amended"

    done(client.send("/cases/1/amend"))
    sign_as(second, reason=RETRACTED)
    assert learned()[1] == []
    assert not program.examination or status() == "entered-in-error"
    for page in ("/history", "/cases/1"):
        assert "Withdrawn" in done(client.get(page)).text
        assert 'class="grade' not in client.get(page).text
    if not program.examination:
        assert client.get("/cases/1/report.csv").status_code == 409


def test_the_fifth_program_is_trained_by_the_same_command(tmp_path):
    for label, level in (("dark", 90), ("pale", 200)):
        save(tmp_path / f"{label}.png", np.full((99, 99, 3), level))
    (tmp_path / "labels.csv").write_text("file,label\ndark.png,dark\npale.png,pale\n")
    in_process("train", tmp_path, "--program", "stool_chart", "--out", tmp_path / "out")
    assert endoscore.evaluate(tmp_path, model=tmp_path / "out").to_dict() == {"accuracy": 1}


def shared_files():
    for top in ("endoscore", "engines", "edge", "calibration", "webui"):
        for path in (ROOT / top).rglob("*") if top != "endoscore" else (ROOT / top).glob("*.py"):
            own = "programs" in path.parts[:-1] and path.parent.name != "programs"
            own |= path.parent.parts[-2:] == ("templates", "programs")
            if path.suffix in (".py", ".html", ".js", ".css") and not own:
                yield path


def test_shared_code_names_no_program():
    names = re.compile(r"(?i)(?<![a-z])(colitis|hysteroscopy|skin|ema)(?![a-z])")
    allowed = (
        "Grade ulcerative colitis",  # what the product says of itself
        "DEFAULT 'colitis'",  # the migrations of cases that are stored already
        "WHERE program = 'colitis';",
    )
    naming = [
        f"{path.relative_to(ROOT)}: {line.strip()}"
        for path in shared_files()
        if path.name != "out_of_body.py"  # which draws a patient's skin, as a thing to refuse
        for line in path.read_text().splitlines()
        if names.search(line) and not any(words in line for words in allowed)
    ]
    assert naming == []


def test_only_the_stores_write_sql():
    statement = re.compile(r"\b(SELECT |INSERT |UPDATE \w+ SET|DELETE FROM)")
    writing = [path for path in shared_files() if statement.search(path.read_text())]
    assert writing
    assert [path for path in writing if "store" not in (path.stem, path.parent.name)] == []
