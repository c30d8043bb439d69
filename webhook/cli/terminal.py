"""Prints to the terminal, with colour and progress where a person is watching."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click
import orjson

T = TypeVar("T")
SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}
STATE_COLOURS = {"stuck": "red", "waiting": "yellow", "unknown": "blue"}
_NARROWEST = 40
_SHORT_WORK = 500  # fewer items than this are done too soon to need a counter


def paint(text: str, colour: str) -> str:
    """Returns the text in colour, unless NO_COLOR is set.

    click.echo strips the colour again where the output is not a terminal.
    """
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=colour, bold=True)


def terminal_width() -> int | None:
    """Returns the columns that COLUMNS or the terminal gives, or None for a pipe, where a line is kept whole."""
    if not (os.environ.get("COLUMNS") or sys.stdout.isatty()):
        return None
    return max(shutil.get_terminal_size().columns, _NARROWEST)


def wrapped(line: str, indent: str = "") -> list[str]:
    """Returns the line after `indent`, broken at spaces to fit the terminal. The later parts are indented further."""
    width, text = terminal_width(), indent + line
    if width is None or len(plain := click.unstyle(text)) <= width:
        return [text]
    lead = plain[: len(plain) - len(plain.lstrip())]
    # The codes for colour count as text here, which only breaks a line early.
    return textwrap.wrap(text, width, subsequent_indent=f"{lead}  ", break_on_hyphens=False)


def progress(items: Iterable[T], what: str) -> Iterator[T]:
    """Yields the items. Once there prove to be many, it counts them on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    line = ""
    try:
        for count, item in enumerate(items):
            if count >= _SHORT_WORK and count % 100 == 0:
                line = f"\r{what}: {count:,}"
                click.echo(line, err=True, nl=False)
            yield item
    finally:
        if line:
            click.echo(f"\r{' ' * len(line)}\r", err=True, nl=False)


def echo_json(value: object) -> None:
    try:
        click.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2))
    except orjson.JSONEncodeError:  # half a surrogate pair in a name, or an integer beyond 64 bits
        import json

        click.echo(json.dumps(value, indent=2))


def echo_sections(sections: Iterable[Iterable[str]]) -> None:
    """Prints the lines of each section, with a blank line between sections. Empty sections are left out."""
    click.echo("\n\n".join(filter(None, map("\n".join, sections))))


def note(message: str) -> None:
    """Prints a remark on standard error, where it does not mix with the command's output."""
    click.echo(f"note: {message}", err=True)
