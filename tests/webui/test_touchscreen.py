"""The whole flow, by touch alone."""

import json
import re
import time
from pathlib import Path

from playwright.sync_api import expect

from endoscore.edge.programs.colitis.clinical import SEGMENTS
from endoscore.edge.programs.findings import Edit
from endoscore.edge.review.case import Case
from endoscore.edge.settings import change_setting, read_settings
from endoscore.edge.store.patients import Patient
from tests.browsing import (
    address_of,
    inspect,
    inspect_at_each_size,
    serving,
    tap,
    touchscreen,
    type_in,
)
from tests.cases import SCRIPT, store_procedure
from tests.forms import DOCTOR
from tests.running import running
from tests.support import endoscore
from tests.validators import exported, pdf_text


def test_from_the_button_to_the_signature(browser, tmp_path):
    endoscore("clinician", "add", "DR Ø", "--badge", "--data", tmp_path / "data", input="04A1B2C3")
    change_setting(tmp_path / "data", "clinic", "keyboard", "russian")
    with (
        running(tmp_path / "data") as box,
        touchscreen(browser, address_of(box.data), signed_in=False) as page,
    ):
        page.goto("/history")
        inspect_at_each_size(page, "sign-in", "Sign in")
        page.keyboard.type("04A1B2C3\n")
        expect(page.get_by_text("No cases.")).to_be_visible()
        tap(page, "Ready")
        page.get_by_text("Next patient").tap()
        type_in(page, "Name", "ЯН")
        type_in(page, "Patient number", "7")
        type_in(page, "Born", "19600201")
        inspect_at_each_size(page, "patient")
        tap(page, "Save")
        expect(page.get_by_text("born 1960-02-01")).to_be_visible()
        box.ready()
        inspect_at_each_size(page, "ready")

        box.press()
        tap(page, "Rectum")
        expect(page.locator("[aria-pressed=true]")).to_have_text("Rectum")
        expect(page.locator(".badge strong")).to_have_text(re.compile(r"\d"))
        box.until(lambda status: status.score is not None)
        inspect_at_each_size(page, "recording")
        box.press()

        expect(page.locator("h1")).to_contain_text("Mayo")  # it opened by itself
        tap(page, "Sign")
        page.get_by_label("Tap to confirm").tap()
        tap(page, "Sign as DR Ø")
        expect(page.locator(".verdict")).to_contain_text("Signed by DR Ø")
        expect(page.locator(".verdict")).to_contain_text("ЯН")
        assert box.procedures()[0]["review"] == "signed"

        endoscore("pair", "--data", box.data, "--no-tablet", input="246810\n")
        tap(page, "Engineer")
        type_in(page, "PIN", "246810")
        tap(page, "Top right")
        box.until(lambda status: status.corner == "top-right")
        with page.expect_download(timeout=60_000) as download:
            tap(page, "Support file")
        support = Path(download.value.path()).read_text()
        assert len(json.loads(support)["checks"]) == 11
        assert "1960" not in json.dumps(json.loads(support)["settings"])
        assert json.dumps("ЯН")[1:-1] not in support
        inspect_at_each_size(page, "engineer")
        tap(page, "Picture area")
        page.locator("[value='left +']").tap()
        expect(page.get_by_text("fixed by the site profile")).to_be_visible()
        inspect_at_each_size(page, "area", "Picture area")


def drag(page, start, end):
    page.locator("#timeline").scroll_into_view_if_needed()
    box, touch = page.locator("#timeline").bounding_box(), page.context.new_cdp_session(page)
    for kind, share in (
        ("touchStart", start),
        ("touchMove", (start + end) / 2),
        ("touchMove", end),
    ):
        point = {"x": box["x"] + share * box["width"], "y": box["y"] + 30}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    page.wait_for_timeout(200)  # lifting at speed is a fling, which swallows the next tap
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def phantom_case(store, bundle, script=SCRIPT, marks=()):
    store.expect_patient(Patient("0001", "Phantom, Test", "1960-02-01"))
    case = Case(store, store_procedure(store, bundle, script, fps=10), DOCTOR)
    for mark in marks:
        case.edit(Edit("segment", *mark))
    return case


