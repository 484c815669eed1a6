"""Find cases. Their order is their id's, so a clock that jumps cannot change it."""

from typing import NamedTuple

from endoscore.edge.programs.registry import program_class
from endoscore.edge.store.patients import searchable
from endoscore.edge.store.procedures import Store

PAGE = 20
RETRACTED = "Entered in error"  # the reason of an amendment that takes the whole case back
TO_DO = "review IN ('open', 'amending')"
COLUMNS = """
    id, started, state, review, program,
    json_extract(manifest, '$.scale.name') AS scale,
    json_extract(manifest, '$.scale.grades') AS grades,
    (SELECT min(state) FROM outbox WHERE procedure = procedures.id AND state != 'sent') AS unsent,
    patient_number, patient_name, patient_born,
    json_extract(summary, '$.score') AS model_grade,
    (SELECT grade FROM signatures WHERE procedure = procedures.id ORDER BY id DESC) AS grade
"""


class Listed(NamedTuple):
    """A case as a list shows it, which needs no manifest to be parsed."""

    id: int
    started: str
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
    wanted = searchable(words).split()[:8]
    matching = " AND ".join(["instr(search, ?)"] * len(wanted))
    where = f"WHERE id IN (SELECT id FROM procedures WHERE {matching})" if wanted else ""
    order = f"ORDER BY {TO_DO} DESC, id DESC"
    page_of = f"SELECT id FROM procedures {where} {order} LIMIT ? OFFSET ?"
    query = f"SELECT {COLUMNS} FROM procedures WHERE id IN ({page_of}) {order}"
    return list(map(Listed._make, store.rows(query, *wanted, PAGE + 1, page * PAGE)))


def count_unsigned(store: Store) -> int:
    return store.rows(f"SELECT count(*) FROM procedures WHERE ({TO_DO}) = 1")[0][0]


def signed_cases_of(store: Store, number: str) -> list[Listed]:
    # An amendment that is not yet signed moves no grade to another patient.
    signed = """patient_number =
        (SELECT iif(reason = ?2, NULL, json_extract(result, '$.patient.number'))
        FROM signatures WHERE procedure = procedures.id ORDER BY id DESC)"""
    query = f"SELECT {COLUMNS} FROM procedures WHERE patient_number = ?1 AND {signed} ORDER BY id"
    return list(map(Listed._make, store.rows(query, number, RETRACTED))) if number else []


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
