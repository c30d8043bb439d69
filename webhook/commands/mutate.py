"""Defines the command `gpu-policy mutate`."""

import difflib
import json

import click
import jsonpatch

from webhook.cli.input_options import input_options
from webhook.cli.inputs import Inputs, Selection
from webhook.cli.options import FleetSource, fleet_options, namespace_option, output_option, policy_in_force_option
from webhook.cli.reports.text import echo_errors, echo_notes, finding_lines
from webhook.cli.results import Result, judge_documents
from webhook.cli.terminal import echo_json, note, paint
from webhook.engine.engine import Engine
from webhook.files.writer import dump_yaml
from webhook.kube.fields import Json
from webhook.text import counted, printable

_COLOURS = {"+": "green", "-": "red"}


@click.command("mutate")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@policy_in_force_option
@fleet_options
@input_options
@namespace_option
@click.option("--diff", is_flag=True, help="Show only what is added.")
@output_option("yaml", "json")
def command(
    selection: Selection, policy: str | None, source: FleetSource, namespace: str | None, diff: bool, output: str
) -> None:
    """Print the pods as they would be admitted.

    A workload gives the pod that is made of its template. Findings go to standard error, and a denied pod is left out.

    \b
    Example:
      gpu-policy mutate job.yaml --policy policy.yaml --cluster --diff
    """
    engine, inputs = Engine(source.policy(policy), source.load()), Inputs(selection)
    namespace = source.namespace(namespace)
    report = judge_documents(engine, inputs.read(namespace), namespace, show_progress=True)
    echo_errors(report.errors)
    echo_notes(report)
    if inputs.skipped:
        note(f"skipped {counted(len(inputs.skipped), 'path')}. `gpu-policy check` says why.")
    pods = []
    for result in report.results:
        for line in finding_lines(result):
            click.echo(line, err=True)
        if result.verdict.allowed and not result.template.resources_only:
            before = _pod(result)
            pods.append(jsonpatch.apply_patch(before, result.verdict.patch))
            if diff:
                _echo_diff(printable(result.template.title), before, pods[-1])
    if not diff and output == "json":
        echo_json({"apiVersion": "v1", "kind": "List", "items": pods})
    elif not diff:
        click.echo(dump_yaml(pods), nl=False)
    raise SystemExit(report.exit_status())


def _pod(result: Result) -> Json:
    """Returns a copy of the Pod, or of the Pod that a controller would make of the template."""
    template = result.template
    pod = result.document.value if template.is_pod else template.as_pod()
    if not template.is_pod and isinstance(pod["metadata"], dict):
        pod["metadata"] = {"generateName": f"{template.name}-", "namespace": template.namespace, **pod["metadata"]}
    # YAML aliases share one value between places, and a patch to one place must not show in the others.
    unshared: Json = json.loads(json.dumps(pod))
    return unshared


def _echo_diff(title: str, before: Json, after: Json) -> None:
    old, new = (dump_yaml([pod]).splitlines() for pod in (before, after))
    for line in difflib.unified_diff(old, new, title, f"{title} as admitted", lineterm=""):
        click.echo(paint(line, _COLOURS[line[0]]) if line[0] in _COLOURS else line)
