"""The manual points only at what exists."""

import re

from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ], (page, anchor)


def test_every_hazard_names_tests_that_exist():
    named = re.findall(r"`(\w+/test_\w+\.py)`: ([^;|\n]*)", (ROOT / "docs/safety.md").read_text())
    assert len(named) > 20
    for file, words in named:
        for word in re.findall(r"`(\w+)`", words):
            assert re.search(rf"def test_\w*{word}", (ROOT / "tests" / file).read_text()), (
                file,
                word,
            )
