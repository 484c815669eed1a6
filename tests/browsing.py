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
TOO_SMALL = """[...document.querySelectorAll('a, button, input:not([type=hidden]), #timeline')]
    .filter(one => one.checkVisibility())
    .filter(one => Math.min(one.offsetWidth, one.offsetHeight) < 111).map(one => one.outerHTML)"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def address_of(data):
    enrol(data)
    port = data / "web.port"
    return f"http://127.0.0.1:{int(until(lambda: port.exists() and port.read_text()))}"


@contextmanager
def touchscreen(browser, address, size=(800, 480), signed_in=True):
    viewport = dict(zip(("width", "height"), size, strict=True))
    with browser.new_context(viewport=viewport, has_touch=True, base_url=address) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda asked: asked.url.startswith(address) or errors.append(asked.url))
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
    for letter in text:
        name = "Space" if letter == " " else letter
        while not keyboard.get_by_role("button", name=name, exact=True).count():
            tap(keyboard, "More keys")
        tap(keyboard, name)
    tap(keyboard, "Done")


def inspect(page, name, title="endoscore"):
    """Check a screen, and keep its picture in the folder that SCREENSHOTS names."""
    expect(page).to_have_title(re.compile(title))
    page.wait_for_load_state()
    assert page.evaluate(TOO_SMALL) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    found = Axe().run(page)
    assert found.violations_count == 0, found.generate_report()
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}-{page.viewport_size['width']}.png"))


def inspect_at_both_sizes(page, *names):
    for width, height in ((1920, 1080), (800, 480)):
        page.set_viewport_size({"width": width, "height": height})
        inspect(page, *names)
