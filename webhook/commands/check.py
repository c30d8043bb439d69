"""Defines the command `gpu-policy check`."""

import time

import click

from webhook.cli.coverage import Coverage, explain_unregistered_kinds, note_unknown_claims
from webhook.cli.input_options import input_options
from webhook.cli.inputs import Inputs, Selection
from webhook.cli.options import FleetSource, fleet_options, namespace_option, output_option, policy_in_force_option
from webhook.cli.reports.github import github_lines
from webhook.cli.reports.junit import junit_xml
from webhook.cli.reports.sarif import sarif_log
from webhook.cli.reports.text import echo_errors, echo_notes, errors_json, finding_lines, notes_json, summary
from webhook.cli.results import Report, judge_documents
from webhook.cli.terminal import echo_json, note
from webhook.engine.engine import Engine
from webhook.files.document import InputError
from webhook.files.strict import InvalidFile
from webhook.fleet.snapshot import TIME_FORMAT
from webhook.kube.fields import Json
from webhook.policy.loader import load_policy
from webhook.text import printable

_WEEK = 7 * 24 * 3600


@click.command("check")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@policy_in_force_option
@fleet_options
@input_options
@click.option("--server", is_flag=True, help="Ask the installed webhook, by a dry run. Needs only to create pods.")
@namespace_option
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too, and if a GPU request may be unchecked.")
@output_option("text", "json", "junit", "sarif", "github")
def command(
    selection: Selection,
    policy: str | None,
    source: FleetSource,
    server: bool,
    namespace: str | None,
    strict: bool,
    output: str,
) -> None:
    """Give the webhook's verdict on manifests.

    A PATH is a file, a folder, or - for standard input. In a folder, templates and other data are skipped.

    \b
    Examples:
      gpu-policy check .
      gpu-policy check . --render --exclude tests/
      gpu-policy check manifests/ --policy policy.yaml --nodes fleet.yaml
      helm template ./chart | gpu-policy check - --cluster
      gpu-policy check job.yaml --server
      gpu-policy check manifests/ --nodes fleet.yaml --output junit > report.xml
    """
    if server and (policy or source.nodes):
        raise click.UsageError("--server judges by the webhook's own policy and fleet, so give no --policy or --nodes")
    try:
        report = (
            _ask_server(selection, source, namespace) if server else _judge_here(selection, policy, source, namespace)
        )
    except InputError as error:
        if output == "text":
            raise
        # CI reads the report whatever happens, so a bad policy or fleet goes into it too.
        report = Report(errors=error.faults if isinstance(error, InvalidFile) else [error])
    _echo(report, output, strict)
    raise SystemExit(report.exit_status(strict))


def _judge_here(selection: Selection, policy: str | None, source: FleetSource, namespace: str | None) -> Report:
    """Returns the verdicts of a local engine, and notes a fleet that is missing or over a week old."""
    engine = Engine(source.policy(policy), source.load())
    inputs, namespace = Inputs(selection), source.namespace(namespace)
    coverage = Coverage(inputs, engine)
    report = judge_documents(engine, coverage.watch(inputs.read(namespace)), namespace, show_progress=True)
    explain_unregistered_kinds(report, engine.policy)
    note_unknown_claims(report)
    coverage.complete(report)
    if not engine.fleet.given and any(result.verdict.fit for result in report.results):
        note("no fleet is known, so fit is not checked. Give --nodes or --cluster. [fit-unknown]")
    taken_at = engine.fleet.snapshot.taken_at
    if taken_at and taken_at < time.strftime(TIME_FORMAT, time.gmtime(time.time() - _WEEK)):
        note(f"the snapshot is over a week old: it is of {taken_at[:10]}. Write it again with `gpu-policy fleet`.")
    return report


def _ask_server(selection: Selection, source: FleetSource, namespace: str | None) -> Report:
    """Returns the verdicts of the installed webhook."""
    from webhook.cli.server_results import judge_on_server  # slow to import

    inputs, bare = Inputs(selection), Engine(load_policy(None), None)
    coverage, namespace = Coverage(inputs, bare), namespace or source.api.namespace
    report = judge_on_server(source.api, bare, coverage.watch(inputs.read(namespace)), namespace)
    coverage.complete(report)
    return report


def _echo(report: Report, output: str, strict: bool) -> None:
    if output == "github":  # the runner takes commands from standard error too, so nothing unescaped goes there
        click.echo("\n".join(github_lines(report, strict)))
        return
    echo_errors(report.errors)
    if output == "json":
        echo_json(_to_json(report))
    elif output == "junit":
        click.echo(junit_xml(report, strict))
    elif output == "sarif":
        echo_json(sarif_log(report, strict))
    else:
        findings = (line for result in report.results for line in finding_lines(result))
        click.echo("\n".join([*findings, summary(report), *map(printable, report.remarks)]))
    echo_notes(report, strict)


def _to_json(report: Report) -> Json:
    return {
        "results": [result.to_json() for result in report.results],
        "errors": errors_json(report.errors),
        "notes": notes_json(report),
        "skipped": [{"file": file, "reason": reason} for file, reason in report.skipped.items()],
    }
