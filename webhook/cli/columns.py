"""Draws tables and bars in plain text, so that they read the same in a terminal, a pipe and a page of the docs."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from webhook.cli.terminal import paint
from webhook.text import printable

_BAR_WIDTH = 8
_LEAST_PROSE = 45  # sentences in a narrower column are hard to read


class Painted(NamedTuple):
    """A table's cell with its colour. An empty colour leaves the text plain."""

    text: str
    colour: str


Cell = str | Painted


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]], width: int | None = None) -> Iterator[str]:
    """Yields the lines of a table, or nothing if it has no rows.

    A column whose heading starts with > is aligned to the right. A column with no content is left out. To fit a
    `width`, cells are broken into lines, and a last column that has too little room goes under its row.
    """
    body = [[_painted(cell) for cell in row] for row in rows]
    lines = [[Painted(heading.removeprefix(">"), "") for heading in headings], *body]
    widths = {
        column: max(len(line[column].text) for line in lines)
        for column in range(len(headings))
        if any(row[column].text for row in body)
    }
    if not widths:
        return
    below = None
    if width and _total(widths) > width:
        last = max(widths)
        if width - _total(widths) + widths[last] < _LEAST_PROSE <= widths[last]:
            below = last
            del widths[last]
        while _total(widths) > width and widths[widest := max(widths, key=widths.__getitem__)] > 1:
            widths[widest] -= 1
    for line in lines:
        yield from _row(line, headings, widths)
        if width and below is not None and line is not lines[0]:
            yield from (f"    {part}" for part in _broken(line[below].text, width - 4) if part)


def _painted(cell: Cell) -> Painted:
    """Returns the cell with its text made safe to print."""
    return Painted(printable(cell), "") if isinstance(cell, str) else Painted(printable(cell.text), cell.colour)


def _total(widths: Mapping[int, int]) -> int:
    """Returns the length of a line with columns of these widths."""
    return sum(widths.values()) + 2 * (len(widths) - 1)


def _broken(text: str, width: int) -> list[str]:
    return [text] if len(text) <= width else textwrap.wrap(text, width, break_on_hyphens=False)


def _row(cells: Sequence[Painted], headings: Sequence[str], widths: Mapping[int, int]) -> Iterator[str]:
    """Yields the lines of one row, which are several if a cell is wider than its column."""
    for texts in zip_longest(*(_broken(cells[column].text, width) for column, width in widths.items()), fillvalue=""):
        parts = []
        for text, (column, width) in zip(texts, widths.items(), strict=True):
            gap, colour = " " * (width - len(text)), cells[column].colour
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
