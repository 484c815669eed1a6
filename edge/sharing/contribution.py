"""A contribution: small cropped pictures, grades and pseudonyms, signed by the box."""

import io
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Annotated, Literal

import cv2
from PIL import Image
from pydantic import Field, ValidationError

from endoscore.edge.media.stills import decode_still
from endoscore.edge.programs.registry import program_class, program_names
from endoscore.edge.scoring.redact import fit_to_leave, jpeg_of
from endoscore.edge.settings import read_settings
from endoscore.edge.sharing.annotations import AnnotatedCase, annotated_cases
from endoscore.edge.sharing.identity import box_key
from endoscore.edge.store.procedures import Store
from endoscore.edge.store.reviews import signatures_of
from endoscore.edge.store.withdrawals import withdrawn_patients
from endoscore.engines import archive, signing
from endoscore.engines.bundle import digest
from endoscore.engines.manifest import Key, Name
from endoscore.errors import InputError, explain
from endoscore.schema import Record

KIND = signing.Envelope("contribution", max_bytes=100_000_000)
INDEX = "contribution.json"
SIDE = 256  # what training works from
CASES_EACH = 200

Pseudonym = Annotated[str, Field(pattern="^[0-9a-f]{24}$")]
Label = Annotated[str, Field(pattern="^([0-9]|no)$")]


class SharedCase(Record):
    """One case's pictures and labels, under pseudonyms."""

    case: Pseudonym
    patient: Pseudonym
    revision: int = Field(ge=0, le=2**53)  # a later one replaces all that the case said before
    scale: Name
    pictures: dict[Annotated[str, Field(pattern=r"^[0-9a-f]{64}\.jpg$")], dict[Key, Label]]


class Contribution(Record):
    """The index of what a box sends to a hub."""

    format: Literal[1] = 1
    cases: tuple[SharedCase, ...] = ()
    withdrawn: tuple[Pseudonym, ...] = ()


def _shareable(path: Path) -> bytes:
    """Encoding the pixels anew drops any metadata."""
    picture = decode_still(path, io.BytesIO(fit_to_leave(path.read_bytes(), is_endoscopy=True)))
    return jpeg_of(cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA))


def _signed(store: Store, cases: list[AnnotatedCase]) -> bytes:
    files = {}
    shared = []
    for annotated in sorted(cases, key=lambda case: case.case):  # so that the order tells no date
        assert annotated.scale
        pictures = {}
        for picture, labels in annotated.annotations:
            with suppress(InputError, OSError):  # one damaged picture must not hold up a withdrawal
                content = _shareable(picture)
                files[name := f"{digest(content)}.jpg"] = content
                pictures[name] = labels
        about = {
            "case": annotated.case,
            "patient": annotated.patient,
            "scale": annotated.scale.name,
        }
        revision = len(
            signatures_of(store, annotated.id)
        )  # counted within the case, for the same reason
        shared.append(SharedCase(**about, revision=revision, pictures=pictures))
    index = Contribution(cases=tuple(shared), withdrawn=tuple(sorted(withdrawn_patients(store))))
    files[INDEX] = index.model_dump_json().encode()
    return signing.sign(KIND, archive.pack(files), box_key(store.data))


def contributions(store: Store, unshared: bool) -> Iterator[tuple[list[AnnotatedCase], bytes]]:
    """Yield at least one, because withdrawals travel in it even where nothing is shared."""
    opted_in = read_settings(store.data).hub.share
    shared = [name for name in program_names() if opted_in and program_class(name).shared_with_hub]
    cases = [case for name in shared for case in annotated_cases(store, name, unshared)]
    for first in range(0, max(len(cases), 1), CASES_EACH):
        part = cases[first : first + CASES_EACH]
        yield part, _signed(store, part)


def read_contribution(
    file: IO[bytes], enrolled: Container[bytes]
) -> tuple[bytes, Contribution, dict[str, bytes]]:
    signer, payload = signing.verify(KIND, file, enrolled)
    files = archive.unpack(payload)
    try:
        contribution = Contribution.model_validate_json(files.get(INDEX, b""))
    except ValidationError as error:
        raise InputError(f"not a contribution that this hub reads ({explain(error)}).") from error
    for name in (name for case in contribution.cases for name in case.pictures):
        if f"{digest(files.get(name, b''))}.jpg" != name or not _is_small_picture(files[name]):
            raise InputError("a picture in it is missing or damaged.")
    return signer, contribution, files


def _is_small_picture(content: bytes) -> bool:
    try:
        with Image.open(io.BytesIO(content), formats=["JPEG"]) as image:
            return max(image.size) <= SIDE and bool(image.tobytes())
    except (OSError, ValueError):
        return False
