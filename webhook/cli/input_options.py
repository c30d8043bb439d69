"""Defines the arguments that say which manifests a command reads."""

import functools
from collections.abc import Callable
from typing import Any

import click

from webhook.cli.inputs import Selection


def input_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --exclude, --render and --values, and hands them to the command with its `paths`, as `selection`."""

    @click.option("--exclude", metavar="GLOB", multiple=True, help="Leave out what matches, as .gitignore does.")
    @click.option("--render", is_flag=True, help="Run `helm template` on charts and `kubectl kustomize` on overlays.")
    @click.option(
        "--values",
        metavar="FILE",
        multiple=True,
        type=click.Path(exists=True, dir_okay=False),
        help="With --render: values for every chart.",
    )
    @functools.wraps(command)
    def with_selection(
        paths: tuple[str, ...], exclude: tuple[str, ...], render: bool, values: tuple[str, ...], **rest: Any
    ) -> Any:
        if values and not render:
            raise click.UsageError("--values goes with --render")
        return command(selection=Selection(paths, exclude, render, values), **rest)

    return with_selection
