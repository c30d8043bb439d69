"""Defines the command `gpu-policy audit`."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

import click

from webhook.cli.options import FleetSource, fleet_options, output_option, policy_in_force_option, refuse_shared_stdin
from webhook.cli.pods_option import pods_option
from webhook.cli.reports.text import echo_errors, errors_json
from webhook.cli.terminal import echo_json, note, paint, progress
from webhook.clock import today
from webhook.commands.audit.changes import Auditor, ChangeType, Outcome
from webhook.commands.audit.selector import parse_selector
from webhook.commands.audit.without_nodes import Removal
from webhook.engine.engine import Engine
from webhook.files.document import MAX_DUMP_BYTES, Document, InputError
from webhook.files.reader import expand, read_objects
from webhook.kube.selectors import Term, describe_clause
from webhook.policy.loader import load_policy
from webhook.policy.policy import Policy
from webhook.running.owners import ref_of
from webhook.running.usage import Allocation
from webhook.running.workloads import ObjectsByOwner, Trimmer
from webhook.text import counted, listed, printable, quote

_LABELS: dict[ChangeType, tuple[str, str]] = {
    "refused": ("refused", "red"),
    "no-room": ("without room", "red"),
    "forbidden-card": ("on a forbidden card", "red"),
    "moved": ("placed differently", "yellow"),
    "warned": ("warned", "yellow"),
    "admitted": ("no longer refused", "green"),
}


def _selector(ctx: click.Context, option: click.Parameter, written: str | None) -> Term | None:
    try:
        return None if written is None else parse_selector(written)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("audit")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@policy_in_force_option
@click.option("--baseline", metavar="FILE", help="The policy in force. Only what differs from it is shown.")
@click.option(
    "--without-nodes",
    metavar="SELECTOR",
    callback=_selector,
    help="Show what would break if the nodes with these labels, and their groups, were gone for good.",
)
@fleet_options
@pods_option
@output_option("text", "json")
def command(
    paths: tuple[str, ...],
    policy: str | None,
    baseline: str | None,
    without_nodes: Term | None,
    source: FleetSource,
    pods: str | None,
    output: str,
) -> None:
    """Show what a policy, or the loss of some nodes, would break. Changes nothing.

    Reads the workloads and pods of the cluster, or those in the files that are given. Exits with 1 if one would be
    newly refused or left without room, or runs on a card that the policy newly forbids.

    \b
    Examples:
      gpu-policy audit --policy new.yaml --baseline old.yaml --cluster
      gpu-policy audit dump.json --policy new.yaml --nodes fleet.yaml
      gpu-policy audit --without-nodes cloud.google.com/gke-nodepool=v100
    """
    files = [*expand(paths), *filter(None, [pods])]
    if not (paths or pods):
        if source.nodes:
            raise click.UsageError(
                "--nodes needs files with what `kubectl get pods,deployments,jobs -A -o json` prints"
            )
        source.default_to_cluster()
    if without_nodes and (baseline is not None or not (source.nodes or source.cluster)):
        raise click.UsageError("--without-nodes needs --nodes or --cluster, and goes with no --baseline")
    refuse_shared_stdin(baseline, policy, source.nodes, *files)
    policies = [source.policy(policy)]
    if baseline is not None:
        policies.append(load_policy(baseline).on(today()))
        source.ignored = ()  # the baseline may read what the new policy ignores
    snapshot = source.load()
    engine, *others = (Engine(each, snapshot) for each in policies)
    objects = ObjectsByOwner(engine, Trimmer(policies), source.namespace(None))
    removal = _removal(engine, without_nodes, objects) if without_nodes else None
    allocation = Allocation() if removal else None
    dumped = (item for file in files for item in read_objects(file, MAX_DUMP_BYTES, dump=True))
    errors = _read(objects, allocation, dumped if paths or pods else _from_cluster(source, policies))
    auditor = Auditor(engine, others[0] if others else None, objects.namespaces)
    owners = progress(objects.by_owner().items(), "judging")
    if removal and allocation:
        outcomes = removal.audit(owners, allocation, cache(auditor.as_submitted))
    else:
        outcomes = [auditor.audit(*item) for item in owners]

    echo_errors(errors)
    for caveat in _caveats(engine, auditor, removal):
        note(printable(caveat))
    if output == "json":
        changed = [outcome.to_json() for outcome in outcomes if outcome.changes]
        echo_json({"owners": changed, "errors": errors_json(errors)})
    else:
        lines = [*chain.from_iterable(map(_lines, outcomes)), _summary(outcomes, objects.read)]
        click.echo("\n".join([printable(_removed(removal, outcomes)), "", *lines] if removal else lines))
    raise SystemExit(2 if errors else int(any(outcome.breaks for outcome in outcomes)))


def _removal(engine: Engine, selector: Term, objects: ObjectsByOwner) -> Removal:
    """Returns the removal. A selector that selects nothing is an error, or a typing mistake would read as "no harm"."""
    removal = Removal(engine, selector, objects.namespaces)
    if not (removal.nodes or removal.groups):
        problem = f"no node and no node group has {describe_clause((selector,))}"
        raise click.BadParameter(printable(problem), param_hint="--without-nodes")
    return removal


def _removed(removal: Removal, outcomes: list[Outcome]) -> str:
    """Returns the first line, which says what is taken away and how much would break."""
    names = f" ({listed(sorted(removal.nodes), 3)})" if removal.nodes else ""
    groups = f" and {listed(removal.groups, 3)}" if removal.groups else ""
    broken = sum(outcome.breaks for outcome in outcomes)
    breaks = f"{counted(broken, 'GPU workload') if broken else 'nothing'} would break"
    moves = f", and {counted(removal.moved, 'running pod')} would find room on other nodes" if removal.moved else ""
    return printable(f"Without {counted(len(removal.nodes), 'node')}{names}{groups}, {breaks}{moves}.")


def _from_cluster(source: FleetSource, policies: list[Policy]) -> Iterator[Document]:
    """Yields the cluster's pods, and then its workloads of the built-in kinds and of those that the policies add."""
    from webhook.cluster.listing import Lister, workload_resources  # slow to import

    lister = Lister(source.api, note)
    return chain(lister.pods(), lister.workloads(workload_resources(policies)))


def _read(
    objects: ObjectsByOwner, allocation: Allocation | None, items: Iterable[Document | InputError]
) -> list[InputError]:
    """Adds the items to `objects` and `allocation`, and returns the errors of those that could not be read."""
    errors = []
    for item in progress(items, "reading"):
        if isinstance(item, InputError):
            errors.append(item)
            continue
        try:
            objects.add(item)
            if allocation:
                allocation.add(ref_of(item.value, "default"), item)
        except InputError as error:
            errors.append(error)
    return errors


def _caveats(engine: Engine, auditor: Auditor, removal: Removal | None) -> Iterator[str]:
    """Yields a note for each thing that the audit could not check."""
    if not engine.fleet.given:
        yield "no fleet is known, so fit and the cards that pods run on are not checked. Give --nodes or --cluster."
    if removal and engine.fleet.unknown.node:
        yield f"{engine.fleet.autoscaler} may have groups that are not known, and none is counted on. Declare `pools`."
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
