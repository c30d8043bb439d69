"""Defines the command `gpu-policy fleet`."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import click

from webhook.cli.columns import Cell, Painted, bar, table
from webhook.cli.options import FleetSource, fleet_options, output_option, policy_in_force_option
from webhook.cli.pods_option import load_allocation, pods_option
from webhook.cli.terminal import echo_json, echo_sections, note, paint
from webhook.commands.fleet.rows import Allocatable, FleetRows, Holding, ModelRow, NodeRow, read_rows
from webhook.files.writer import dump_yaml
from webhook.fleet.fleet import Fleet
from webhook.fleet.snapshot import TIME_FORMAT, Snapshot
from webhook.gpus.base import NVIDIA_GPU
from webhook.kube.fields import Json
from webhook.kube.quantity import GIB, ONE
from webhook.policy.loader import load_policy_text, parse_policy
from webhook.policy.policy import OWN_NAMESPACE
from webhook.text import counted, listed, printable

_OFFER_HEADINGS = ("OFFERS", ">USED", ">FREE", "")
_NO_OFFER: list[Cell] = ["nothing", "", "", ""]


@click.command("fleet")
@policy_in_force_option
@fleet_options
@pods_option
@click.option("--with-policy", is_flag=True, help="With --output yaml: put the policy in the file.")
@output_option("text", "json", "yaml")
def command(policy: str | None, source: FleetSource, pods: str | None, with_policy: bool, output: str) -> None:
    """Show the GPUs by model and by node, and who holds them.

    Reads the cluster, unless --nodes is given. `--output yaml` writes a snapshot of all that the webhook knows, for
    --nodes to read where there is no cluster.

    \b
    Examples:
      kubectl gpu-policy fleet
      gpu-policy fleet --nodes nodes.yaml --pods pods.json
      gpu-policy fleet --cluster --with-policy --output yaml > fleet.yaml
    """
    source.default_to_cluster()
    if output == "yaml":
        click.echo(_snapshot_yaml(source, policy, with_policy), nl=False)
        return
    if with_policy:
        raise click.UsageError("--with-policy goes with --output yaml")
    loaded = source.policy(policy)
    fleet = Fleet(source.load() or Snapshot(), loaded)
    found = read_rows(fleet, load_allocation(source, pods, "only totals are shown"))
    if output == "json":
        echo_json(found.to_json())
    else:
        echo_sections(_sections(found, fleet))


def _sections(found: FleetRows, fleet: Fleet) -> Iterator[Iterator[str]]:
    """Yields the lines of each table that has rows, and then the closing remarks."""
    if found.nodes:
        yield _models(found.models)
        yield _nodes(found.nodes)
    if found.node_pools:
        yield table(("NODEPOOL", "MODELS", "TYPES", "MOST CARDS", "TAINTS", ""), map(_node_pool, found.node_pools))
    if found.holdings:
        yield _namespaces(found.holdings)
        yield _workloads(found.holdings)
    yield _remarks(found, fleet)


def _models(models: list[ModelRow]) -> Iterator[str]:
    rows: list[list[Cell]] = []
    for kind, nodes, cards, resources in models:
        memory = f"{kind.memory:g}GB" if kind.memory else "?"
        lead = [kind.model or "unlabelled", memory, kind.sharing, f"{nodes:,}", f"{cards:,}" if cards else "?"]
        offers = [[*_offer(offer), _largest(offer)] for offer in resources] or [[*_NO_OFFER, ""]]
        for cells in offers:
            rows.append([*lead, *cells])
            lead = [""] * len(lead)
    return table(("MODEL", ">MEMORY", "SHARING", ">NODES", ">CARDS", *_OFFER_HEADINGS, "LARGEST POD"), rows)


def _nodes(nodes: list[NodeRow]) -> Iterator[str]:
    rows: list[list[Cell]] = []
    for row in nodes:
        lead = [row.node.name, row.kind.model or "unlabelled"]
        state = Painted("cordoned or not ready" if row.node.unavailable else "", "yellow")
        rest: list[Cell] = [_left(row, "cpu", ONE, ""), _left(row, "memory", GIB, "Gi"), state]
        for cells in list(map(_offer, row.resources)) or [_NO_OFFER]:
            rows.append([*lead, *cells, *rest])
            lead, rest = [""] * len(lead), [""] * len(rest)
    beside = (">CPU", ">RAM") if nodes[0].used is None else (">FREE CPU", ">FREE RAM")
    return table(("NODE", "MODEL", *_OFFER_HEADINGS, *beside, ""), rows)


def _left(row: NodeRow, resource: str, unit: int, suffix: str) -> str:
    """Returns how much of a resource the node has free, in whole units, or all it has if allocation is not known."""
    left = max(row.node.allocatable.get(resource, 0) - (row.used[resource] if row.used else 0), 0)
    return f"{left // unit}{suffix}"


def _offer(offer: Allocatable) -> list[Cell]:
    """Returns the cells under OFFERS, USED and FREE, and the bar."""
    offers = _amount(offer.total, offer.resource, offer.unit)
    if offer.allocated is None or offer.free is None:
        return [offers, "", "", ""]
    return [offers, f"{offer.allocated:,}", f"{offer.free:,}", bar(offer.allocated, offer.free, offer.total)]


def _amount(amount: int, resource: str, unit: str) -> str:
    """Returns an amount in words.

    nvidia.com/gpu goes by its unit, and any other resource by the name that a pod must ask for.
    """
    if resource == NVIDIA_GPU and unit:
        return counted(amount, unit.removesuffix("s"))
    return f"{amount:,} {resource}" + (f" ({unit})" if unit in ("GiB", "MiB") else "")


def _largest(offer: Allocatable) -> str:
    """Returns the most that one pod can have, and how much it can have now if that is known."""
    return f"{offer.largest:,}" + ("" if offer.largest_now is None else f" ({offer.largest_now:,} now)")


def _node_pool(pool: Json) -> list[str]:
    """Returns a NodePool's row of the table."""
    models = listed(pool["models"], 6) or ("?" if pool["otherTypes"] or pool["shared"] else "no GPUs")
    types, cards = str(len(pool["instanceTypes"])), str(pool["mostCards"] or "")
    if pool["otherTypes"]:
        types += " and others"
    if pool["shared"]:
        cards = f"{cards}, may be shared" if cards else "may be shared"
    return [pool["name"], models, types, cards, listed(pool["taints"], 3), pool["idle"]]


