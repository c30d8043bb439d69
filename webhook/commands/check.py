"""Defines the command `gpu-policy check`."""

import time

import click

from webhook.cli.options import FleetSource, fleet_options, namespace_option, output_option, policy_in_force_option
from webhook.cli.reports.github import github_lines
from webhook.cli.reports.junit import junit_xml
from webhook.cli.reports.sarif import sarif_log
from webhook.cli.reports.text import echo_errors, errors_json, finding_lines, summary
from webhook.cli.results import Report, judge_paths, overlay_results, read_files
from webhook.cli.terminal import echo_json, note
from webhook.engine.engine import Engine
from webhook.files.document import InputError
from webhook.files.reader import expand
from webhook.files.strict import InvalidFile
from webhook.fleet.snapshot import TIME_FORMAT
from webhook.policy.loader import load_policy

_WEEK = 7 * 24 * 3600


@click.command("check")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@policy_in_force_option
@fleet_options
@click.option("--server", is_flag=True, help="Ask the installed webhook, by a dry run. Needs only to create pods.")
@namespace_option
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@output_option("text", "json", "junit", "sarif", "github")
def command(
    paths: tuple[str, ...],
    policy: str | None,
    source: FleetSource,
    server: bool,
    namespace: str | None,
    strict: bool,
    output: str,
) -> None:
    """Give the webhook's verdict on manifests.

    A PATH is a file, a folder, or - for standard input.

    \b
    Examples:
      gpu-policy check manifests/ --policy policy.yaml --nodes fleet.yaml
      helm template ./chart | gpu-policy check - --cluster
      gpu-policy check job.yaml --server
      gpu-policy check manifests/ --nodes fleet.yaml --output junit > report.xml
    """
    if server and (policy or source.nodes):
        raise click.UsageError("--server judges by the webhook's own policy and fleet, so give no --policy or --nodes")
    try:
        report = _ask_server(paths, source, namespace) if server else _judge_here(paths, policy, source, namespace)
    except InputError as error:
        if output == "text":
            raise
        # CI reads the report whatever happens, so a bad policy or fleet goes into it too.
        report = Report(errors=error.faults if isinstance(error, InvalidFile) else [error])
    _echo(report, output, strict)
    raise SystemExit(report.exit_status(strict))


def _judge_here(paths: tuple[str, ...], policy: str | None, source: FleetSource, namespace: str | None) -> Report:
    """Returns the verdicts of a local engine, and notes a fleet that is missing or over a week old."""
    engine = Engine(source.policy(policy), source.load())
    report = judge_paths(engine, paths, source.namespace(namespace))
    report.results += overlay_results(engine, paths)
    if not engine.fleet.given and any(result.verdict.fit for result in report.results):
        note("no fleet is known, so fit is not checked. Give --nodes or --cluster. [fit-unknown]")
    taken_at = engine.fleet.snapshot.taken_at
    if taken_at and taken_at < time.strftime(TIME_FORMAT, time.gmtime(time.time() - _WEEK)):
        note(f"the snapshot is over a week old: it is of {taken_at[:10]}. Write it again with `gpu-policy fleet`.")
    return report


def _ask_server(paths: tuple[str, ...], source: FleetSource, namespace: str | None) -> Report:
    """Returns the verdicts of the installed webhook."""
    from webhook.cli.server_results import judge_on_server  # slow to import

    files, bare = list(expand(paths)), Engine(load_policy(None), None)
    report = judge_on_server(source.api, bare, read_files(files), namespace or source.api.namespace)
    report.results += overlay_results(bare, paths)
    report.files = len(files)
    return report


def _echo(report: Report, output: str, strict: bool) -> None:
    if output == "github":  # the runner takes commands from standard error too, so nothing unescaped goes there
        click.echo("\n".join(github_lines(report)))
        return
    echo_errors(report.errors)
    if output == "json":
        echo_json({"results": [result.to_json() for result in report.results], "errors": errors_json(report.errors)})
    elif output == "junit":
        click.echo(junit_xml(report, strict))
    elif output == "sarif":
        echo_json(sarif_log(report))
    else:
        click.echo("\n".join([*(line for result in report.results for line in finding_lines(result)), summary(report)]))
