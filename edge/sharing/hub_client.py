"""A box's side of the hub: it sends contributions, and fetches releases for approval."""

import io
from contextlib import suppress
from pathlib import Path

from endoscore.disk import write_whole
from endoscore.edge import network
from endoscore.edge.programs.registry import program_names
from endoscore.edge.settings import read_settings
from endoscore.edge.sharing.contribution import Pseudonym, contributions
from endoscore.edge.sharing.identity import box_key
from endoscore.edge.store.history import mark_shared
from endoscore.edge.store.procedures import Store
from endoscore.edge.store.withdrawals import note_withdrawn, patient_pseudonyms, withdrawn_patients
from endoscore.engines import package, signing
from endoscore.engines.manifest import Key
from endoscore.engines.slots import Slots
from endoscore.engines.trust import trusted_keys
from endoscore.errors import EndoscoreError, RefusedError, SettingsError
from endoscore.schema import Record

REQUEST = signing.Envelope("request", max_bytes=1000)
QUERY = signing.Envelope("withdrawals", max_bytes=10_000_000)
RELEASES = "releases"  # in the data folder


class WithdrawalQuery(Record):
    """Asks a hub which of a box's patients have withdrawn. A hub of 0.2.0 does not answer."""

    patients: tuple[Pseudonym, ...]


class ReleaseRequest(Record):
    """Asks a hub for a program's newest package."""

    program: Key
    newer_than: int


def _post(data: Path, path: str, body: bytes, max_bytes: int) -> bytes:
    hub = read_settings(data).hub
    if hub.url is None:
        raise SettingsError(f"{data}: no hub is set. Set hub.url and hub.fingerprint.")
    # A pinned certificate needs no authority, and no clock.
    pinned = {"cert_reqs": "NONE", "assert_fingerprint": hub.fingerprint} if hub.fingerprint else {}
    headers = {"Content-Type": "application/octet-stream"}
    return network.post(
        "The hub", f"{hub.url.rstrip('/')}/{path}", body, headers, max_bytes, **pinned
    )


def _learn_of_withdrawals(store: Store) -> None:
    """A restored backup may be older than a withdrawal, and one may be made at the hub."""
    query = WithdrawalQuery(patients=tuple(sorted(patient_pseudonyms(store))))
    signed = signing.sign(QUERY, query.model_dump_json().encode(), box_key(store.data))
    with suppress(RefusedError):  # whatever it refuses for, the contribution then says
        answer = _post(store.data, "withdrawals", signed, QUERY.max_bytes)
        note_withdrawn(store, WithdrawalQuery.model_validate_json(answer).patients)


def send_contributions(store: Store, actor: str) -> int:
    """Send what the hub does not have yet, and return how many pictures that was."""
    sent = 0
    _learn_of_withdrawals(store)
    for cases, signed in contributions(store, unshared=True):
        if cases or withdrawn_patients(store):
            _post(store.data, "contributions", signed, 10_000)
        with store.transaction():
            for case in cases:
                mark_shared(store, case.id, case.revision)
                store.audit(actor, "shared with the hub", case.id)
        sent += sum(len(case.annotations) for case in cases)
    return sent


def _active_version(data: Path, program: str) -> int:
    return next((engine.version for engine in Slots(data).of(program)), 0)


def waiting_releases(data: Path) -> list[Path]:
    """Return the fetched packages that are newer than what is active."""
    return [
        path
        for program in program_names()
        for version, path in package.releases_in(data / RELEASES, program).items()
        if version > _active_version(data, program)
    ]


def fetch_releases(data: Path) -> list[Path]:
    (data / RELEASES).mkdir(exist_ok=True)
    for program in program_names():
        earlier = package.releases_in(data / RELEASES, program)
        known = max([_active_version(data, program), *earlier])
        wanted = ReleaseRequest(program=program, newer_than=known)
        request = signing.sign(REQUEST, wanted.model_dump_json().encode(), box_key(data))
        if content := _post(data, "release", request, package.KIND.max_bytes + 1000):
            try:
                release = package.Package.read(io.BytesIO(content), trusted_keys(data))
            except EndoscoreError as error:
                raise type(error)(f"the hub's {program} release: {error}") from error
            if release.manifest.program == program and release.version > wanted.newer_than:
                write_whole(data / RELEASES / package.release_name(release), content)
                for path in earlier.values():
                    path.unlink()
    return waiting_releases(data)
