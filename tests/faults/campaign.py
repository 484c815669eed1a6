"""Upset a running box at seeded random moments, and then check what it promised.

python -m tests.faults.campaign --faults 500 [--seed N] [--tensorrt]
"""

import os
import random
import signal
import time
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPException
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer
from PIL import ImageColor

from endoscore.edge.programs.colitis.clinical import MAYO
from endoscore.edge.store import outbox
from endoscore.edge.store.procedures import Store
from endoscore.edge.store.reviews import signatures_of
from endoscore.engines.bundle import CPU_MODEL
from tests.faults.clinic import SCREENS, Clinic
from tests.support import until

SHOWN = np.dtype([("time", "<f8"), ("number", "<u2"), ("badge", "u1", 3)])
STALE_S = 1.0
YEAR_S = 365 * 86400


def kill(job):
    return lambda clinic, rng: os.kill(clinic.process(job), signal.SIGKILL) or time.sleep(0.2)


def freeze(job):
    def fault(clinic, rng):
        os.kill(process := clinic.process(job), signal.SIGSTOP)
        time.sleep(rng.choice([0.3, 0.8, 1.5, 3.6]))  # the last outlasts the watchdog
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGCONT)

    return fault


def drop_the_signal(clinic, rng):
    for clinic.has_signal in (False, True):
        clinic.play()
        time.sleep(0 if clinic.has_signal else rng.uniform(0.2, 1.6))


def change_the_resolution(clinic, rng):
    clinic.size = next(size for size in SCREENS if size != clinic.size)
    clinic.play()
    time.sleep(0.3)


def fill_the_disk(clinic, rng):
    clinic.mishaps[1] = 1
    if rng.random() < 0.3:
        clinic.press()
    with suppress(OSError, HTTPException):
        clinic.ask("/history")
    time.sleep(rng.uniform(0.3, 1.5))
    clinic.mishaps[1] = 0


def move_the_clock(clinic, rng):
    clinic.mishaps[0] = rng.choice([0, 0, 3600, -3600, -50 * YEAR_S, YEAR_S])


def mash_the_button(clinic, rng):
    for _ in range(rng.randint(3, 9)):
        clinic.press(rng.choice(["short", "short", "long"]))
        time.sleep(rng.uniform(0, 0.06))


def damage_the_engine(clinic, rng):
    files = [*clinic.data.glob(f"engines/*/{CPU_MODEL}"), *clinic.data.glob("plans/*.plan")]
    with rng.choice(files).open("r+b") as file:
        file.seek(rng.randrange(10**6))
        file.write(b"worn out")
    kill("scorer")(clinic, rng)
    clinic.needs_an_engine = True


def take_the_archive_away(clinic, rng):
    clinic.archive.close()
    time.sleep(rng.uniform(0, 1))
    clinic.archive.start()


JOBS = ("video", "scorer", "web")
FAULTS = {f"{upset.__name__} {job}": upset(job) for upset in (kill, freeze) for job in JOBS}
FAULTS |= {
    one.__name__.replace("_", " "): one
    for one in (
        *(drop_the_signal, change_the_resolution, fill_the_disk, move_the_clock),
        *(mash_the_button, damage_the_engine, take_the_archive_away),
    )
}
MAY_COST_THE_PICTURE = ("kill video", "freeze video", "drop the signal", "change the resolution")


