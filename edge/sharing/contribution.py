"""A contribution: small cropped pictures, grades and pseudonyms, signed by the box."""

import io
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Annotated, Literal

from PIL import Image
from pydantic import Field, ValidationError

from edge.scoring.lettering import find_lettering
from edge.scoring.redact import redacted_jpeg
from edge.settings import read_settings
from edge.sharing.identity import box_key
from edge.sharing.lessons import Taught, taught
from edge.store.history import withdrawn_patients
from edge.store.procedures import Store
from edge.video.stills import read_still
from engines import parcels, signing
from engines.bundle import digest
from engines.errors import InputError, explain
from engines.manifest import ColitisManifest, Key, Name, Record

KIND = signing.Kind("contribution", max_bytes=100_000_000)
INDEX = "contribution.json"
SIDE = 256  # what training works from, and too small for lettering that was missed to be read well
CASES_EACH = 200

Pseudonym = Annotated[str, Field(pattern="^[0-9a-f]{24}$")]
Label = Annotated[str, Field(pattern="^([0-9]|no)$")]


class SharedCase(Record):
    case: Pseudonym
    patient: Pseudonym
    revision: int = Field(ge=0, le=2**53)  # a later one replaces all that the case said before
    scale: Name
    pictures: dict[Annotated[str, Field(pattern=r"^[0-9a-f]{64}\.jpg$")], dict[Key, Label]]


class Contribution(Record):
    format: Literal[1] = 1
    cases: tuple[SharedCase, ...] = ()
    withdrawn: tuple[Pseudonym, ...] = ()


def _shareable(path: Path) -> bytes:
    """Look for lettering once more, and encode the pixels anew, which drops any metadata."""
    frame = read_still(path)
    return redacted_jpeg(frame, frame.screen, find_lettering(frame), SIDE)


def _sealed(store: Store, cases: list[Taught]) -> bytes:
    files, shared = {}, []
    for one in sorted(cases, key=lambda one: one.case):  # so that the order tells no date
        assert isinstance(one.manifest, ColitisManifest)
        pictures = {}
        for picture, labels in one.lessons:
            with suppress(InputError):  # one damaged picture must not hold up a withdrawal
                content = _shareable(picture)
                files[name := f"{digest(content)}.jpg"], pictures[name] = content, labels
        about = {"case": one.case, "patient": one.patient, "scale": one.manifest.scale.name}
        revision = len(store.signatures(one.id))  # counted within the case, for the same reason
        shared.append(SharedCase(**about, revision=revision, pictures=pictures))
    index = Contribution(cases=tuple(shared), withdrawn=tuple(sorted(withdrawn_patients(store))))
    files[INDEX] = index.model_dump_json().encode()
    return signing.seal(KIND, parcels.wrap(files), box_key(store.data))


def contributions(store: Store, unshared: bool) -> Iterator[tuple[list[Taught], bytes]]:
    """Yield at least one, because withdrawals travel in it even where nothing is shared."""
    withdrawn, opted_in = withdrawn_patients(store), read_settings(store.data).hub.share
    found = taught(store, "colitis", unshared) if opted_in else ()
    # Such a case goes empty, in case it was shared before it was moved to that patient.
    cases = [one._replace(lessons=[]) if one.patient in withdrawn else one for one in found]
    for first in range(0, max(len(cases), 1), CASES_EACH):
        part = cases[first : first + CASES_EACH]
        yield part, _sealed(store, part)


def read_contribution(
    file: IO[bytes], enrolled: Container[bytes]
) -> tuple[bytes, Contribution, dict[str, bytes]]:
    signer, payload = signing.unseal(KIND, file, enrolled)
    files = parcels.unwrap(payload)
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
