"""`gpu-policy fleet`."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import click

from webhook.cli.columns import Cell, Painted, bar, table
from webhook.cli.options import FleetSource, fleet_options, output_option, policy_in_force_option
from webhook.cli.pods_option import load_allocation, pods_option
from webhook.cli.terminal import echo_json, paint
from webhook.commands.fleet.node_pools import node_pool_table, read_node_pools
from webhook.commands.fleet.rows import Allocatable, FleetRows, Holding, ModelRow, NodeRow, read_rows
from webhook.commands.fleet.snapshot_file import snapshot_yaml, with_policy_option
from webhook.fleet.fleet import Fleet
from webhook.fleet.snapshot import Snapshot
from webhook.gpus.resources import NVIDIA_GPU
from webhook.kube.quantity import GIB, ONE
from webhook.text import counted, listed, printable

_OFFER_HEADINGS = ("OFFERS", ">USED", ">FREE", "")


@click.command("fleet")
@policy_in_force_option
@fleet_options
@pods_option
@with_policy_option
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
        click.echo(snapshot_yaml(source, policy, with_policy), nl=False)
        return
    if with_policy:
        raise click.UsageError("--with-policy goes with --output yaml")
    loaded, snapshot = source.policy(policy), source.load() or Snapshot()
    fleet = Fleet(snapshot, loaded)
    found = read_rows(fleet, loaded, load_allocation(source, pods, "only totals are shown"))
    if output == "json":
        pools = read_node_pools(fleet)
        echo_json(found.to_json() | ({"nodePools": pools} if pools else {}))
    else:
        click.echo("\n\n".join(filter(None, map("\n".join, _sections(found, fleet)))))


def _sections(found: FleetRows, fleet: Fleet) -> Iterator[Iterator[str]]:
    if found.nodes:
        yield _models(found.models)
        yield _nodes(found.nodes)
    if pools := read_node_pools(fleet):
        yield node_pool_table(pools)
    if found.holdings:
        yield _namespaces(found.holdings)
        yield _workloads(found.holdings)
    yield _remarks(found, fleet)


def _models(models: list[ModelRow]) -> Iterator[str]:
    rows: list[list[Cell]] = []
    for kind, nodes, cards, resources in models:
        memory = f"{kind.memory:g}GB" if kind.memory else "?"
        lead = [kind.model or "unlabelled", memory, kind.sharing, f"{nodes:,}", f"{cards:,}" if cards else "?"]
        for offer in (*resources,) or (None,):
            rows.append([*lead, *_offer(offer), _largest(offer)])
            lead = [""] * len(lead)
    return table(("MODEL", ">MEMORY", "SHARING", ">NODES", ">CARDS", *_OFFER_HEADINGS, "LARGEST POD"), rows)


def _nodes(nodes: list[NodeRow]) -> Iterator[str]:
    rows: list[list[Cell]] = []
    for row in nodes:
        lead = [row.node.name, row.kind.model or "unlabelled"]
        state = Painted("cordoned or not ready" * row.node.away, "yellow")
        rest: list[Cell] = [_left(row, "cpu", ONE, ""), _left(row, "memory", GIB, "Gi"), state]
        for offer in (*row.resources,) or (None,):
            rows.append([*lead, *_offer(offer), *rest])
            lead, rest = [""] * len(lead), [""] * len(rest)
    beside = (">CPU", ">RAM") if nodes[0].used is None else (">FREE CPU", ">FREE RAM")
    return table(("NODE", "MODEL", *_OFFER_HEADINGS, *beside, ""), rows)


def _left(row: NodeRow, resource: str, unit: int, suffix: str) -> str:
    left = max(row.node.allocatable.get(resource, 0) - (row.used[resource] if row.used else 0), 0)
    return f"{left // unit}{suffix}"


def _offer(offer: Allocatable | None) -> list[Cell]:
    if offer is None:
        return ["nothing", "", "", ""]
    offers = _amount(offer.total, offer.resource, offer.unit)
    if offer.allocated is None or offer.free is None:
        return [offers, "", "", ""]
    return [offers, f"{offer.allocated:,}", f"{offer.free:,}", bar(offer.allocated, offer.free, offer.total)]


def _amount(amount: int, resource: str, unit: str) -> str:
    """The usual resource goes by its unit. Any other goes by the name that a pod must ask for."""
    if resource == NVIDIA_GPU and unit:
        return counted(amount, unit.removesuffix("s"))
    return f"{amount:,} {resource}" + (f" ({unit})" if unit in ("GiB", "MiB") else "")


def _largest(offer: Allocatable | None) -> str:
    if offer is None:
        return ""
    return f"{offer.largest:,}" + ("" if offer.largest_now is None else f" ({offer.largest_now:,} now)")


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
    for row in found.nodes:
        if row.problem:
            yield f"{paint('warning:', 'yellow')} {printable(f'node {row.node.name}: {row.problem}')}"
    for problem in fleet.unknown.problems:
        yield f"{paint('warning:', 'yellow')} {printable(problem)}"
    for what, nodes in (("Declared pools", fleet.pools), ("Seen in the last seven days", fleet.remembered)):
        if nodes:
            yield printable(f"{what}: {listed(candidate.title for candidate in fleet.members(nodes))}")
    adds = f"; {fleet.autoscaler} may add more" if fleet.autoscaler else ""
    yield printable(f"{counted(len(fleet.live), 'node')}, {len(fleet.live & fleet.gpu_nodes):,} with GPUs{adds}")
