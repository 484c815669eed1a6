"""The engineer's screens, behind the PIN."""

import json
import subprocess
import sys
import time
from importlib.metadata import version
from typing import Any, get_args

import cv2
from flask import Blueprint, abort, flash, redirect, render_template, request, session
from flask.typing import ResponseReturnValue

from endoscore.disk import write_whole
from endoscore.edge.programs.registry import video_program_names
from endoscore.edge.scoring.frame import Area, Frame
from endoscore.edge.scoring.locator import locate
from endoscore.edge.scoring.site import ACTIVE_PROFILE, SiteProfile, active_profile
from endoscore.edge.scoring.thumbnail import Thumbnail
from endoscore.edge.settings import Keyboard, change_setting
from endoscore.edge.store.history import count_by_state
from endoscore.engines.runtime import jetson
from endoscore.engines.slots import Slots
from endoscore.errors import BoxError, ReviewError
from endoscore.webui.context import (
    box_state,
    is_kiosk,
    is_recent,
    services,
    settings,
    shared,
    store,
    typed,
)
from endoscore.webui.sticks import save_to_stick

pages = Blueprint("engineer", __name__, url_prefix="/engineer")

UNLOCKED_S = 600
NUDGE, MIN_SIDE = 8, 64
CHOICES: dict[str, tuple[str, dict[str, object]]] = {
    "display.corner": (
        "The badge's corner",
        {
            at.replace("-", " "): at
            for at in ("bottom-left", "top-left", "top-right", "bottom-right")
        },
    ),
    "engine.program": (
        "The program that runs on the video",
        {name: name for name in video_program_names()},
    ),
    "clinic.keyboard": ("The keyboard", {name: name for name in get_args(Keyboard)}),
    "clinic.blinded": ("Hide the grade until the clinician gives one", {"no": False, "yes": True}),
    "clinic.keep_days": (
        "Keep cases that are signed, and archived or backed up",
        {"for ever": None, "30 days": 30, "90 days": 90, "a year": 365},
    ),
}


@pages.before_request
def require_pin() -> ResponseReturnValue | None:
    since, pin_stamp = session.get("engineer", (0, ""))
    is_unlocked = is_recent(since, UNLOCKED_S) and pin_stamp == services().access.pin_stamp
    if is_unlocked or request.endpoint == "engineer.unlock":
        return None
    return redirect("/engineer/unlock", 303)


@pages.route("/unlock", methods=["GET", "POST"])
def unlock() -> ResponseReturnValue:
    if request.method == "POST":
        attempts = services().pin_attempts
        if attempts.allow() and services().access.is_pin(typed("pin")):
            attempts.succeeded()
            session["engineer"] = time.time(), services().access.pin_stamp
            store().audit("engineer", "unlocked")
            return redirect("/engineer", 303)
        flash("That PIN is wrong. After five tries, wait a minute.")
    session.pop("engineer", None)
    return render_template("unlock.html", has_pin=services().access.has_pin)


@pages.get("")
def home() -> ResponseReturnValue:
    return render_template("engineer.html", choices=CHOICES, settings=settings(), findings=None)


@pages.post("/setting")
def setting() -> ResponseReturnValue:
    name = typed("name")
    choice = typed("choice")
    if name not in CHOICES or choice not in CHOICES[name][1]:
        abort(400)
    section, key = name.split(".")
    if name == "engine.program":
        Slots(services().data).candidates(choice)
    change_setting(services().data, section, key, CHOICES[name][1][choice])
    store().audit("engineer", f"set {name} to {choice}")
    return redirect("/engineer", 303)


@pages.route("/clinicians", methods=["GET", "POST"])
def enrol() -> ResponseReturnValue:
    clinicians = services().sign_ins.clinicians
    if request.method == "GET":
        return render_template("enrol.html", names=clinicians.enrolled)
    if name := typed("remove"):
        clinicians.remove(name)
        store().audit("engineer", f"removed {name}")
    else:
        name = clinicians.enrol(typed("name"), typed("pin"), typed("badge"))
        store().audit("engineer", f"enrolled {name}")
    return redirect(request.path, 303)


