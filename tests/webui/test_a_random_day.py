"""Random taps, presses, joins, amendments and restarts, after each of which all must agree."""

import re
import shutil
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from endoscore.edge.live import locks
from endoscore.edge.live import session as sessions
from endoscore.edge.live.status import Status
from endoscore.edge.media import phantom
from endoscore.edge.programs.colitis.clinical import SEGMENTS
from endoscore.edge.programs.registry import open_bundle
from endoscore.edge.records.fhir import transaction_of
from endoscore.edge.records.report import journal_text, report_of
from endoscore.edge.review.case import Case
from endoscore.edge.review.record import REASONS
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.scoring.locator import LocatedFrame
from endoscore.edge.settings import Settings
from endoscore.edge.store.history import find_cases
from endoscore.edge.store.procedures import Store
from endoscore.errors import BoxError
from endoscore.webui import patients
from tests.cases import analysis_of, phantom_jpeg
from tests.forms import client_of

BUNDLE = open_bundle()
SCREEN = Frame.from_rgb(phantom.view_at(1)[::4, ::4])
CASES, GRADES = st.integers(0, 3), st.sampled_from(["", "0", "1", "2", "3"])


class Day(RuleBasedStateMachine):
    """Each patient's colon has a severity of its own, which tells whose a frame is."""

    route = "a script"

    def __init__(self):
        super().__init__()
        self.now, self.frames, self.on_the_table = 1000.0, 0, 0
        self.data = Path(tempfile.mkdtemp())
        self.store = Store(self.data)
        self.patches = [
            mock.patch.object(sessions, "time", SimpleNamespace(monotonic=lambda: self.now)),
            mock.patch.object(locks, "is_running", lambda *_: True),
            mock.patch.object(patients, "ask_box", lambda _, action: self.session.act(action)),
            mock.patch.object(patients, "box_state", lambda: None),
            mock.patch("endoscore.webui.ready.box_state", lambda: None),
            mock.patch.object(LocatedFrame, "jpeg", lambda _: phantom_jpeg(0, 0)),
        ]
        for patch in self.patches:
            patch.start()
        self.session = sessions.Session(self.store, BUNDLE, self, Status())
        self.client = client_of(self.data)
        self.signed = defaultdict(list)
        self.next_patient()
        self.press()
        self.look()
        self.press()

    def teardown(self):
        self.session.close()
        for patch in self.patches:
            patch.stop()
        self.store.close()
        shutil.rmtree(self.data)

    def analyse(self, *_):
        self.frames += 1
        return analysis_of(self.on_the_table * 0.7 % 3, self.frames, BUNDLE.manifest)

    def case(self, place):
        ids = [row.id for row in find_cases(self.store, "", 0)]
        return Case(self.store, ids[place % len(ids)], "")

    def send(self, case, action, **form):
        assert self.client.send(f"/cases/{case.id}/{action}", **form).status_code in (303, 404, 409)

    @rule()
    def next_patient(self):
        self.now += 100
        self.session.tick(self.now)
        self.on_the_table += 1
        recording = self.session.status(self.now).procedure
        path = f"/patient?case={recording}" if recording else "/patient"
        form = {"number": self.on_the_table, "newest": 999}
        if self.client.send(path, **form).status_code == 200:
            self.client.send(path, answer="next", **form)

    @rule()
    def press(self):
        with suppress(BoxError):
            self.session.act("short")

    @rule()
    def look(self):
        for _ in range(8):
            self.now += 0.5
            if seen := self.session.see(
                Frame(SCREEN.planes, SCREEN.colour, self.now), lambda: True
            ):
                self.session.keep(*seen)
            self.session.tick(self.now)

    @rule()
    def restart(self):
        before = self.session.status(self.now)
        self.session.close()
        self.session = sessions.Session(self.store, BUNDLE, self, before)
        self.client = client_of(self.data)

    @rule(place=CASES, kind=st.sampled_from(["overall", *SEGMENTS[:3]]), grade=GRADES)
    def grade_a_part(self, place, kind, grade):
        self.send(self.case(place), "edit", kind=kind, value=grade)

    @rule(place=CASES, kind=st.sampled_from(["grade", "stretch"]), grade=GRADES)
    def tap_a_picture(self, place, kind, grade):
        for picture in self.store.pictures((case := self.case(place)).id)[-1:]:
            self.send(case, "edit", kind=kind, value=grade, start=picture.time)

    @rule(place=CASES, segment=st.sampled_from(["", *SEGMENTS[:3]]), start=st.integers(0, 4))
    def drag(self, place, segment, start):
        self.send(
            self.case(place), "edit", kind="span", value=segment, start=start, until=start + 3
        )

    @rule(place=CASES, key=st.sampled_from(["undo", "redo", "amend", "cancel", "join", "discard"]))
    def tap(self, place, key):
        self.send(self.case(place), key)

    @precondition(lambda self: self.signed)
    @rule(place=CASES)
    def move(self, place):
        if (case := self.case(place)).procedure.review == "amending":
            self.client.send(f"/patient?case={case.id}", number="MOVED", answer="this")

    @rule(place=CASES, grade=GRADES, reason=st.sampled_from(REASONS))
    def sign(self, place, grade, reason):
        case = self.case(place)
        count = len(case.signatures())
        reason = reason if count else ""
        self.send(case, "sign", version=case.version(), grade=grade, reason=reason, confirmed="on")
        if len(case.signatures()) > count:
            self.signed[case.id].append(int(grade) if grade and reason != REASONS[-1] else None)

    @invariant()
    def no_case_holds_another_patients_frame(self):
        for row in find_cases(self.store, "", 0):
            severities = set(self.store.timeline(row.id)["severity"].astype(float).round(1))
            assert len(severities) <= 1 or not row.patient_number
            if row.patient_number.isdigit():
                assert severities <= {round(int(row.patient_number) * 0.7 % 3, 1)}

    @invariant()
    def everything_says_what_was_signed(self):
        for row in find_cases(self.store, "", 0):
            if not (grades := self.signed.get(row.id)):
                continue
            case, grade = Case(self.store, row.id, ""), grades[-1]
            record, report = case.record(), report_of(case, self.data)
            assert [one.grades.clinician for one in case.records()] == grades
            assert (row.grade, row.patient_number) == (grade, record.patient.number)
            told = re.search(r"^Mayo endoscopic subscore: (\d)", journal_text(report), re.M)
            assert (told and int(told[1])) == grade
            resources = [
                one["resource"] for one in transaction_of(report, b"", "-", Settings())["entry"]
            ]
            values = [one.get("valueInteger") for one in resources if "performer" in one]
            assert max([value for value in values if value is not None], default=None) == grade
            if not record.is_retracted:
                segments = [its for its in record.results.segments.values() if its is not None]
                assert all(grade is not None and its <= grade for its in segments)
            captions = re.findall(r"(?:model|clinician) (\d)", str(report.figures))
            assert all(grade is not None and int(its) <= grade for its in captions)
            if row.review == "signed":
                shown = re.search(r"<h1>Mayo (\d)", self.client.get(f"/cases/{row.id}").text)
                assert (shown and int(shown[1])) == grade


TestDay = Day.TestCase
TestDay.settings = settings(
    max_examples=12, stateful_step_count=40, suppress_health_check=list(HealthCheck)
)
