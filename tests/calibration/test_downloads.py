"""A public set's archive is taken only from a verified server, and only if it is the right one."""

import hashlib
import io
import zipfile
from dataclasses import replace
from importlib.metadata import version

import pytest
from PIL import Image

from endoscore.calibration.data.downloads import download
from endoscore.calibration.programs.colitis import public
from endoscore.errors import InputError
from tests.servers import answering, certificate


def ignore(_):
    return ignore


def test_an_incomplete_chain_is_refused_and_its_advice_works(tmp_path, monkeypatch):
    root = certificate(tmp_path, "root")
    intermediate = certificate(tmp_path, "intermediate", root)
    server = certificate(tmp_path, "server", intermediate)
    monkeypatch.setenv("SSL_CERT_FILE", str(root))
    path = tmp_path / "set.zip"
    with answering(lambda _: (200, b"whole"), server) as (url, requests):
        with pytest.raises(InputError, match=r"incomplete.*browser.*set\.zip.*SSL_CERT_FILE"):
            download(url, path, ignore)
        assert (requests, path.exists()) == ([], False)
        (tmp_path / "chain.pem").write_bytes(root.read_bytes() + intermediate.read_bytes())
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "chain.pem"))
        download(url, path, ignore)
    assert path.read_bytes() == b"whole"
    assert requests[0].headers["User-Agent"] == f"endoscore/{version('endoscore')}"


def test_a_certificate_for_another_name_is_refused(tmp_path, monkeypatch):
    server = certificate(tmp_path, "server", names="DNS:elsewhere.example")
    monkeypatch.setenv("SSL_CERT_FILE", str(server))
    with answering(lambda _: (200, b""), server) as (url, requests):
        with pytest.raises(InputError, match="mismatch") as refused:
            download(url, tmp_path / "set.zip", ignore)
        assert not requests
    assert "incomplete" not in str(refused.value)


def test_an_archive_is_unpacked_only_if_it_has_its_checksum(tmp_path):
    content = io.BytesIO()
    with (
        zipfile.ZipFile(content, "w") as zipped,
        zipped.open("ulcerative-colitis-grade-2/a.jpg", "w") as picture,
    ):
        Image.new("RGB", (64, 64), "red").save(picture, "JPEG")
    [official] = public.named("hyperkvasir")
    [name] = official.archives
    with answering(lambda _: (200, content.getvalue())) as (url, _):
        with pytest.raises(InputError, match="SHA-256"):
            public.load([official], tmp_path, url, ignore)
        assert [path.name for path in tmp_path.iterdir()] == [name]
        ours = replace(official, sha256={name: hashlib.sha256(content.getvalue()).hexdigest()})
        assert len(public.load([ours], tmp_path, url, ignore).examples) == 1