def agree(page):
    tap(page, "Sign")
    page.get_by_label("Tap to confirm").tap()
    tap(page, f"Sign as {DOCTOR}")
    expect(page.locator(".verdict")).to_contain_text("Signed by")


MARKS = list(zip(reversed(SEGMENTS), (0.0, 20.0, 35.0, 45.0, 54.0), strict=True))


def test_correcting_signing_and_amending_on_one_screen(browser, store, bundle):
    earlier = phantom_case(store, bundle, [(9, 1.0)])
    store.rows("UPDATE procedures SET performed = '2024-01-02'")
    earlier.sign(1, earlier.version())
    case = phantom_case(store, bundle, [*SCRIPT, (0.4, 2.9), (9, 0.1)], MARKS)
    with serving(store.data) as address, touchscreen(browser, address) as page:
        headline = page.locator("h1")
        page.goto("/cases/2")
        page.mouse.click(500, 20)  # which shows the names
        expect(page.locator(".strip .flagged")).to_have_count(1)
        inspect_at_each_size(page, "review")
        tap(page, "Exclude stretch")
        expect(headline).to_contain_text("Mayo 2")
        expect(page.locator(".verdict")).to_contain_text("The model gave 3")
        tap(page, "Undo exclude at 0:45")
        expect(headline).to_contain_text("Mayo 3")
        expect(page.get_by_role("button", name="Undo")).to_be_disabled()  # the marks stay
        tap(page, "Redo exclude at 0:45")
        expect(headline).to_contain_text("Mayo 2")
        drag(page, 0.05, 0.15)
        inspect(page, "span")
        tap(page.locator("#span"), "Exclude")
        expect(page.locator(".excluded")).to_have_count(2)
        page.get_by_role("link", name="Flagged").tap()
        expect(page.locator("#shown")).to_contain_text("A glimpse")
        tap(page.locator(".beside"), "1")
        expect(page.locator("#shown")).to_contain_text("you 1")
        tap(page, "Report")
        for name in ("2 lost", "1 clots", "3 deep", "Caecum", "Good", "Taken"):
            tap(page, name)
            expect(page.get_by_role("button", name=name, exact=True)).to_have_attribute(
                "aria-pressed", "true"
            )
        type_in(page, "Extent of inflammation", "999")
        expect(page.locator("#toast")).to_contain_text(
            "extent, in cm, must be a whole number from 0"
        )
        inspect_at_each_size(page, "report")
        tap(page, "Sign")
        inspect_at_each_size(page, "sign", "final grade")
        tap(page, "Back")
        agree(page)
        inspect(page, "signed")
        tap(page, "Amend")
        tap(page.locator(".beside"), "3")
        expect(headline).to_contain_text("Mayo 3")
        tap(page, "Sign")
        for label in ("Grade reconsidered", "Tap to confirm"):
            page.get_by_label(label).tap()
        inspect_at_each_size(page, "amendment", "final grade")
        tap(page, f"Sign as {DOCTOR}")
        tap(page, "More")
        expect(page.locator(".more")).to_be_visible()
        inspect_at_each_size(page, "more")
        tap(page, "Read the report")
        inspect(page, "pdf", "Report")
        tap(page, "Back")
        tap(page, "This patient over time")
        expect(page.locator(".course")).to_contain_text("2024-01-02")
        inspect(page, "course", "over time")
        tap(page, "History")
        expect(page.locator(".row")).to_have_count(2)
        inspect(page, "history", "History")
        page.get_by_label("Search").tap()
        expect(page.locator("#keyboard")).to_be_visible()
        inspect_at_each_size(page, "keyboard")
        tap(page, "Q")
        tap(page, "Done")
        expect(page.get_by_text("No cases.")).to_be_visible()
    assert [one.grade for one in case.signatures()] == [2, 3]
    text = pdf_text(*exported(store, "pdf", procedure=2))
    for part in (
        "UCEIS, ulcers 3 (deep)",
        "reached caecum",
        "preparation good",
        "Withdrawal time 1.3",
    ):
        assert part in text


