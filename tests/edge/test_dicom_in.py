"""DICOM gives the same result as the plain file."""

import io
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, FileMetaDataset, encaps, uid

from endoscore.edge.media import phantom
from tests.footage import SEVERE, screens_of, write_video
from tests.support import in_process


def scored(path):
    [record] = in_process("score", path, "--json").records
    return record | {"input": None}


def wrapped(path, syntax, fragments, frames, size=(640, 360)):
    made = Dataset()
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = syntax
    made.SOPClassUID, made.SOPInstanceUID = uid.VideoEndoscopicImageStorage, uid.generate_uid()
    made.Columns, made.Rows, made.NumberOfFrames, made.FrameTime = *size, frames, 100
    made.SamplesPerPixel, made.PhotometricInterpretation = 3, "YBR_FULL_422"
    made.add_new("PixelData", "OB", encaps.encapsulate(fragments, has_bot=False))
    made.save_as(path, enforce_file_format=True)
    return path


def test_stills_from_dcmtk_score_as_their_sources_do(tmp_path):
    for suffix, options in ((".jpg", []), (".bmp", ["-i", "BMP"])):
        Image.fromarray(phantom.view_at(22)).save(plain := tmp_path / f"a{suffix}")
        subprocess.run(["img2dcm", *options, plain, tmp_path / "a.dcm"], check=True)
        assert scored(plain)["score"] is not None
        assert scored(tmp_path / "a.dcm") == scored(plain)
    (archive := tmp_path / "archive").mkdir()
    shutil.copy(tmp_path / "a.dcm", archive / "IM000001")
    (tmp_path / "a.pdf").write_bytes(b"%PDF-1.4\n")
    subprocess.run(["pdf2dcm", tmp_path / "a.pdf", archive / "report.dcm"], check=True)
    assert scored(archive) == scored(plain)


@pytest.mark.parametrize(
    ("name", "codec", "syntax"),
    [("a.mp4", "libx264", uid.MPEG4HP41F), ("a.mpg", "mpeg2video", uid.MPEG2MPHL)],
)
def test_videos_score_as_their_streams_do(name, codec, syntax, tmp_path):
    plain = write_video(tmp_path / name, screens_of(SEVERE, 2.2), codec=codec)
    content = plain.read_bytes()
    result = scored(wrapped(tmp_path / "a.dcm", syntax, [content[:5000], content[5000:]], 55))
    assert result == scored(plain)
    assert result["score"] >= 2


def test_a_cine_loop_is_a_video_and_damage_gets_one_line(tmp_path):
    frames = []
    for _, screen in screens_of(SEVERE, 2.5, fps=10):
        Image.fromarray(np.asarray(screen)).save(content := io.BytesIO(), "JPEG", quality=95)
        frames.append(content.getvalue())
    loop = wrapped(tmp_path / "a.dcm", uid.JPEGBaseline8Bit, frames, len(frames))
    assert (scored(loop)["frames"], scored(loop)["seconds"], scored(loop)["score"] >= 2) == (
        25,
        2.4,
        True,
    )
    (tmp_path / "b.dcm").write_bytes(loop.read_bytes()[:200])
    huge = wrapped(tmp_path / "c.dcm", uid.JPEGBaseline8Bit, frames[:1], 1, (60_000, 60_000))
    assert len(in_process("score", tmp_path / "b.dcm", ok=False).stderr.splitlines()) == 1
    assert "over the limit" in in_process("score", huge, ok=False).stderr
