"""The whole flow, by touch alone."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from endoscore.edge.review.case import Case
from endoscore.edge.settings import change_setting, read_settings
from endoscore.edge.store.patients import Patient
from tests.browsing import (
    address_of,
    inspect,
    inspect_at_both_sizes,
    serving,
    tap,
    touchscreen,
    type_in,
)
from tests.cases import store_procedure
from tests.running import running
from tests.support import endoscore


def test_from_the_button_to_the_signature(browser, tmp_path):
    endoscore("clinician", "add", "DR Ø", "--badge", "--data", tmp_path / "data", input="04A1B2C3")
    with (
        running(tmp_path / "data") as box,
        touchscreen(browser, address_of(box.data), signed_in=False) as page,
    ):
        page.goto("/history")
        inspect_at_both_sizes(page, "sign-in", "Sign in")
        page.keyboard.type("04A1B2C3\n")
        expect(page.get_by_text("No cases.")).to_be_visible()
        tap(page, "Ready")
        page.get_by_text("Next patient").tap()
        type_in(page, "Name", "ЯН")
        type_in(page, "Born", "19600201")
        inspect_at_both_sizes(page, "patient")
        tap(page, "Save")
        expect(page.get_by_text("born 1960-02-01")).to_be_visible()
        box.ready()
        inspect_at_both_sizes(page, "ready")

        box.press()
        tap(page, "Rectum")
        expect(page.locator("[aria-pressed=true]")).to_have_text("Rectum")
        expect(page.locator(".badge strong")).to_have_text(re.compile(r"\d"))
        box.until(lambda status: status.score is not None)
        inspect_at_both_sizes(page, "recording")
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
        assert len(json.loads(support)["checks"]) == 10
        assert "1960" not in json.dumps(json.loads(support)["settings"])
        assert json.dumps("ЯН")[1:-1] not in support
        inspect_at_both_sizes(page, "engineer")
        tap(page, "Picture area")
        page.locator("[value='left +']").tap()
        expect(page.get_by_text("fixed by the site profile")).to_be_visible()
        inspect_at_both_sizes(page, "area", "Picture area")


def drag(page, start, end):
    page.locator("#timeline").scroll_into_view_if_needed()
    box, touch = page.locator("#timeline").bounding_box(), page.context.new_cdp_session(page)
    for kind, share in (
        ("touchStart", start),
        ("touchMove", (start + end) / 2),
        ("touchMove", end),
    ):
        point = {"x": box["x"] + share * box["width"], "y": box["y"] + 60}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    page.wait_for_timeout(200)  # lifting at speed is a fling, which swallows the next tap
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


@pytest.mark.parametrize("size", [(800, 480), (1920, 1080)])
def test_correcting_signing_and_amending(size, browser, store, bundle):
    for year, script in ((2024, [(9, 2.9)]), (2026, [(9, 1.0)]), (2027, None)):
        store.expect_patient(Patient("0001", "Phantom, Test", "1960-02-01"))
        case = Case(
            store, store_procedure(store, bundle, *filter(None, [script]), fps=10), "Dr Test"
        )
        store.rows(
            "UPDATE procedures SET started = ? WHERE id = ?", f"{year}-01-02T09:30+01:00", case.id
        )
        if script:
            case.sign(case.procedure.summary.score, case.version())
    with serving(store.data) as address, touchscreen(browser, address, size) as page:
        headline = page.locator("h1")
        page.goto("/cases/3")
        drag(page, 0.5, 1)
        expect(page.locator("#span img")).to_be_visible()
        inspect(page, "span")
        tap(page.locator("#span"), "Rectum")
        expect(page.locator(".segment")).to_have_text("rectum")
        inspect(page, "review")

        tap(page.locator("article.leading"), "Exclude stretch")
        expect(headline).to_contain_text("Mayo 2")
        expect(page.locator(".verdict")).to_contain_text("The model gave 3")
        tap(page, "Undo")
        expect(headline).to_contain_text("Mayo 3")
        unsure = page.locator("article", has_text="Model least sure").first
        tap(unsure, "2")
        expect(unsure.locator(".facts")).to_contain_text("you 2")
        tap(unsure, "Journal")
        expect(unsure).to_contain_text("in the journal")
        inspect(page, "evidence")
        for name in ("2 lost", "1 clots", "3 deep"):
            tap(page, name)
            expect(page.get_by_role("button", name=name)).to_have_attribute("aria-pressed", "true")
        expect(page.get_by_text("UCEIS, as you judge it: 6")).to_be_visible()
        page.get_by_label("Extent").tap()
        inspect(page, "keyboard")
        tap(page.locator("#keyboard"), "Done")
        expect(page.locator("#keyboard")).to_have_count(0)

        tap(page, "Sign")
        expect(headline).to_have_text("Your final grade")
        inspect(page, "sign")
        page.get_by_label("Tap to confirm").tap()
        tap(page, "Sign as Dr Test")
        tap(page, "Amend")
        tap(page, "Sign")
        for label in ("moderate", "Grade reconsidered"):
            page.get_by_label(label).tap()
        page.get_by_label("Tap to confirm").tap()
        tap(page, "Sign as Dr Test")
        expect(headline).to_contain_text("Mayo 2")
        tap(page, "This patient over time")
        expect(page.locator(".course circle")).to_have_count(3)
        inspect(page, "course", "over time")
        tap(page, "History")
        expect(page.locator(".row")).to_have_count(3)
        inspect(page, "history", "History")
        type_in(page, "Search", "Q")
        expect(page.get_by_text("No cases.")).to_be_visible()
    assert [one.grade for one in case.signatures()] == [3, 2]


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
        inspect_at_both_sizes(page, "blinded")
        assert "Mayo" not in page.content()
        tap(page, "1")
        expect(page.locator(".verdict")).to_contain_text("Blinded, you gave 1")
        expect(page.locator(".name")).to_have_text(name)
        expect(page.locator(".name")).not_to_have_css("color", "rgba(0, 0, 0, 0)")
        page.clock.fast_forward(61_000)
        expect(page.locator(".name")).to_have_css("color", "rgba(0, 0, 0, 0)")
