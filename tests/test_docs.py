"""The docs' examples run, and print what the docs say."""

import re
import shlex

import pytest

from dev.programs import ROOT
from tests.builders import cli

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = [
    pytest.param(command, output, id=f"{page.name}: {command[:60]}")
    for page in PAGES
    for block in re.findall(r"^```console\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", ""), re.MULTILINE)
]


@pytest.mark.parametrize(("command", "expected"), EXAMPLES)
def test_an_example_prints_what_it_shows(command, expected, monkeypatch):
    """A line of three dots stands for any lines."""
    monkeypatch.chdir(ROOT)
    program, *arguments = shlex.split(command)
    assert program == "gpu-policy"
    printed = "".join(f"{line.rstrip()}\n" for line in cli(*arguments).output.splitlines())
    pattern = "".join("(.*\n)*" if line.strip() == "..." else re.escape(line) + "\n" for line in expected.splitlines())
    assert re.fullmatch(pattern, printed), printed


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
