"""What is still to be sent. A case is queued in the same transaction that signs it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from endoscore.edge.programs.registry import program_class
from endoscore.edge.store.procedures import Store

LATEST = "(SELECT max(id) FROM signatures WHERE procedure = ?1)"

# A case has a new filing each time that it moves to another patient. These mark what a
# destination has been sent of each.
FILED, WITHDRAWN = "filed", "withdrawn"
COLUMNS = "procedure, destination, signature, state, attempts, message, delivered"


class Delivery(NamedTuple):
    """How far one case has come on its way to one destination."""

    procedure: int
    destination: str
    signature: int
    state: Literal["waiting", "sent", "refused"]
    attempts: int
    message: str
    delivered: str  # the UIDs that the archive has taken, and the marks below

    def has(self, mark: str, filing: int) -> bool:
        return f"{mark}-{filing}" in self.delivered.split()


def _deliveries(store: Store, condition: str, *values: object) -> list[Delivery]:
    rows = store.rows(f"SELECT {COLUMNS} FROM outbox WHERE {condition}", *values)
    return list(map(Delivery._make, rows))


def queue(store: Store, procedure: int, destinations: Sequence[str]) -> None:
    """An amendment replaces what is waiting, and also goes wherever the original went."""
    earlier = [delivery.destination for delivery in deliveries_of(store, procedure)]
    for destination in {*destinations, *earlier}:
        store.rows(
            f"INSERT INTO outbox (procedure, destination, signature) VALUES (?1, ?2, {LATEST})"
            " ON CONFLICT DO UPDATE SET"
            " signature = excluded.signature, state = 'waiting', attempts = 0, message = ''",
            procedure,
            destination,
        )


def deliveries_of(store: Store, procedure: int) -> list[Delivery]:
    return _deliveries(store, "procedure = ? ORDER BY destination", procedure)


def unsent(store: Store) -> list[Delivery]:
    return _deliveries(store, "state != 'sent' ORDER BY state, procedure")


def never_queued(store: Store) -> list[int]:
    """Return the reports that were signed while no destination was set."""
    signed = "review IN ('signed', 'amending') AND id NOT IN (SELECT procedure FROM outbox)"
    rows = store.rows(f"SELECT id, program FROM procedures WHERE {signed}")
    reported = {
        name for name in {row["program"] for row in rows} if program_class(name).examination
    }
    return [row["id"] for row in rows if row["program"] in reported]


def count_unsent(store: Store) -> int:
    return store.rows("SELECT count(DISTINCT procedure) FROM outbox WHERE state != 'sent'")[0][0]


def next_waiting(store: Store, destination: str) -> Delivery | None:
    """The least tried goes first, so that one stubborn case holds up no other."""
    waiting = "destination = ? AND state != 'sent' AND state = 'waiting'"
    first = f"{waiting} ORDER BY attempts, procedure LIMIT 1"
    return next(iter(_deliveries(store, first, destination)), None)


def note_delivered(store: Store, delivery: Delivery, uid: str) -> None:
    which = "procedure = ? AND destination = ?"
    query = f"UPDATE outbox SET delivered = delivered || ' ' || ? WHERE {which}"
    store.rows(query, uid, delivery.procedure, delivery.destination)


def note_if_archived(store: Store, procedure: int) -> None:
    """Once an archive has the report and its pictures, retention may remove the case."""
    archived = "SELECT procedure FROM outbox WHERE destination = 'archive' AND state = 'sent'"
    which = f"id = ?1 AND review = 'signed' AND EXISTS ({archived} AND procedure = ?1)"
    store.rows(f"UPDATE procedures SET sent = 1 WHERE {which}", procedure)


def settle(
    store: Store, delivery: Delivery, state: Literal["waiting", "sent", "refused"], message: str
) -> None:
    """Record an attempt, unless an amendment has been signed while it was made."""
    procedure = delivery.procedure
    destination = delivery.destination
    with store.transaction():
        store.rows(
            "UPDATE outbox SET state = ?, message = ?, attempts = attempts + 1"
            " WHERE procedure = ? AND destination = ? AND signature = ?",
            *(state, message, procedure, destination, delivery.signature),
        )
        if state == "sent":
            store.audit("outbox", f"exported to the {destination}", procedure)
            note_if_archived(store, procedure)


def try_again(store: Store, procedure: int | None = None) -> None:
    unsent = "state != 'sent' AND procedure = coalesce(?, procedure)"
    store.rows(f"UPDATE outbox SET state = 'waiting', attempts = 0 WHERE {unsent}", procedure)