def test_all_healthy_takes_four_taps_and_a_segment_two_more(browser, store, bundle):
    case = phantom_case(store, bundle, [(150, 2.0)])
    with serving(store.data) as address, touchscreen(browser, address) as page:
        page.goto("/cases/1")
        page.mouse.click(500, 20)
        tap(page, "All healthy")
        page.get_by_label("Rectum: 0").locator(".numeral").tap()
        expect(page.locator(".beside h2").first).to_have_text("Rectum")
        inspect(page, "segment")
        tap(page.locator(".beside"), "1")
        expect(page.locator("h1")).to_contain_text("Mayo 1")
        agree(page)
    record = case.record()
    assert (record.grades.clinician, *record.results.segments.values()) == (1, 1, 0, 0, 0, 0)


def test_a_double_tap_and_a_touch_on_hidden_names_do_nothing_more(browser, store, bundle):
    case = phantom_case(store, bundle, [(9, 2.0)])
    with serving(store.data) as address, touchscreen(browser, address, deliberate=False) as page:
        page.goto("/cases/1")
        tap(page.locator(".beside"), "0")
        expect(page.locator(".veiled")).to_have_count(0)
        page.clock.set_fixed_time(time.time())  # so that a slow machine's taps are still quick
        tap(page, "Journal")
        expect(page.get_by_role("button", name="Journal", exact=True)).to_have_attribute(
            "aria-pressed", "true"
        )
        tap(page, "Journal")
        tap(page, "Report")
        expect(page.locator(".details")).to_be_visible()
    assert [edit.kind for edit in case.findings().edits] == ["journal"]


def test_a_name_takes_a_tap_a_letter_and_ready_follows_the_waiting_patient(browser, store):
    change_setting(store.data, "clinic", "keyboard", "norwegian")
    with serving(store.data) as address, touchscreen(browser, address) as page:
        page.goto("/patient")
        page.mouse.click(500, 20)
        page.get_by_label("Name").tap()
        for letter in "BJØRK, SØREN ÅGE":
            tap(page.locator("#keyboard"), letter.strip() or "Space")
        tap(page, "Done")
        type_in(page, "Born", "20700101")
        tap(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("birth date, 2070-01-01, has not come")
        expect(page.get_by_label("Name")).to_have_value("BJØRK, SØREN ÅGE")
        page.get_by_label("Born").fill("")
        tap(page, "Save")
        inspect_at_each_size(page, "doubts", "right patient")
        tap(page, "Yes, keep it")
        expect(page.locator(".ready")).to_contain_text("BJØRK, SØREN ÅGE")
        store.expect_patient(Patient("2", "Another"))
        expect(page.locator(".ready")).to_contain_text("Another")


def test_blinding_markup_and_idle_names(browser, store, bundle):
    name = "<img src=x onerror=alert(1)> 王 محمد"
    store.expect_patient(Patient("1", name))
    store_procedure(store, bundle, fps=10)
    (store.data / "settings.toml").write_text("# kept\n[Clinic]\nBlinded = false\n")
    change_setting(store.data, "clinic", "blinded", True)
    assert read_settings(store.data).clinic.blinded
    assert "# kept" in (store.data / "settings.toml").read_text()
    with serving(store.data) as address, touchscreen(browser, address) as page:
        page.clock.install()
        page.goto("/history")
        expect(page.locator(".row .grade")).to_have_count(0)
        page.goto("/cases/1/sign")
        inspect_at_each_size(page, "blinded")
        assert "Mayo" not in page.content()
        tap(page, "2")  # which only shows the hidden name
        tap(page, "1")
        expect(page.locator(".verdict")).to_contain_text("Blinded, you gave 1")
        expect(page.locator(".name")).to_have_text(name)
        expect(page.locator(".name")).not_to_have_css("color", "rgba(0, 0, 0, 0)")
        page.clock.fast_forward(61_000)
        expect(page.locator(".name")).to_have_css("color", "rgba(0, 0, 0, 0)")
