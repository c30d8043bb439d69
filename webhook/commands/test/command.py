"""Defines the command `gpu-policy test`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import click

from webhook.cli.options import FleetSource, fleet_options, output_option
from webhook.cli.reports.text import echo_errors, errors_json, finding_lines
from webhook.cli.terminal import echo_json, note, paint
from webhook.commands.test.running import Failure, Run, run_paths
from webhook.kube.fields import dotted
from webhook.text import counted, listed, printable, shorten


@click.command("test")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@fleet_options
@output_option("text", "json")
def command(paths: tuple[str, ...], source: FleetSource, output: str) -> None:
    """Run your own test cases against a policy.

    PATH is a suite, or a folder to search for suites. --nodes and --cluster give the fleet of suites that name none.

    \b
    A suite, with paths that start at its own folder:
      apiVersion: gpu-policy/v1
      kind: GPUPolicyTest
      policy: policy.yaml
      fleet: fleet.yaml
      cases:
        - name: training runs on the large cards
          manifests: train.yaml
          expect: {verdict: admitted, codes: [], models: [a100, h100]}

    \b
    Example:
      gpu-policy test policies/
    """
    fleet = source.load()
    run = run_paths(paths, fleet)
    echo_errors(run.errors)
    if fleet is not None and run.outcomes and not run.used_fallback:
        note("every suite names its own fleet, so the one on the command line was not used.")
    if output == "json":
        echo_json({"cases": [outcome.to_json() for outcome in run.outcomes], "errors": errors_json(run.errors)})
    else:
        click.echo("\n".join(_report(run)))
    raise SystemExit(2 if run.errors else int(any(outcome.failures for outcome in run.outcomes)))


def _report(run: Run) -> Iterator[str]:
    """Yields a line for each suite that passed, the details of each case that failed, and a summary."""
    for file, group in groupby(run.outcomes, key=lambda outcome: outcome.file):
        outcomes = list(group)
        failed = [outcome for outcome in outcomes if outcome.failures]
        if not failed and all(error.file != file for error in run.errors):
            yield f"{paint('passed:', 'green')} {printable(file)}, {counted(len(outcomes), 'case')}"
        for outcome in failed:
            yield f"{paint('failed:', 'red')} {printable(f'{file}:{outcome.line}: {outcome.name}')}"
            yield from (f"  {line}" for failure in outcome.failures for line in _failure_lines(failure))
    failures = sum(bool(outcome.failures) for outcome in run.outcomes)
    summary = f"{len(run.outcomes) - failures:,} passed, {failures:,} failed"
    yield f"{summary}, {counted(len(run.errors), 'error')}" if run.errors else summary


def _failure_lines(failure: Failure) -> Iterator[str]:
    """Yields the pod spec's name, a table of what was expected beside what happened, and the findings."""
    template, verdict = failure.result.template, failure.result.verdict
    template = replace(template, name=template.name or "(unnamed)")  # inline manifests seldom have a name
    yield printable(f"{template.title}, {dotted(template.path)}")
    rows = [("", "expected", "actual"), *((d.key, _shown(d.expected), _shown(d.actual)) for d in failure.differences)]
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    yield from (f"  {key:{widths[0]}}  {expected:{widths[1]}}  {actual}" for key, expected, actual in rows)
    if not verdict.context and not verdict.findings:
        yield "  It is left alone: it asks for no GPU, its namespace is exempt, or a controller owns it."
    yield from (f"  {line}" for line in finding_lines(replace(failure.result, template=template)))


def _shown(value: Any) -> str:
    """Returns an expected or actual value as one short, printable line."""
    if value is None:
        return "(none)"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return printable(f"[{listed(value, 20)}]")
    return printable(shorten(value if isinstance(value, str) else json.dumps(value), 400))
