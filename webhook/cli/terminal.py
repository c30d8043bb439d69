"""Colour and progress, where a person is watching."""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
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
    rest = iter(items)
    yield from islice(rest, _SHORT_WORK if sys.stderr.isatty() else None)
    for item in rest:
        from rich.console import Console  # slow to import
        from rich.status import Status

        with Status(what, console=Console(stderr=True)) as status:
            yield item
            for count, later in enumerate(rest, _SHORT_WORK + 2):
                if count % 100 == 0:
                    status.update(f"{what}: {count:,}")
                yield later


def echo_json(value: object) -> None:
    try:
        click.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2))
    except orjson.JSONEncodeError:  # half a surrogate pair in a name, or an integer beyond 64 bits
        import json

        click.echo(json.dumps(value, indent=2))
