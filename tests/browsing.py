"""A touchscreen, in real Chromium."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.forms import DOCTOR, PIN, enrol, token_in
from tests.support import ENDOSCORE, until

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=20_000)
# A key is 20 mm. On a screen that must not scroll, it is a tenth of the height and lies within it.
HARD_TO_TAP = """[...document.querySelectorAll('a, button, input:not([type=hidden]), #timeline')]
    .filter(one => one.checkVisibility()).filter(one => {
        const { width, height, bottom, right } = one.getBoundingClientRect();
        if (!one.closest('.one-screen, #keyboard')) return Math.min(width, height) < 111;
        const isOff = bottom > innerHeight || right > innerWidth;
        return isOff || Math.min(width, height) < innerHeight / 10;
    }).map(one => one.outerHTML.slice(0, 120))"""
# A test taps faster than a finger, and means each tap.
DELIBERATE = "addEventListener('pointerdown', () => delete sessionStorage.tapped)"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def address_of(data):
    enrol(data)
    port = data / "web.port"
    return f"http://127.0.0.1:{int(until(lambda: port.exists() and port.read_text()))}"


@contextmanager
def touchscreen(browser, address, size=(1024, 600), signed_in=True, deliberate=True):
    viewport = dict(zip(("width", "height"), size, strict=True))
    with browser.new_context(viewport=viewport, has_touch=True, base_url=address) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda asked: asked.url.startswith(address) or errors.append(asked.url))
        if deliberate:
            page.add_init_script(DELIBERATE)
        if signed_in:
            token = token_in(page.request.get("/").text())
            page.request.post("/clinician", form={"name": DOCTOR, "pin": PIN, "token": token})
        yield page
        assert not errors


@contextmanager
def serving(data):
    (data / "web.port").unlink(missing_ok=True)
    with subprocess.Popen([*ENDOSCORE, "web", "--data", data, "--port", "0"]) as process:
        try:
            yield address_of(data)
        finally:
            process.terminate()


def tap(within, name):
    keys = within.get_by_role("button", name=name, exact=True)
    keys.or_(within.get_by_role("link", name=name, exact=True)).first.tap()


def type_in(page, label, text):
    page.get_by_label(label).tap()
    keyboard = page.locator("#keyboard")
    expect(keyboard).to_be_visible()
    for letter in text:
        name = "Space" if letter == " " else letter
        while not keyboard.get_by_role("button", name=name, exact=True).count():
            tap(keyboard, "More letters")
        tap(keyboard, name)
    tap(keyboard, "Done")


def inspect(page, name, title="endoscore"):
    """Check a screen, and keep its picture in the folder that SCREENSHOTS names."""
    expect(page).to_have_title(re.compile(title))
    page.wait_for_load_state()
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}-{page.viewport_size['width']}.png"))
    assert not (keys := page.evaluate(HARD_TO_TAP)), keys
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    found = Axe().run(page)
    assert found.violations_count == 0, found.generate_report()


def inspect_at_each_size(page, *names):
    for width, height in ((1920, 1080), (800, 480), (1024, 600)):
        page.set_viewport_size({"width": width, "height": height})
        inspect(page, *names)
