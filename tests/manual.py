"""Reads the commands in the manual's pages, and compares what they print with what the pages show."""

import re

from dev.programs import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
# A page with this block is followed from top to bottom on the practice cluster.
START_PRACTICE = "```sh\nmake practice\n```"
_AGE = re.compile(r"\b\d+[sm]\b")
_POD_SUFFIX = re.compile(r"(-[b-z2-9]{8,10})?-[bcdfghj-np-tv-xz24-9]{5}\b")


def code_blocks(page, language):
    """Returns the text of each of the page's code blocks in that language, in order."""
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def commands_of(page):
    """Yields each `sh` block with None, and each command of a `console` block with the output that is shown."""
    for language, block in re.findall(r"(?ms)^```(sh|console)\n(.*?)^```", page.read_text()):
        if language == "sh":
            yield block, None
        else:
            yield from re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", ""))


def shows(shown, printed):
    """Returns whether the page shows this output. A line of three dots stands for any lines."""
    lines = "".join(f"{line.rstrip()}\n" for line in printed.splitlines())
    pattern = "".join("(.*\n)*" if line.strip() == "..." else re.escape(line) + "\n" for line in shown.splitlines())
    return bool(re.fullmatch(pattern, lines))


def without_chance(output):
    """Returns the output without what differs from run to run: ages, pods' generated names, and so the padding."""
    return re.sub(" +", " ", _POD_SUFFIX.sub("", _AGE.sub("AGE", output)))
