"""A touchscreen, in real Chromium."""

import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import ENDOSCORE, until

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def address_of(data):
    port = data / "web.port"
    return f"http://127.0.0.1:{int(until(lambda: port.exists() and port.read_text()))}"


@contextmanager
def touchscreen(browser, address, size=(800, 480)):
    viewport = dict(zip(("width", "height"), size, strict=True))
    with browser.new_context(viewport=viewport, has_touch=True, base_url=address) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda asked: asked.url.startswith(address) or errors.append(asked.url))
        yield page
        assert not errors


@contextmanager
def serving(data):
    with subprocess.Popen([*ENDOSCORE, "web", "--data", data, "--port", "0"]) as process:
        try:
            yield address_of(data)
        finally:
            process.terminate()
