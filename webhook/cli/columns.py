"""Draws tables and bars in plain text, so that they read the same in a terminal, a pipe and a page of the docs."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from webhook.cli.terminal import paint
from webhook.text import printable

_BAR_WIDTH = 8


class Painted(NamedTuple):
    """A table's cell with its colour. An empty colour leaves the text plain."""

    text: str
    colour: str


Cell = str | Painted


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Iterator[str]:
    """Yields the lines of a table.

    A column whose heading starts with > is aligned to the right. A column with no content is left out.
    """
    body = [[Painted(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    lines = [[Painted(heading.removeprefix(">"), "") for heading in headings], *body]
    widths = {
        column: max(len(printable(line[column].text)) for line in lines)
        for column in range(len(headings))
        if any(row[column].text for row in body)
    }
    for line in lines:
        parts = []
        for column, width in widths.items():
            text, colour = printable(line[column].text), line[column].colour
            gap = " " * (width - len(text))
            shown = paint(text, colour) if colour and text else text
            parts.append(gap + shown if headings[column].startswith(">") else shown + gap)
        yield "  ".join(parts).rstrip()


def bar(allocated: int, free: int, total: int) -> Painted:
    """Returns a bar of three parts: allocated, free, and what is neither because its node takes no pods.

    Any part above zero gets at least one mark.
    """
    parts = (allocated, free, max(total - allocated - free, 0))
    if not any(parts):
        return Painted("", "")
    widths = [max(round(_BAR_WIDTH * part / sum(parts)), 1) if part else 0 for part in parts]
    widths[widths.index(max(widths))] += _BAR_WIDTH - sum(widths)
    marks = "█░·" if (sys.stdout.encoding or "").lower().startswith("utf") else "#-."
    return Painted("".join(mark * width for mark, width in zip(marks, widths, strict=True)), "green" if free else "red")
