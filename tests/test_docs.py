"""The docs' examples run, and print what the docs say."""

import re
import shlex

import pytest

from dev.programs import ROOT
from tests.builders import cli
from tests.manual import PAGES, START_PRACTICE, commands_of, shows

EXAMPLES = [
    pytest.param(command, output, id=f"{page.name}: {command[:60]}")
    for page in PAGES
    if START_PRACTICE not in page.read_text()
    for command, output in commands_of(page)
    if output is not None
]


@pytest.mark.parametrize(("command", "expected"), EXAMPLES)
def test_an_example_prints_what_it_shows(command, expected, monkeypatch):
    monkeypatch.chdir(ROOT)
    program, *arguments = shlex.split(command)
    assert program == "gpu-policy"
    printed = cli(*arguments).output
    assert shows(expected, printed), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    paths = [page.relative_to(index.parent).as_posix() for page in index.parent.rglob("*.md") if page != index]
    assert [path for path in paths if f"({path})" not in index.read_text()] == []
