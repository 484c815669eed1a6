"""Find cases. Their order is their id's, so a clock that jumps cannot change it."""

import re
from itertools import chain
from typing import NamedTuple

from endoscore.edge.programs.registry import program_class
from endoscore.edge.store.patients import searchable
from endoscore.edge.store.procedures import Store

PAGE = 20
RETRACTED = "Entered in error"  # the reason of an amendment that takes the whole case back
TO_DO = "review IN ('open', 'amending')"
# A signed case is listed as it was signed, whatever an open amendment has changed.
LISTED = f"""SELECT procedures.id, started, performed, state, review, program,
    json_extract(manifest, '$.scale.name') AS scale,
    json_extract(manifest, '$.scale.grades') AS grades,
    (SELECT min(state) FROM outbox WHERE procedure = procedures.id AND state != 'sent') AS unsent,
    coalesce(json_extract(result, '$.patient.number'), patient_number) AS number,
    coalesce(json_extract(result, '$.patient.name'), patient_name),
    coalesce(json_extract(result, '$.patient.born'), patient_born),
    json_extract(summary, '$.score') AS model_grade,
    iif(reason = '{RETRACTED}', NULL, grade),
    reason IS '{RETRACTED}' AS is_retracted,
    EXISTS (SELECT 1 FROM edits WHERE procedure = procedures.id AND NOT undone AND NOT signed
        AND NOT (kind = 'segment' AND until IS NULL))
    FROM procedures LEFT JOIN signatures ON signatures.id =
        (SELECT max(id) FROM signatures WHERE procedure = procedures.id)
"""


class Listed(NamedTuple):
    """A case as a list shows it, which needs no manifest to be parsed."""

    id: int
    started: str
    performed: str | None
    state: str
    review: str
    program: str
    scale: str | None  # its name, where the case has one grade
    grades: str | None  # the scale's, as JSON
    unsent: str | None
    patient_number: str
    patient_name: str
    patient_born: str
    model_grade: int | None
    grade: int | None  # as last signed
    is_retracted: bool
    is_corrected: bool  # by edits that are not signed

    @property
    def date(self) -> str:
        return self.performed or self.started


class AuditEntry(NamedTuple):
    """Who did what, and to which case."""

    at: str
    actor: str
    device: str
    action: str
    procedure: int | None


class GradedCase(NamedTuple):
    """The model's and the clinician's grade of one case."""

    uid: str
    performed: str | None
    engine: str
    review: str
    clinician: str | None
    grade: int | None
    patient: str
    scale: str
    grades: int  # how many the scale has
    model: int | None
    severity: float | None
    assessable: float
    blinded: int | None
    was_blinded: bool


def find_cases(store: Store, words: str, page: int) -> list[Listed]:
    """Return a page of cases, unsigned and then newest first, and one more if there is one."""
    dates_in_full = re.sub(r"(?<=[-./])(\d)\b|\b(\d)(?=[-./]\d+[-./])", r"0\1\2", words)
    spellings = zip(searchable(words).split(), searchable(dates_in_full).split(), strict=True)
    wanted = list(spellings)[:8]
    matching = " AND ".join(["(instr(search, ?) OR instr(search, ?))"] * len(wanted))
    where = f"WHERE id IN (SELECT id FROM procedures WHERE {matching})" if wanted else ""
    order = f"ORDER BY {TO_DO} DESC, procedures.id DESC"
    page_of = f"SELECT id FROM procedures {where} {order} LIMIT ? OFFSET ?"
    query = f"{LISTED} WHERE procedures.id IN ({page_of}) {order}"
    return list(map(Listed._make, store.rows(query, *chain(*wanted), PAGE + 1, page * PAGE)))


def count_unsigned(store: Store) -> int:
    return store.rows(f"SELECT count(*) FROM procedures WHERE ({TO_DO}) = 1")[0][0]


def cases_of(store: Store, number: str) -> list[Listed]:
    """Return a patient's cases that are neither discarded nor retracted, by their dates."""
    candidates = "(patient_number = ?1 OR review = 'amending') AND review != 'discarded'"
    narrowed = f"procedures.id IN (SELECT id FROM procedures WHERE {candidates})"
    order = "ORDER BY coalesce(performed, started), procedures.id"
    query = f"{LISTED} WHERE {narrowed} AND number = ?1 AND NOT is_retracted {order}"
    return list(map(Listed._make, store.rows(query, number))) if number else []


def signed_cases_of(store: Store, number: str) -> list[Listed]:
    return [case for case in cases_of(store, number) if case.review != "open"]


def engines_of_open_cases(store: Store) -> list[str]:
    query = f"SELECT DISTINCT engine FROM procedures WHERE ({TO_DO}) = 1"
    return [row["engine"] for row in store.rows(query)]


def ids_after(store: Store, newest: float | None) -> list[int]:
    """Return the endoscopies that have started since the case with that id."""
    rows = store.rows("SELECT id, program FROM procedures WHERE id > ?", newest)
    return [row["id"] for row in rows if program_class(row["program"]).MANIFEST.LIVE]


def newest_id(store: Store) -> int:
    return store.rows("SELECT coalesce(max(id), 0) FROM procedures")[0][0]


def has_patients(store: Store) -> bool:
    return bool(store.rows("SELECT 1 FROM procedures WHERE trim(search) != '' LIMIT 1"))


def count_by_state(store: Store) -> dict[str, int]:
    rows = store.rows("SELECT state, count(*) AS cases FROM procedures GROUP BY 1")
    return {row["state"]: row["cases"] for row in rows}


def audit_trail(store: Store) -> list[AuditEntry]:
    rows = store.rows("SELECT at, actor, device, action, procedure FROM audit ORDER BY id")
    return list(map(AuditEntry._make, rows))


def signed_ids(store: Store, program: str, unshared: bool = False) -> list[int]:
    latest = "(SELECT max(id) FROM signatures WHERE procedure = procedures.id)"
    which = f"AND shared IS NOT {latest}" if unshared else ""
    signed = f"review = 'signed' AND program = ? {which}"
    query = f"SELECT id FROM procedures WHERE {signed} ORDER BY id DESC"
    return [row["id"] for row in store.rows(query, program)]


def mark_shared(store: Store, procedure: int, signature: int) -> None:
    store.rows("UPDATE procedures SET shared = ? WHERE id = ?", signature, procedure)


def graded_cases(store: Store) -> list[GradedCase]:
    own = "FROM edits WHERE procedure = procedures.id AND kind = 'own'"
    rows = store.rows(
        f"""SELECT uid, performed, engine, review, clinician, grade,
        coalesce(json_extract(result, '$.patient.number'), patient_number) AS patient,
        json_extract(manifest, '$.scale.name') AS scale,
        json_array_length(manifest, '$.scale.grades') AS grades,
        json_extract(summary, '$.score') AS model,
        json_extract(summary, '$.severity') AS severity,
        json_extract(summary, '$.assessable') AS assessable,
        (SELECT value {own}) AS blinded, EXISTS (SELECT 1 {own}) AS was_blinded
        FROM procedures LEFT JOIN signatures ON signatures.id =
            (SELECT max(id) FROM signatures WHERE procedure = procedures.id)
        WHERE scale IS NOT NULL AND review != 'discarded' AND summary IS NOT NULL
        AND reason IS NOT ?""",
        RETRACTED,
    )
    return list(map(GradedCase._make, rows))
