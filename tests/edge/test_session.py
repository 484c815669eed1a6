"""Which footage goes into which case, with the clock in the test's hands."""

import threading
from types import SimpleNamespace

import pytest

from endoscore.edge.live import session as sessions
from endoscore.edge.live.status import Status
from endoscore.edge.media import phantom
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.scoring.locator import LocatedFrame
from endoscore.edge.store.patients import Patient
from tests.support import until


class Room:
    def __init__(self, store, bundle, scorer, monkeypatch):
        self.now = 1000.0
        monkeypatch.setattr(sessions, "time", SimpleNamespace(monotonic=lambda: self.now))
        self._parts = store, bundle, scorer.analyser
        self.restart(Status())

    def restart(self, before):
        self.session = sessions.Session(*self._parts, before)

    def wait(self, seconds):
        self.now += seconds
        self.session.tick(self.now)

    def go_inside(self):
        self.wait(0.1)
        frame = Frame.from_rgb(phantom.view_at(self.now % 5), self.now)
        if seen := self.session.see(frame, lambda: True):
            self.session.keep(*seen)

    def press(self):
        return self.session.act("short")

    @property
    def status(self):
        return self.session.status(self.now)


@pytest.fixture
def room(store, bundle, scorer, monkeypatch):
    room = Room(store, bundle, scorer, monkeypatch)
    room.press()
    room.go_inside()
    yield room
    room.session.close()


def test_a_short_absence_keeps_the_case(room):
    room.wait(40)
    room.go_inside()
    assert room.press() == "Stopped procedure 1."


def test_the_next_patient_never_joins_a_forgotten_case(room, store):
    room.wait(170)
    room.go_inside()
    assert (room.status.state, room.status.in_body) == ("idle", True)
    assert room.press() == "Started procedure 2."
    assert store.get(1).summary.frames == 1


def test_a_forgotten_stop_ends_by_itself(room, store):
    room.wait(181)
    assert (room.status.press, store.get(1).state) == ("ended", "finished")


def test_a_late_stop_does_not_cost_the_next_patient_their_recording(room):
    room.wait(90)
    assert room.press() == "Started procedure 2."
    room.wait(400)
    assert room.press() == "Started procedure 3."
    room.go_inside()
    assert room.press() == "Stopped procedure 3."


def test_a_patient_who_was_called_off_does_not_get_the_next_ones_frames(room, store):
    room.press()
    store.expect_patient(Patient("A"))
    room.press()
    room.wait(300)
    room.press()
    room.go_inside()
    room.press()
    found = [(case.patient.number, case.summary.frames) for case in map(store.get, (2, 3))]
    assert (found, store.get(2).review) == ([("A", 0), ("", 1)], "discarded")


def test_a_picture_that_the_disk_refuses_is_tried_again(room, store):
    (store.data / "pictures").write_text("in the way")
    room.wait(2)
    assert until(lambda: room.status.hint == "not saving")
    (store.data / "pictures").unlink()
    room.press()
    assert (len(store.pictures(1)), room.status.state) == (1, "idle")


@pytest.mark.parametrize(("away_s", "state"), [(5, "recording"), (1800, "interrupted")])
def test_only_a_quick_restart_resumes_the_case(away_s, state, room, store):
    before = room.status
    room.session.close()
    room.now += away_s
    room.restart(before._replace(beat=room.now))  # a faulty scorer goes on beating
    assert store.get(1).state == state


def test_a_stop_that_the_disk_refuses_is_tried_again(room, store):
    store.rows("PRAGMA query_only = ON")
    room.press()
    assert room.status.hint == "not saving"
    store.rows("PRAGMA query_only = OFF")
    room.wait(2)
    assert (room.status.state, store.get(1).state, store.get(1).summary.frames) == (
        "idle",
        "finished",
        1,
    )


def test_the_box_goes_on_speaking_while_a_stop_waits_for_its_pictures(room, store, monkeypatch):
    spoken, jpeg = threading.Event(), LocatedFrame.jpeg
    monkeypatch.setattr(LocatedFrame, "jpeg", lambda frame: spoken.wait(20) and jpeg(frame))
    room.session.while_saving = spoken.set
    room.press()
    assert spoken.is_set()
    assert store.pictures(1)
