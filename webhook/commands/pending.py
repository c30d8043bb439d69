"""Defines the command `gpu-policy pending`."""

from collections import Counter
from collections.abc import Iterator

import click

from webhook.cli.columns import Cell, Painted, table
from webhook.cli.options import FleetSource, fleet_options, output_option, policy_in_force_option
from webhook.cli.pods_option import diagnose_all, load_census, load_engine, pods_option, time_of
from webhook.cli.reports.text import echo_errors
from webhook.cli.terminal import STATE_COLOURS, echo_json, echo_sections, note, progress, terminal_width, wrapped
from webhook.clock import now
from webhook.files.document import InputError
from webhook.running.census import Census
from webhook.running.pending.causes import STATES
from webhook.running.pending.diagnosis import Diagnosis
from webhook.running.times import age
from webhook.text import counted, printable, quote, suggestion

_HEADINGS = ("STATE", "CAUSE", "WORKLOAD", ">PODS", ">AGE", "WHO ACTS", "WHY")


@click.command("pending")
@click.option("--namespace", "-n", metavar="NS", help="Defaults to the context's, or to all that are in a dump.")
@click.option("--all-namespaces", "-A", is_flag=True, help="Show every namespace.")
@policy_in_force_option
@fleet_options
@pods_option
@click.option("--events", is_flag=True, help="Also write a Warning Event on each stuck workload.")
@click.option("--exit-zero", is_flag=True, help="Exit with 0 even if a workload is stuck, as a CronJob should.")
@output_option("text", "json")
def command(
    namespace: str | None,
    all_namespaces: bool,
    policy: str | None,
    source: FleetSource,
    pods: str | None,
    events: bool,
    exit_zero: bool,
    output: str,
) -> None:
    """Show why each GPU workload waits, and who can act.

    Lists the workloads that have a pod without a node, or that should have pods and lack them. Reads the cluster,
    unless --nodes and --pods are given. Exits with 1 if one is stuck, which means that it waits until someone acts.

    \b
    Examples:
      kubectl gpu-policy pending --all-namespaces
      gpu-policy pending --nodes fleet.yaml --pods dump.json
    """
    if namespace and all_namespaces:
        raise click.UsageError("give --namespace or --all-namespaces, not both")
    if source.nodes and not pods:
        raise click.UsageError("--nodes needs --pods, with what `kubectl get pods,jobs,events -A -o json` prints")
    if events and pods:
        raise click.UsageError("--events writes to the cluster, so it goes with no dump")
    source.default_to_cluster()
    own, engine = source.namespace(namespace), load_engine(source, policy)
    census = load_census(source, engine, pods, own)
    if all_namespaces and census.only_namespace:
        note(f"you may not list the pods of all namespaces, so this is only namespace {printable(own)}")
    shown = census.only_namespace or ("" if all_namespaces or (pods and not namespace) else own)
    found, namespaces = diagnose_all(source, census, shown), engine.fleet.snapshot.namespaces
    if source.cluster and namespace and namespaces and namespace not in namespaces and not found:
        # A typing mistake would otherwise read as "nothing waits".
        problem = f"the cluster has no namespace {quote(namespace)}. {suggestion(namespace, namespaces)}"
        raise click.BadParameter(problem, param_hint="--namespace")
    if output == "json":
        echo_json({"workloads": [diagnosis.to_json() for diagnosis in found]})
    else:
        summary = _summary(found, shown, hint=not (namespace or census.only_namespace))
        echo_sections([wrapped(summary), _rows(found, time_of(engine))])
    stuck = [diagnosis for diagnosis in found if diagnosis.cause.state == "stuck"]
    errors = _write_events(source, census, stuck) if events else []
    echo_errors(errors[:3])
    raise SystemExit(2 if errors else int(bool(stuck) and not exit_zero))


def _summary(found: list[Diagnosis], namespace: str, hint: bool) -> str:
    """Returns the first line, which counts the workloads by state. With `hint`, it says how to see all namespaces."""
    where = f" in namespace {printable(namespace)}" if namespace else ""
    more = " For the others, add --all-namespaces." if namespace and hint else ""
    if not found:
        return f"No GPU workload waits{where}.{more}"
    counts = Counter(diagnosis.cause.state for diagnosis in found)
    states = ", ".join(f"{counts[state]:,} {state}" for state in STATES if counts[state])
    return f"{counted(len(found), 'GPU workload')} not running{where}: {states}.{more}"


def _rows(found: list[Diagnosis], when: str) -> Iterator[str]:
    rows: list[list[Cell]] = []
    for owner, pods, since, (state, code, message, action) in found:
        lead: list[Cell] = [Painted(state, STATE_COLOURS[state]), code]
        rows.append([*lead, owner.title, f"{pods:,}", age(since, when), action or "", message])
    return table(_HEADINGS, rows, terminal_width())


def _write_events(source: FleetSource, census: Census, stuck: list[Diagnosis]) -> list[InputError]:
    """Writes an Event on each workload, and returns the errors. One namespace's failure stops no other's Event."""
    from webhook.cluster.api import ApiError  # slow to import
    from webhook.cluster.events import write_event

    errors: list[InputError] = []
    references = census.references()
    for diagnosis in progress(stuck, "writing events"):
        about = diagnosis.owner.to_json() | references.get(diagnosis.owner, {})
        try:
            write_event(source.api, about, diagnosis.cause.code, diagnosis.sentence, now())
        except ApiError as error:
            if not error.status:
                raise
            # A namespace that is being deleted takes no new object, and needs none.
            if "NamespaceTerminating" not in str(error.details):
                errors.append(error)
    return errors
