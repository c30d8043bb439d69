"""`gpu-policy check`."""

import click

from webhook.cli.options import FleetSource, fleet_options, namespace_option, note, output_option, policy_option
from webhook.cli.report_text import echo_errors, finding_lines, summary
from webhook.cli.terminal import echo_json, progress
from webhook.engine.engine import Engine
from webhook.policy.loader import load_policy
from webhook.toolkit.judging import judge_paths


@click.command("check")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@policy_option
@fleet_options
@namespace_option
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@output_option("text", "json")
def command(
    paths: tuple[str, ...], policy: str | None, source: FleetSource, namespace: str | None, strict: bool, output: str
) -> None:
    """Give the webhook's verdict on files, folders, or - for standard input.

    \b
    Examples:
      gpu-policy check manifests/ --policy policy.yaml --nodes fleet.yaml
      helm template ./chart | gpu-policy check - --cluster
    """
    engine = Engine(load_policy(policy), source.load())
    report = judge_paths(engine, paths, source.namespace(namespace), progress)
    echo_errors(report)
    if not engine.fleet.given and any(result.verdict.fit for result in report.results):
        note("no fleet is known, so fit is not checked. Give --nodes or --cluster. [fit-unknown]")
    if output == "json":
        errors = [{"file": error.file, "line": error.line, "message": error.cause} for error in report.errors]
        echo_json({"results": [result.to_json() for result in report.results], "errors": errors})
    else:
        click.echo("\n".join([*(line for result in report.results for line in finding_lines(result)), summary(report)]))
    raise SystemExit(report.exit_status(strict))
