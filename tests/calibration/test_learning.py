"""From corrections on two boxes, through the hub, to a better engine and back."""

import csv
import io
import os
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest
import torch
from PIL import Image

from endoscore.calibration.training.loop import TrainingConfig, optimise
from endoscore.calibration.training.network import Network
from endoscore.edge.media import phantom
from endoscore.edge.programs.colitis.scorer import Scorer
from endoscore.edge.programs.registry import open_bundle
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.sharing import contribution
from endoscore.edge.store.procedures import Store
from endoscore.engines import archive, signing
from tests.browsing import inspect_at_each_size, serving, tap, touchscreen
from tests.cases import store_still
from tests.drawn import save, write_table
from tests.forms import client_of, sign
from tests.support import (
    ENDOSCORE,
    ROOT,
    compiled,
    free_port,
    in_process,
    read_rgb,
)
from tests.untrained import TINY, from_scratch


def correct(store, bundle, scorer, path, number, grade):
    """One patient, whose picture the clinician regrades and signs through the web app."""
    client = client_of(store.data)
    client.send("/patient", name="Zoë Secret", number=f"P{number}", newest=10**6)
    procedure = store_still(store, bundle, scorer, read_rgb(path))
    client.send(
        f"/cases/{procedure}/edit",
        kind="grade",
        value=grade,
        start=store.pictures(procedure)[0].time,
    )
    assert sign(client, procedure, grade=grade).status_code == 303