class Campaign:
    def __init__(self, clinic, store, seed):
        self.clinic, self.store, self.rng = clinic, store, random.Random(seed)
        self.done, self.began = Counter(), [(0, "the start")]
        self.excused = [(0, time.monotonic())]  # spans in which the picture itself was upset
        self.in_room = {}  # by case, who was in the room when it started
        self.signed = {}  # by case, the patient and the grade that the box said it had signed

    def _upset(self, name):
        clinic, started = self.clinic, time.monotonic()
        self.began.append((started, name))
        FAULTS[name](clinic, self.rng)
        clinic.recover()
        self.done[name] += 1
        if name in MAY_COST_THE_PICTURE:
            # A video process that wakes from a freeze may take its card for lost, and open it anew.
            time.sleep(0.3)
            until(lambda: not clinic.shared.signal.problem)
            clinic.recover()
            self.excused.append((started, time.monotonic()))

    def _sign_what_has_ended(self):
        for case in self.store.newest_first():
            if case.state != "recording" and case.patient.number and case.review == "open":
                grade = self.rng.randrange(4)
                self.clinic.sign(case.id, grade)
                self.signed[case.id] = case.patient.number, grade

    def _see(self, patient, faults):
        clinic, rng = self.clinic, self.rng
        newest = max(self.in_room, default=0)
        clinic.expect(patient, newest)
        if rng.random() < 0.7:
            clinic.press()
        clinic.view = patient % 2
        clinic.play()
        self._sign_what_has_ended()  # so that faults strike while cases are being sent
        for name in faults:
            time.sleep(0.3)
            clinic.press("start")
            if rng.random() < 0.5:
                deadline = time.monotonic() + 3  # for a grade to be on the monitor
                until(
                    lambda at=deadline: (
                        clinic.shared.status.score is not None or time.monotonic() > at
                    )
                )
            time.sleep(rng.uniform(0, 0.2))
            self._upset(name)
        if clinic.needs_an_engine or rng.random() < 0.7:  # or else the stop is forgotten
            clinic.press("stop")
        clinic.view = "outside"
        clinic.play()
        if clinic.needs_an_engine:
            clinic.needs_an_engine = False
            clinic.install()
            clinic.recover()
        time.sleep(1.6)
        self.in_room |= {case.id: patient for case in self.store.newest_first() if case.id > newest}

    def run(self, faults):
        names = [
            name
            for _ in range(faults // len(FAULTS) + 1)
            for name in self.rng.sample(list(FAULTS), len(FAULTS))
        ]
        self.clinic.needs_an_engine = False
        for patient, first in zip(count(1), range(0, faults, 5)):
            self._see(patient, names[first : min(first + 5, faults)])
        self.clinic.press("stop")
        self._sign_what_has_ended()
        self.clinic.ask("/outbox", again=1)
        until(lambda: not outbox.unsent(self.store), 120)
        self.excused.append((time.monotonic(), np.inf))

    def _is_excused(self, start, end):
        return any(low <= end and start <= high for low, high in self.excused)

    def broken_promises(self):
        shown = np.fromfile(self.clinic.room / "monitor", SHOWN)
        times, numbers = shown["time"], shown["number"].astype(int)
        skips = np.flatnonzero((np.diff(numbers) % 256 != 1) | (np.diff(times) > STALE_S))
        lost = [at for at in skips if not self._is_excused(*times[at : at + 2])]
        for at in lost:
            since, name = max(one for one in self.began if one[0] < times[at + 1])
            print(f"the picture skipped {times[at + 1] - since:.1f} s after: {name}")

        colours = np.array([[ImageColor.getrgb(one.colour) for one in MAYO.grades]], np.uint8)
        graded = np.abs(shown["badge"][:, None].astype(int) - _as_video(colours)).max(2).min(1) < 20
        scored = np.array([-np.inf, *sorted(self.clinic.scored)])
        ages = times - scored[np.searchsorted(scored, times, "right") - 1]

        archived = Counter(
            (one["PatientID"], one["Modality"]) for one in self.clinic.archive.stored()
        )
        reports = Counter(patient for patient, _ in self.signed.values())
        stored = {
            case.id: (
                case.patient.number,
                *(row.grade for row in signatures_of(self.store, case.id)),
            )
            for case in self.store.newest_first()
        }
        mixed = []
        for case in self.store.newest_first():
            grades, patient = self.store.timeline(case.id)["grade"], self.in_room[case.id]
            # A press in an empty room starts a case that the next patient may then take.
            owner = int(case.patient.number or patient)
            is_ill = set((grades[grades >= 0] >= 2).tolist())
            if len(is_ill) > 1 or (case.patient.number and is_ill - {bool(owner % 2)}):
                mixed.append(case.id)
        self.frames, self.graded_frames = len(shown), int(graded.sum())
        return {
            "pictures lost to a fault that was not the picture's": len(lost),
            "frames with a grade over a second old": int((graded & (ages > STALE_S)).sum()),
            "signed results lost": sum(
                stored.get(case) != said for case, said in self.signed.items()
            ),
            "reports not in the archive exactly once": sum(
                archived[patient, "DOC"] != number for patient, number in reports.items()
            ),
            "cases with another patient's frames": len(mixed),
            "tracebacks": (self.clinic.room / "log").read_text().count("Traceback"),
        }


def _as_video(colours):
    """Return Y, U and V in BT.601's limited range."""
    blocks = colours.repeat(2, 0).repeat(2, 1)
    planes = cv2.cvtColor(blocks, cv2.COLOR_RGB2YUV_I420).ravel()
    return np.column_stack(
        [planes[: blocks.shape[1] : 2], *planes[2 * blocks.shape[1] :].reshape(2, -1)]
    )


def run_campaign(folder, faults, seed=0, tensorrt=False):
    with Clinic(folder, tensorrt).running() as clinic, closing(Store(clinic.data)) as store:
        campaign = Campaign(clinic, store, seed)
        campaign.run(faults)
        return campaign, campaign.broken_promises()


def main(faults: int = 500, seed: int = 0, tensorrt: bool = False, keep: Path | None = None):
    """With --tensorrt the engine runs on the stand-ins, so that plans are damaged too."""
    with TemporaryDirectory() as folder:
        campaign, broken = run_campaign(keep or Path(folder), faults, seed, tensorrt)
    print(f"{campaign.done.total()} faults: {dict(campaign.done)}")
    print(f"{campaign.frames} frames shown, {campaign.graded_frames} with a grade")
    print(f"{len(campaign.in_room)} cases, {len(campaign.signed)} signed")
    for promise, times in broken.items():
        print(f"{promise}: {times}")
    raise typer.Exit(int(any(broken.values())))


if __name__ == "__main__":
    typer.run(main)
