"""One machine serves all of these tests.

With BOX_KEEP=1 it is left on, and the next run uses it as it is. Its screenshots and its log stay
in the cache's `machine` folder.
"""

import os
import shutil

import pytest

from tests.box import image
from tests.box.box import Box


@pytest.fixture(scope="session")
def booted():
    box = Box(image.CACHE / "machine")
    keep = os.environ.get("BOX_KEEP")
    try:
        if not (keep and box.is_on()):
            box.cut_power()
            shutil.rmtree(box.folder)
            box = Box(box.folder)
            image.build(box.folder)
            box.switch_on()
        box.wait_for_units()
        yield box
    finally:
        if not keep:
            box.cut_power()


@pytest.fixture
def box(booted, request):
    booted.screenshot_prefix = request.node.name
    yield booted
    (booted.folder / "journal.log").write_text(booted.run("journalctl -o short-monotonic"))
