"""Find cases. Their order is their id's, so a clock that jumps cannot change it."""

import sqlite3

from edge.store.cases import searchable
from edge.store.procedures import Store

PAGE = 20
TO_DO = "review IN ('open', 'amending')"
COLUMNS = """
    id, started, state, review, patient_number, patient_name, patient_born,
    json_extract(summary, '$.score') AS model_grade,
    (SELECT grade FROM signatures WHERE procedure = procedures.id ORDER BY id DESC) AS grade
"""


def find_cases(store: Store, words: str, page: int) -> list[sqlite3.Row]:
    """Return a page of cases, unsigned and then newest first, and one more if there is one."""
    wanted = searchable(words).split()[:8]
    matching = " AND ".join(["instr(search, ?)"] * len(wanted))
    where = f"WHERE id IN (SELECT id FROM procedures WHERE {matching})" if wanted else ""
    query = (
        f"SELECT {COLUMNS} FROM procedures {where} ORDER BY {TO_DO} DESC, id DESC LIMIT ? OFFSET ?"
    )
    return store.rows(query, *wanted, PAGE + 1, page * PAGE)


def count_unsigned(store: Store) -> int:
    return store.rows(f"SELECT count(*) FROM procedures WHERE ({TO_DO}) = 1")[0][0]


def signed_cases_of(store: Store, number: str) -> list[sqlite3.Row]:
    # An amendment that is not yet signed moves no grade to another patient.
    signed = """patient_number = (SELECT json_extract(result, '$.patient.number')
        FROM signatures WHERE procedure = procedures.id ORDER BY id DESC)"""
    query = f"SELECT {COLUMNS} FROM procedures WHERE patient_number = ? AND {signed} ORDER BY id"
    return store.rows(query, number) if number else []