def _findings() -> list[dict[str, str]]:
    if store().unfinished():
        raise ReviewError("The checks would slow the procedure. Run them after it.")
    command = [
        sys.executable,
        "-m",
        "endoscore",
        "doctor",
        "--json",
        "--data",
        str(services().data),
    ]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    except subprocess.TimeoutExpired:
        raise BoxError("The checks did not finish. Restart the box.") from None
    return [json.loads(line) for line in done.stdout.splitlines()]


@pages.post("/checks")
def checks() -> ResponseReturnValue:
    return render_template(
        "engineer.html", choices=CHOICES, settings=settings(), findings=_findings()
    )


@pages.post("/support")
def support() -> ResponseReturnValue:
    state = box_state()
    capture = settings().capture
    report: dict[str, Any] = {
        "version": version("endoscore"),
        "board": jetson.describe(),
        "settings": settings().model_dump(mode="json"),
        "checks": _findings(),
        "scorer": state and state[0]._replace(score=None, colour="")._asdict(),
        "cases": count_by_state(store()),
    }
    text = json.dumps(report, indent=2)
    for path in ([] if capture.is_live else [capture.source]) + [settings().display.output]:
        if "." in path:  # a recording is often named after its patient
            text = text.replace(json.dumps(path)[1:-1], "a file")
    store().audit("engineer", "exported a support file")
    if is_kiosk():
        save_to_stick({"endoscore-support.json": text.encode()})
        return redirect("/engineer", 303)
    attachment = "attachment; filename=endoscore-support.json"
    return text, {"Content-Type": "application/json", "Content-Disposition": attachment}


def _screen() -> Frame:
    memory = shared()
    frame = memory.ring.take(pin=False) if memory else None
    if frame is None:
        raise BoxError("There is no picture. Check the signal.")
    return frame.copy()


def _profile_for(frame: Frame) -> tuple[SiteProfile, bool]:
    """Return the active profile and True, or one made from what is found on the screen now."""
    if (profile := active_profile(services().data)) and profile.describes(frame):
        return profile, True
    picture = locate(frame).area
    (matrix, full_range, _) = frame.colour
    found = {"screen": frame.screen[2:], "picture": picture, "matrix": matrix}
    return SiteProfile.model_validate({**found, "full_range": full_range}), False


@pages.route("/area", methods=["GET", "POST"])
def area() -> ResponseReturnValue:
    frame = _screen()
    path = services().data / ACTIVE_PROFILE
    earlier = path.with_suffix(".earlier.json")
    profile, fixed = _profile_for(frame)
    if request.method == "GET":
        return render_template(
            "area.html", profile=profile, fixed=fixed, has_earlier=earlier.exists()
        )
    if "earlier" in request.form:
        earlier.replace(path)
    elif "automatic" in request.form:
        path.replace(earlier)
    else:
        if path.exists() and not fixed:  # it was calibrated for another video mode
            path.replace(earlier)
        box = profile.picture
        edges = {"left": box.x, "top": box.y, "right": box.right, "bottom": box.bottom}
        edge, _, sign = typed("move").partition(" ")
        if edge not in edges:
            abort(400)
        edges[edge] += NUDGE if sign == "+" else -NUDGE
        left, top, right, bottom = edges.values()
        moved = Area(left, top, right - left, bottom - top).overlap(frame.screen)
        if min(moved[2:]) < MIN_SIDE:
            raise ReviewError(f"The area must be {MIN_SIDE} pixels or more each way.")
        write_whole(
            path, profile.model_copy(update={"picture": moved}).model_dump_json(indent=2).encode()
        )
    store().audit("engineer", "changed the picture area")
    return redirect("/engineer/area", 303)


@pages.get("/screen.jpg")
def screen() -> ResponseReturnValue:
    """So small and soft that the layout shows, and no name can be read."""
    small = cv2.GaussianBlur(Thumbnail.of(_screen()).rgb, (0, 0), 1.6)
    return cv2.imencode(".jpg", small[..., ::-1])[1].tobytes(), {"Content-Type": "image/jpeg"}
