"""Defines the command `gpu-policy audit`."""

from collections.abc import Iterable, Iterator
from itertools import chain

import click

from webhook.cli.options import FleetSource, fleet_options, output_option, refuse_shared_stdin
from webhook.cli.pods_option import pods_option
from webhook.cli.reports.text import echo_errors, errors_json
from webhook.cli.terminal import echo_json, note, paint, progress
from webhook.clock import today
from webhook.commands.audit.changes import Auditor, ChangeType, Outcome
from webhook.engine.engine import Engine
from webhook.files.document import MAX_DUMP_BYTES, Document, InputError
from webhook.files.reader import expand, read_objects
from webhook.policy.loader import load_policy
from webhook.policy.policy import Policy
from webhook.running.workloads import ObjectsByOwner, Trimmer
from webhook.text import counted, listed, printable, quote
from webhook.workloads.kinds import WORKLOADS

_LABELS: dict[ChangeType, tuple[str, str]] = {
    "refused": ("refused", "red"),
    "forbidden-card": ("on a forbidden card", "red"),
    "moved": ("placed differently", "yellow"),
    "warned": ("warned", "yellow"),
    "admitted": ("no longer refused", "green"),
}


@click.command("audit")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--policy", metavar="FILE", required=True, help="The policy to try.")
@click.option("--baseline", metavar="FILE", help="The policy in force. Only what differs from it is shown.")
@fleet_options
@pods_option
@output_option("text", "json")
def command(
    paths: tuple[str, ...], policy: str, baseline: str | None, source: FleetSource, pods: str | None, output: str
) -> None:
    """Show what a policy would refuse or move. Changes nothing.

    Reads the workloads and pods of the cluster, or those in the files that are given. Exits with 1 if one would be
    newly refused, or runs on a card that the policy newly forbids.

    \b
    Examples:
      gpu-policy audit --policy new.yaml --baseline old.yaml --cluster
      gpu-policy audit dump.json --policy new.yaml --nodes fleet.yaml
    """
    files = [*expand(paths), *filter(None, [pods])]
    if not (paths or pods):
        if source.nodes:
            raise click.UsageError(
                "--nodes needs files with what `kubectl get pods,deployments,jobs -A -o json` prints"
            )
        source.default_to_cluster()
    refuse_shared_stdin(baseline, policy, source.nodes, *files)
    policies = [load_policy(path).on(today()) for path in (policy, baseline) if path is not None]
    snapshot = source.load()
    engine, *others = (Engine(each, snapshot) for each in policies)
    objects = ObjectsByOwner(engine, Trimmer(policies), source.namespace(None))
    dumped = (item for file in files for item in read_objects(file, MAX_DUMP_BYTES, dump=True))
    errors = _read(objects, dumped if paths or pods else _from_cluster(source, policies))
    auditor = Auditor(engine, others[0] if others else None, objects.namespaces)
    outcomes = [auditor.audit(*item) for item in progress(objects.by_owner().items(), "judging")]

    echo_errors(errors)
    for caveat in _caveats(engine, auditor):
        note(printable(caveat))
    if output == "json":
        owners = [outcome.to_json() for outcome in outcomes if outcome.changes]
        echo_json({"owners": owners, "errors": errors_json(errors)})
    else:
        click.echo("\n".join([*chain.from_iterable(map(_lines, outcomes)), _summary(outcomes, objects.read)]))
    raise SystemExit(2 if errors else int(any(outcome.breaks for outcome in outcomes)))


def _from_cluster(source: FleetSource, policies: list[Policy]) -> Iterator[Document]:
    """Yields the cluster's pods, and then its workloads of the built-in kinds and of those that the policies add."""
    from webhook.cluster.listing import list_pods, list_workloads  # slow to import

    kinds = {group: set(resources) for group, resources in WORKLOADS.items()}
    for policy in policies:
        for workload in policy.source.workloads:
            kinds.setdefault(workload.group, set()).add(workload.resource)
    return chain(list_pods(source.api), list_workloads(source.api, {g: sorted(r) for g, r in kinds.items()}, note))


def _read(objects: ObjectsByOwner, items: Iterable[Document | InputError]) -> list[InputError]:
    """Adds the items to `objects`, and returns the errors of those that could not be read."""
    errors = []
    for item in progress(items, "reading"):
        if isinstance(item, InputError):
            errors.append(item)
            continue
        try:
            objects.add(item)
        except InputError as error:
            errors.append(error)
    return errors


def _caveats(engine: Engine, auditor: Auditor) -> Iterator[str]:
    """Yields a note for each thing that the audit could not check."""
    if not engine.fleet.given:
        yield "no fleet is known, so fit and the cards that pods run on are not checked. Give --nodes or --cluster."
    if idle := [quote(rule.name) for rule in engine.policy.rules if rule.mode != "enforce"]:
        yield f"only enforced rules refuse or move a pod. To see what would, try `mode: enforce` for {listed(idle)}."
    if auditor.unlabelled_namespaces:
        names = listed(sorted(auditor.unlabelled_namespaces))
        yield f"rules with a namespaceSelector are not applied in {names}. Add the Namespace objects to the input."


def _lines(outcome: Outcome) -> Iterator[str]:
    """Yields the text for one owner, or nothing if the policy changes nothing for it."""
    if not outcome.changes:
        return
    pods = "" if outcome.owner.kind == "Pod" else f" ({counted(outcome.pods, 'pod')})"
    yield printable(outcome.owner.title) + pods
    for change in outcome.changes:
        label, colour = _LABELS[change.type]
        yield f"  {paint(label + ':', colour)} {change.lines[0]}"
        yield from (f"    {line}" for line in change.lines[1:])
    yield ""


def _summary(outcomes: list[Outcome], read: int) -> str:
    """Returns the last line, which counts the owners by type of change. `read` is the number of objects read."""
    counts = {kind: sum(any(c.type == kind for c in outcome.changes) for outcome in outcomes) for kind in _LABELS}
    changes = ", ".join(f"{count:,} {_LABELS[kind][0]}" for kind, count in counts.items() if count)
    text = f"{counted(read, 'object')} read, {counted(len(outcomes), 'GPU workload')}: {changes or 'no change'}"
    already = sum(outcome.at_fault_already for outcome in outcomes)
    return f"{text}; {already:,} refused or on a forbidden card under the baseline too" if already else text