def _namespaces(holdings: list[Holding]) -> Iterator[str]:
    rows = []
    for namespace, group in groupby(holdings, key=lambda holding: holding.owner.namespace):
        totals: Counter[tuple[str, str]] = Counter()
        for holding in group:
            totals[holding.resource, holding.unit] += holding.amount
        rows.append([namespace, ", ".join(_amount(totals[key], *key) for key in sorted(totals))])
    return table(("NAMESPACE", "HOLDS"), rows)


def _workloads(holdings: list[Holding]) -> Iterator[str]:
    rows = [[h.owner.title, f"{h.pods:,}", h.model or "?", _amount(h.amount, h.resource, h.unit)] for h in holdings]
    return table(("WORKLOAD", ">PODS", "MODEL", "HOLDS"), rows)


def _remarks(found: FleetRows, fleet: Fleet) -> Iterator[str]:
    """Yields the warnings, the nodes that may still come, and the count of nodes."""
    for row in found.nodes:
        if row.problem:
            yield f"{paint('warning:', 'yellow')} {printable(f'node {row.node.name}: {row.problem}')}"
    for problem in fleet.unknown.problems:
        yield f"{paint('warning:', 'yellow')} {printable(problem)}"
    for what, nodes in (("Declared pools", fleet.stated_templates), ("Seen in the last seven days", fleet.remembered)):
        if nodes:
            yield printable(f"{what}: {listed(candidate.title for candidate in fleet.candidates_in(nodes))}")
    adds = f"; {fleet.autoscaler} may add more" if fleet.autoscaler else ""
    yield printable(f"{counted(len(fleet.live), 'node')}, {len(fleet.live & fleet.gpu_nodes):,} with GPUs{adds}")


def _snapshot_yaml(source: FleetSource, policy: str | None, with_policy: bool) -> str:
    """Returns the snapshot file that `--output yaml` writes."""
    text = _policy_text(source, policy) if with_policy else ""
    loaded = parse_policy(text.encode(errors="replace"), policy or "the policy") if text else source.policy(policy)
    source.ignored = loaded.source.ignore_sources
    snapshot = source.load() or Snapshot()
    taken_at = snapshot.taken_at or time.strftime(TIME_FORMAT, time.gmtime())  # a copy is as old as its original
    return dump_yaml([replace(snapshot, taken_at=taken_at, policy_text=text).to_json()])


def _policy_text(source: FleetSource, path: str | None) -> str:
    """Returns the text of the policy in the file, the cluster or the snapshot.

    It never falls back on the default policy, because CI would then pass what the cluster refuses.
    """
    if path:
        text = load_policy_text(path)
    elif source.cluster:
        from webhook.cluster.reading import fetch_policy  # slow to import

        _, text, problem = fetch_policy(source.api, source.webhook_namespace or OWN_NAMESPACE)
        if problem:
            note(f"using the last good policy, since {problem}")
    elif not (text := (source.load() or Snapshot()).policy_text):
        raise click.UsageError("--with-policy needs --cluster or --policy")
    return text
