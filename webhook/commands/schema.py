"""Defines the command `gpu-policy schema`."""

import click

from webhook.cli.terminal import echo_json
from webhook.files.json_schema import json_schema
from webhook.policy.schema import GPUPolicy


@click.command("schema")
def command() -> None:
    """Print the policy's JSON Schema, for completion in editors.

    \b
    Example:
      gpu-policy schema > policy.schema.json
    and, as the first line of the policy:
      # yaml-language-server: $schema=policy.schema.json
    """
    echo_json(json_schema(GPUPolicy))
