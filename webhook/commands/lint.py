"""Defines the command `gpu-policy lint`."""

from collections import Counter

import click

from webhook.cli.options import FleetSource, fleet_options, output_option
from webhook.cli.terminal import SEVERITY_COLOURS, echo_json, note, paint
from webhook.clock import today
from webhook.files.reader import read_bytes
from webhook.lint import lint
from webhook.policy.policy_file import find_policy
from webhook.text import counted, printable


@click.command("lint")
@click.option("--policy", metavar="FILE", required=True, help="The policy, Helm values or our ConfigMap; - for stdin.")
@fleet_options
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@output_option("text", "json")
def command(policy: str, source: FleetSource, strict: bool, output: str) -> None:
    """Find the mistakes in a policy before it ships.

    Exits with 1 if rules, alone or together, leave some pods with no card. With a fleet, it also warns of models,
    labels and taints on which the policy and the nodes disagree.

    \b
    Examples:
      gpu-policy lint --policy policy.yaml
      gpu-policy lint --policy policy.yaml --cluster --strict
    """
    document, snapshot = find_policy(read_bytes(policy), policy).document, source.load()
    problems = lint(document, snapshot, today())
    counts = Counter(problem.severity for problem in problems)
    if snapshot is None:
        note("no fleet is known, so the policy is not compared with nodes. Give --nodes or --cluster.")
    if output == "json":
        echo_json({"findings": [problem.to_json(document) for problem in problems]})
    else:
        for problem in problems:
            headline, *details = map(printable, problem.lines)
            label = paint(f"{problem.severity}:", SEVERITY_COLOURS[problem.severity])
            click.echo(f"{label} {headline} [{problem.code}]")
            for line in (*details, f"at {printable(policy)}:{document.line_of(problem.field)}"):
                click.echo(f"  {line}")
        click.echo(f"{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}")
    raise SystemExit(1 if counts["error"] or (strict and counts["warning"]) else 0)
