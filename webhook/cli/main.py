"""Defines the `gpu-policy` command, which imports a subcommand only when it is needed."""

import gc
import importlib
import io
import os
import sys
from typing import Any

import click

from webhook import __version__
from webhook.files.document import InputError
from webhook.text import quote, suggestion

# For each subcommand, the module in webhook.commands that defines it as `command`.
COMMANDS = {
    "check": "check",
    "mutate": "mutate",
    "pending": "pending",
    "explain": "explain.command",
    "can-i": "can_i",
    "fleet": "fleet.command",
    "init": "init.command",
    "lint": "lint",
    "test": "test.command",
    "audit": "audit.command",
    "schema": "schema",
    "serve": "serve",
    "manifests": "manifests",
    "certs": "certs",
}


def _import(name: str) -> Any:
    """Imports and returns a module, and keeps the garbage collector away from what it defines.

    Those objects live for ever, so searching them for garbage only slows the start and the exit.
    """
    if name not in sys.modules:
        gc.disable()
        try:
            importlib.import_module(name)
        finally:
            gc.freeze()
            gc.enable()
    return sys.modules[name]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = _import(f"webhook.commands.{COMMANDS[cmd_name]}").command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Offers the nearest name for a mistyped one. Click cannot, since it holds no command until that is needed."""
        if args[0] not in COMMANDS and not (args[0].startswith("-") or ctx.resilient_parsing):
            ctx.fail(f"No such command {quote(args[0])}. {suggestion(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Runs the subcommand. Input that cannot be used is reported, and gives exit status 2."""
        # Both shorten start-up: pydantic would search every installed package, and we make few cycles to collect.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
        gc.set_threshold(50_000)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no crash
        try:
            return super().invoke(ctx)
        except InputError as error:
            for line in str(error).splitlines():
                click.echo(f"error: {line}", err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="gpu-policy")
def main() -> None:
    """Places GPU pods on the right card, or refuses them with the fix.

    Exit status: 0 admitted, 1 something is denied or stuck, 2 bad usage or input that cannot be read.
    """