@contextmanager
def hub_at(folder):
    command = [*ENDOSCORE, "hub", "serve", "--data", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield "".join(process.stdout.readline() for _ in range(3))
        finally:
            process.terminate()


def torchrun(folder, *arguments):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        f"--master-port={free_port()}",
    ]
    environment = os.environ | {
        "LD_PRELOAD": str(compiled("loopback.c", folder / "loopback.so")),
        "GLOO_SOCKET_IFNAME": "lo",
    }
    command = [*launcher, "--master-addr=127.0.0.1", "-m", "tests.untrained", *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_two_boxes_teach_an_engine_that_is_installed_and_rolled_back(
    bundle, scorer, stills, key, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "nice", lambda _: None)
    hub, boxes = ("--data", "hub"), [tmp_path / "north", tmp_path / "south"]
    with hub_at(tmp_path / "hub") as settings, ExitStack() as stack:
        for place, box in enumerate(boxes):
            in_process("engine", "trust", f"{key}.pub", "--data", box)
            store = stack.enter_context(closing(Store(box)))
            # These clinics call a grade lower what the starter's graders called 2 or 3.
            for number in range(20):
                grade = 2 + number % 2
                correct(
                    store,
                    bundle,
                    scorer,
                    stills[str(grade)][20 * place + number],
                    number,
                    grade - 1,
                )
            (box / "settings.toml").write_text(settings)
            assert "not opted" in in_process("share", "send", "--data", box, ok=False).stderr
            (box / "settings.toml").write_text(settings + "share = true\n")
            assert "not trusted" in in_process("share", "send", "--data", box, ok=False).stderr
            in_process("share", "identity", "--data", box, "--out", f"{box.name}.pub")
            in_process("hub", "enrol", f"{box.name}.pub", "--site", box.name, *hub)
        for count in (20, 0):
            assert f"Sent {count} " in in_process("share", "send", "--data", "north").stderr
        in_process("share", "export", "--data", "south", "--out", "stick")
        for count in (20, 0):
            assert f"{count} new" in in_process("hub", "import", "stick", *hub).stderr
        assert "40 pictures" in in_process("hub", "dataset", "--out", "pooled", *hub).stderr

        trained = torchrun(
            tmp_path, "train", tmp_path / "pooled", "--out", tmp_path / "trained", *TINY
        )
        assert trained.returncode == 0, trained.stderr
        assert trained.stderr.count("Wrote") == 1
        rows = [{"file": path, "grade": grade} for grade in "13" for path in stills[grade][-15:]]
        worse = in_process(
            "compare", "trained", write_table(tmp_path / "reference.csv", rows), ok=False
        )
        assert "worse on held-out" in worse.stderr
        [comparison] = in_process("refine", "pooled", "--out", "refined", "--json").records
        assert comparison["held_out"]["error"]["change"][1] < 0
        assert "Better:" in (tmp_path / "comparison.html").read_text()

        in_process("engine", "pack", "refined", "--key", key, "--out", "release")
        in_process("hub", "publish", "release", *hub)
        fetched = in_process("engine", "fetch", "--data", "north").stderr.split()[-3]
        for box, file in (("north", fetched), ("south", "release")):
            assert len(in_process("engine", "list", "--data", box, "--json").records) == 1
            in_process("engine", "install", file, "--data", box)
            active = in_process("engine", "list", "--data", box, "--json").records[0]
            assert active["id"] == open_bundle(tmp_path / "refined").id
        assert "nothing newer" in in_process("engine", "fetch", "--data", "north").stderr
        before, after = (
            in_process("score", *stills["2"][100:120], "--json", *model).records
            for model in ([], ["--model", active["path"]])
        )
        assert (
            np.mean(
                [
                    (new["severity"] or 0) - (old["severity"] or 0)
                    for old, new in zip(before, after, strict=True)
                ]
            )
            < -0.3
        )
        assert bundle.id in in_process("engine", "rollback", "--data", "north").stderr

        pseudonym = in_process("share", "withdraw", "p3", "--data", "south").stdout.strip()
        in_process("hub", "withdraw", "--patient", pseudonym, *hub)
        in_process("hub", "import", "stick", *hub)  # an old stick brings nobody back
        in_process("share", "withdraw", "P4", "--data", "south")
        in_process("share", "send", "--data", "south")
        in_process("hub", "withdraw", "--site", "north", *hub)
        assert in_process("hub", "list", "--json", *hub).records == [
            {"site": "south", "boxes": 1, "patients": 18, "pictures": 18}
        ]
        (boxes[1] / "settings.toml").write_text(
            settings[:-4] + ('00"\n' if settings[-4:-2] != "00" else '11"\n')
        )
        assert "TLS" in in_process("engine", "fetch", "--data", "south", ok=False).stderr

    with (tmp_path / "stick").open("rb") as file:
        payload = signing.verify(contribution.KIND, file, None)[1]
    files = archive.unpack(payload)
    index = files.pop(contribution.INDEX).decode()
    assert not any(part in index for part in ("Secret", "Zo", '"P', "Dr", "2027-"))
    for content in files.values():
        image = Image.open(io.BytesIO(content))
        assert (image.size, [name for name, _ in image.applist]) == ((256, 256), ["APP0"])


def test_refining_refuses_thin_noisy_and_forgetful_lessons(
    store, bundle, scorer, stills, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    correct(store, bundle, scorer, stills["2"][0], 1, 1)
    store_still(store, bundle, scorer, read_rgb(stills["2"][1]))  # never signed
    in_process("backup", "--data", store.data, "--out", "backup.zip", "--unencrypted")
    for source in (store.data, "backup.zip"):
        assert (
            "too little evidence: 1 pictures"
            in in_process("refine", source, "--out", "out", ok=False).stderr
        )
    true = write_table(
        tmp_path / "true.csv",
        [
            {"file": path, "grade": at}
            for at in "123"
            for path in stills[at][: 20 if at == "2" else 8]
        ],
    )
    assert "refused" in in_process("refine", true, "--out", "out", ok=False).stderr
    skewed = write_table(
        tmp_path / "skewed.csv", [{"file": path, "grade": 1} for path in stills["3"][20:50]]
    )
    assert (
        "worse on the reference"
        in in_process("refine", skewed, "--out", "out", "--reference", true, ok=False).stderr
    )
    assert "Do not install it" in (tmp_path / "comparison.html").read_text()
    assert not (tmp_path / "out").exists()


def test_frames_marked_unusable_teach_the_gate_and_the_room_stays_refused(
    scorer, stills, tmp_path, monkeypatch
):
    from skimage.data import astronaut

    def hooded(path):  # a cap on the scope, which the starter has never seen and accepts
        picture = read_rgb(path)
        ring = np.abs(np.hypot(*np.mgrid[-128:128, -128:128]) - 105) < 12
        return np.where(ring[..., None], picture // 2 + 110, picture).astype(np.uint8)

    monkeypatch.chdir(tmp_path)
    rows = [{"file": path, "grade": 2, "usable": "yes"} for path in stills["2"][:20]]
    rows += [
        {"file": save(tmp_path / path.name, hooded(path)), "usable": "no"}
        for path in stills["2"][20:40]
    ]
    in_process("refine", write_table(tmp_path / "lessons.csv", rows), "--out", "out")

    def refused(predict, pictures):
        return np.mean(
            [
                bool(predict.predict_still(predict.locate(Frame.from_rgb(one))).reason)
                for one in pictures
            ]
        )

    taught, unseen = Scorer.on_cpu(open_bundle(tmp_path / "out")), stills["2"][200:220]
    assert refused(taught, map(hooded, unseen)) >= 0.8 > 0.5 >= refused(scorer, map(hooded, unseen))
    assert refused(taught, map(read_rgb, unseen)) <= 0.2
    assert not taught.predict_still(taught.locate(Frame.from_rgb(astronaut()))).in_body


def test_a_killed_run_goes_on_to_the_same_weights(tmp_path):
    def run(checkpoint, killed_at=2):
        def loss(rng):
            steps.append(1)
            return (network(255 * torch.rand(2, 32, 32, 3))[0] - rng.normal()).square().mean()

        def on_progress(done):
            if done >= killed_at:
                raise KeyboardInterrupt

        torch.manual_seed(0)
        network, steps = Network("test_resnet", {"out": 1}, 32), []
        return optimise(
            network, loss, TrainingConfig("", 20, checkpoint=checkpoint), on_progress
        ).state_dict(), len(steps)

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "state", killed_at=0.55)
    (resumed, steps), (unbroken, _) = run(tmp_path / "state"), run(None)
    assert steps == 10
    torch.testing.assert_close(resumed, unbroken)


UCEIS = """
name = "UCEIS"
[descriptors]
vessels = ["normal", "patchy loss", "lost"]
bleeding = ["none", "clots", "some liquid", "frank"]
ulcers = ["none", "erosions", "shallow", "deep"]
"""


def test_uceis_needs_only_labels_and_a_scale(browser, store, tmp_path, monkeypatch):
    from playwright.sync_api import expect

    from endoscore.calibration.programs.colitis import train
    from endoscore.edge.live.session import Session
    from endoscore.edge.live.status import Status
    from endoscore.edge.live.video.badge import Badge

    (tmp_path / "uceis.toml").write_text(UCEIS)
    looks = {
        1: {"vessels": 0, "bleeding": 1, "ulcers": 0},
        21: {"vessels": 2, "bleeding": 2, "ulcers": 3},
    }
    rows = [
        {"file": save(tmp_path / f"{start}-{at}.jpg", phantom.view_at(start + at / 5)), **levels}
        for start, levels in looks.items()
        for at in range(20)
    ]
    monkeypatch.setattr(train, "DRAWS", 14)
    out, options = tmp_path / "uceis", ("--scale", tmp_path / "uceis.toml", *TINY)
    with from_scratch():
        in_process("train", write_table(tmp_path / "labels.csv", rows), "--out", out, *options)
    mild, severe = in_process(
        "score", tmp_path / "1-3.jpg", tmp_path / "21-3.jpg", "--model", out, "--json"
    ).records
    assert mild["score"] < 4 < severe["score"]
    assert sum(severe["evidence"][0]["descriptors"].values()) == severe["score"]
    assert list(severe["evidence"][0]["descriptors"]) == list(looks[21])

    bundle = open_bundle(out)
    session = Session(store, bundle, Scorer.on_cpu(bundle).analyser, Status())
    session.act("short")
    for time in session._recorder.origin + np.arange(0, 3, 0.1):
        session.keep(
            *session.see(Frame.from_rgb(phantom.view_at(21 + time % 1e3 % 3), time), lambda: True)
        )
    assert int(Badge(time).look(session.status(time)._replace(beat=time), True, time).symbol) > 4
    session.act("short")
    with serving(store.data) as address, touchscreen(browser, address) as page:
        page.goto("/cases/1")
        expect(page.locator("h1")).to_contain_text("UCEIS")
        for descriptor, name in zip(looks[21], ("2 lost", "3 frank", "3 deep"), strict=True):
            tap(page, f"{descriptor} {name}")
            key = page.get_by_role("button", name=f"{descriptor} {name}")
            expect(key).to_have_attribute("aria-pressed", "true")
        expect(page.locator("h1")).to_contain_text("UCEIS 8")
        inspect_at_each_size(page, "uceis")
    assert sign(client_of(store.data), 1, grade=8).status_code == 303
    in_process("corrections", "--data", store.data, "--out", tmp_path / "lessons")
    [lesson] = csv.DictReader((tmp_path / "lessons/labels.csv").read_text().splitlines())
    assert [lesson[name] for name in looks[21]] == ["2", "3", "3"]
