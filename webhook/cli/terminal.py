"""Colour and progress, where a person is watching."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click
import orjson

T = TypeVar("T")
_SHORT_WORK = 500


def paint(text: str, colour: str) -> str:
    """click.echo strips the colour again where the output is not a terminal."""
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=colour, bold=True)


def progress(items: Iterable[T], what: str) -> Iterator[T]:
    """Counts the items on a terminal's standard error, once there prove to be many."""
    if not sys.stderr.isatty():
        yield from items
        return
    line = ""
    try:
        for count, item in enumerate(items):
            if count >= _SHORT_WORK and count % 100 == 0:
                click.echo(line := f"\r{what}: {count:,}", err=True, nl=False)
            yield item
    finally:
        click.echo(line and f"\r{' ' * len(line)}\r", err=True, nl=False)


def echo_json(value: object) -> None:
    try:
        click.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2))
    except orjson.JSONEncodeError:  # half a surrogate pair in a name, or an integer beyond 64 bits
        import json

        click.echo(json.dumps(value, indent=2))
