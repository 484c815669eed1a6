"""Cases that are ready to be exported, and what the outbox says of them."""

from endoscore.edge.programs.findings import Edit
from endoscore.edge.review.case import Case
from endoscore.edge.settings import read_settings
from endoscore.edge.store import outbox
from endoscore.edge.store.patients import Patient
from tests.cases import SCRIPT, store_procedure

NAME = "Παπαδοπούλου, Жанна Łucja"
PATIENT = Patient("0042", NAME, "1960-02-01")


def recorded(store, bundle, patient=PATIENT, script=((9, 2),)):
    store.expect_patient(patient)
    return Case(store, store_procedure(store, bundle, script, 5), "Dr Ørsted <b>")


def reviewed(store, bundle, patient=PATIENT):
    case = recorded(store, bundle, patient, SCRIPT)
    case.edit(Edit("segment", "rectum", 0, 30))
    case.edit(Edit("segment", "sigmoid", 30, 70))
    for key_frame in case.assess().key_frames[:3]:
        case.edit(Edit("journal", 1, key_frame.picture.time))
    return case


def signed(case, store, grade=2, reason=""):
    case.sign(grade, case.version(), reason, read_settings(store.data).destinations)
    return case


def delivery(store):
    [row] = outbox.deliveries_of(store, 1)
    return row.state, row.message
