"""Defines the command `gpu-policy init`."""

import click

from webhook.cli.options import FleetSource, fleet_options
from webhook.cli.terminal import note
from webhook.commands.init.suggestions import suggest
from webhook.commands.init.text import write_policy
from webhook.text import counted


@click.command("init")
@fleet_options
def command(source: FleetSource) -> None:
    """Print a first policy for your fleet.

    It starts in warn mode, which refuses nothing. Taints that seem to reserve nodes for a team, or to mark spot nodes,
    are offered in comments.

    \b
    Example:
      gpu-policy init --cluster > policy.yaml
    """
    suggestions = suggest(source.load())
    click.echo(write_policy(suggestions), nl=False)
    fleet = suggestions.fleet
    if not fleet.given:
        note("no fleet is known, so this policy is a general one. Give --nodes or --cluster.")
    elif not fleet.gpu_nodes:
        note("the fleet has no GPU nodes, so this policy is a general one.")
    elif closed := len((fleet.gpu_nodes & fleet.live) - suggestions.reachable):
        total = counted(len(fleet.gpu_nodes & fleet.live), "GPU node")
        note(f"taints that look reserved or spot keep pods off {closed:,} of {total}. See the policy's comments.")
