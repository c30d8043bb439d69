"""`gpu-policy check`."""

import click

from webhook.cli.options import (
    FleetSource,
    fleet_options,
    namespace_option,
    note,
    output_option,
    policy_in_force_option,
)
from webhook.cli.reports.github import github_lines
from webhook.cli.reports.junit import junit_xml
from webhook.cli.reports.sarif import sarif_log
from webhook.cli.reports.text import echo_errors, finding_lines, summary
from webhook.cli.results import Report, judge_paths
from webhook.cli.terminal import echo_json, progress
from webhook.engine.engine import Engine
from webhook.files.document import InputError
from webhook.files.strict import InvalidFile


@click.command("check")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@policy_in_force_option
@fleet_options
@namespace_option
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@output_option("text", "json", "junit", "sarif", "github")
def command(
    paths: tuple[str, ...], policy: str | None, source: FleetSource, namespace: str | None, strict: bool, output: str
) -> None:
    """Give the webhook's verdict on manifests.

    A PATH is a file, a folder, or - for standard input.

    \b
    Examples:
      gpu-policy check manifests/ --policy policy.yaml --nodes fleet.yaml
      helm template ./chart | gpu-policy check - --cluster
      gpu-policy check manifests/ --nodes fleet.yaml --output junit > report.xml
    """
    try:
        engine = Engine(source.policy(policy), source.load())
    except InputError as error:
        if output == "text":
            raise
        # CI reads the report whatever happens, so a bad policy or fleet goes into it too.
        report = Report(errors=error.faults if isinstance(error, InvalidFile) else [error])
    else:
        report = judge_paths(engine, paths, source.namespace(namespace), progress)
        if not engine.fleet.given and any(result.verdict.fit for result in report.results):
            note("no fleet is known, so fit is not checked. Give --nodes or --cluster. [fit-unknown]")
    _echo(report, output, strict)
    raise SystemExit(report.exit_status(strict))


def _echo(report: Report, output: str, strict: bool) -> None:
    if output == "github":  # the runner takes commands from standard error too, so nothing unescaped goes there
        click.echo("\n".join(github_lines(report)))
        return
    echo_errors(report)
    if output == "json":
        errors = [{"file": error.file, "line": error.line, "message": error.cause} for error in report.errors]
        echo_json({"results": [result.to_json() for result in report.results], "errors": errors})
    elif output == "junit":
        click.echo(junit_xml(report, strict))
    elif output == "sarif":
        echo_json(sarif_log(report))
    else:
        click.echo("\n".join([*(line for result in report.results for line in finding_lines(result)), summary(report)]))
