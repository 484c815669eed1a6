"""Read DICOM stills and videos with the decoders that plain files get, so both score alike."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import cv2
from pydicom import Dataset, dcmread, encaps, uid
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import iter_pixels

from endoscore.edge.media.recordings import Recording
from endoscore.edge.media.stills import check_size, decode_still
from endoscore.edge.scoring.frame import Frame
from endoscore.errors import InputError
from endoscore.schema import Array

ELEMENT_HEADER_BYTES = 12
BLOCK_BYTES = 1 << 20
ITEM = b"\xfe\xff\x00\xe0"


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Dataset, IO[bytes]]]:
    """Yield the header, and the file at the start of its pixel data."""
    try:
        with path.open("rb") as file:
            header = dcmread(file, stop_before_pixels=True, defer_size=BLOCK_BYTES)
            file.seek(ELEMENT_HEADER_BYTES, io.SEEK_CUR)
            yield header, file
    except InputError:
        raise
    except Exception as error:  # pydicom raises whatever a damaged file leads it to
        cause = (
            getattr(error, "strerror", None)
            or f"not DICOM that can be decoded ({type(error).__name__})"
        )
        raise InputError(f"{path}: {cause}. Export it again, as JPEG or uncompressed.") from error


def _syntax(header: Dataset) -> Any:
    return header.file_meta.TransferSyntaxUID


def _frames(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def is_moving(path: Path) -> bool:
    with suppress(InputError), _opened(path) as (header, _):
        return _syntax(header) in uid.MPEGTransferSyntaxes or _frames(header) > 1
    return False


def is_document(path: Path) -> bool:
    """An archive's folder also holds reports and its index."""
    with suppress(InputError), _opened(path) as (header, _):
        return "Rows" not in header and "MediaStorageSOPClassUID" in header.file_meta
    return False


def pictures_in(path: Path) -> Iterator[Array]:
    with _opened(path) as (header, file):
        if "Rows" not in header:
            raise InputError(f"{path}: this DICOM object holds no picture. Name another.")
        check_size(path, header.Columns, header.Rows)
        if _syntax(header) == uid.JPEGBaseline8Bit and header.PhotometricInterpretation != "RGB":
            for content in encaps.generate_frames(file, number_of_frames=_frames(header)):
                yield decode_still(path, io.BytesIO(content))
            return
        for picture in iter_pixels(path):  # which converts YBR to RGB, once
            if header.PhotometricInterpretation == "PALETTE COLOR":
                picture = apply_color_lut(picture, header)
            bits = header.BitsStored if header.SamplesPerPixel == 3 else 8 * picture.itemsize
            picture = cv2.convertScaleAbs(picture, alpha=255 / (2**bits - 1))
            yield picture if picture.ndim == 3 else cv2.merge([picture] * 3)


class Cine:
    """A video that is stored as one picture after another."""

    def __init__(self, path: Path, header: Dataset) -> None:
        rate = header.get("CineRate") or header.get("RecommendedDisplayFrameRate") or 25
        self._path = path
        self._frame_s = abs(float(header.get("FrameTime") or 1000 / rate)) / 1000
        self.duration_s = _frames(header) * self._frame_s
        self.damage: str | None = None

    def __iter__(self) -> Iterator[Frame]:
        count = 0
        with suppress(InputError):
            for count, picture in enumerate(pictures_in(self._path), 1):
                yield Frame.from_rgb(picture, round((count - 1) * self._frame_s, 4))
        if not count:
            raise InputError(f"{self._path}: no frame could be decoded. Export it again.")
        if count * self._frame_s < self.duration_s:
            self.damage = "cut short or damaged"

    def close(self) -> None:
        """The file is open only while its frames are read."""


def _stream_in(file: IO[bytes]) -> IO[bytes]:
    """Join the fragments in a nameless file, a block at a time, since one can hold gigabytes."""
    stream = TemporaryFile()  # noqa: SIM115  (the recording closes it)
    encaps.parse_basic_offsets(file)
    while (item := file.read(8)).startswith(ITEM) and len(item) == 8:
        [left] = struct.unpack("<4xI", item)
        while left and (block := file.read(min(left, BLOCK_BYTES))):
            left -= stream.write(block)
    stream.seek(0)
    return stream


def open_video(path: Path) -> Recording | Cine:
    with _opened(path) as (header, file):
        if _syntax(header) in uid.MPEGTransferSyntaxes:
            return Recording(path, _stream_in(file))
        return Cine(path, header)
