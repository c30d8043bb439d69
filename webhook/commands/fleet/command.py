"""Defines the command `gpu-policy fleet`."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import click

from webhook.cli.columns import Cell, Painted, bar, table
from webhook.cli.options import FleetSource, fleet_options, output_option, policy_in_force_option
from webhook.cli.pods_option import diagnose_all, knows_allocation, load_census, pods_option, time_of
from webhook.cli.terminal import echo_json, echo_sections, note, paint
from webhook.commands.fleet.groups import group_rows, groups_json, groups_table
from webhook.commands.fleet.rows import Allocatable, FleetRows, Holding, ModelRow, NodeRow, amount_in_words, read_rows
from webhook.commands.fleet.teams import TeamRow, Teams, team_rows
from webhook.engine.engine import Engine
from webhook.files.writer import dump_yaml
from webhook.fleet.fleet import Fleet
from webhook.fleet.snapshot import TIME_FORMAT, Snapshot
from webhook.gpus.sharing.mig import slice_size
from webhook.kube.fields import Json
from webhook.kube.quantity import GIB, ONE
from webhook.policy.loader import load_policy_text, parse_policy
from webhook.policy.policy import OWN_NAMESPACE
from webhook.text import counted, listed, printable, quote

_OFFER_HEADINGS = ("OFFERS", ">USED", ">FREE", "IN USE")
_NO_OFFER: list[Cell] = ["nothing", "", "", ""]


@click.command("fleet")
@policy_in_force_option
@fleet_options
@pods_option
@click.option(
    "--group-by", metavar="LABEL", default="", help="Count namespaces with one value of this label as a team."
)
@click.option("--with-policy", is_flag=True, help="With --output yaml: put the policy in the file.")
@output_option("text", "json", "yaml", "html")
def command(
    policy: str | None, source: FleetSource, pods: str | None, group_by: str, with_policy: bool, output: str
) -> None:
    """Show the GPUs by model, team and node, and which are wasted.

    Reads the cluster, unless --nodes is given. `--output html` writes one page, which also lists what waits.
    `--output yaml` writes a snapshot of all that the webhook knows, for --nodes to read where there is no cluster.

    \b
    Examples:
      kubectl gpu-policy fleet --group-by example.com/team
      gpu-policy fleet --nodes nodes.yaml --pods pods.json --output html > fleet.html
      gpu-policy fleet --cluster --with-policy --output yaml > fleet.yaml
    """
    source.default_to_cluster()
    if output == "yaml":
        click.echo(_snapshot_yaml(source, policy, with_policy), nl=False)
        return
    if with_policy:
        raise click.UsageError("--with-policy goes with --output yaml")
    loaded = source.policy(policy)
    engine, allocation, pending = Engine(loaded, source.load() or Snapshot()), None, None
    if knows_allocation(source, pods, "only totals are shown"):
        census = load_census(source, engine, pods, only_pods=output != "html")
        engine, allocation = census.engine(), census.allocation
        pending = diagnose_all(source, census) if output == "html" else None
    fleet, teams = engine.fleet, Teams(engine.fleet.snapshot.namespaces, group_by)
    if group_by and not any(group_by in labels for labels in teams.namespaces.values()):
        note(f"no namespace that is known has the label {quote(group_by)}, so each is a team by itself")
    found = read_rows(fleet, allocation)
    by_team = team_rows(found.holdings or (), teams)
    if output == "html":
        from webhook.commands.fleet.page import render_page  # slow to import

        click.echo(render_page(fleet, found, teams, by_team, allocation, pending, time_of(engine)).encode())
    elif output == "json":
        held = [row.to_json() for row in by_team] if allocation else None
        echo_json({**found.to_json(), "teams": held, **groups_json(group_rows(fleet))})
    else:
        echo_sections(_sections(found, by_team, "TEAM" if group_by else "NAMESPACE", fleet))


def _sections(found: FleetRows, by_team: list[TeamRow], team: str, fleet: Fleet) -> Iterator[Iterator[str]]:
    """Yields the lines of each table, the summaries first, and then the closing remarks. `team` is a heading."""
    yield _models(found.models)
    yield _teams(by_team, team)
    yield _stranded(found.stranded)
    yield groups_table(group_rows(fleet))
    if found.nodes:
        yield _nodes(found.nodes)
    yield _workloads(found.holdings or [])
    yield _remarks(found, fleet)


def _models(models: list[ModelRow]) -> Iterator[str]:
    rows: list[list[Cell]] = []
    for kind, nodes, cards, resources in models:
        model, lead = kind.model or "unlabelled", [kind.sharing, f"{nodes:,}", f"{cards:,}" if cards else "?"]
        memory = f"{kind.memory:g}GB" if kind.memory else "?"
        offers = [(slice_size(offer.resource), [*_offer(offer), _largest(offer)]) for offer in resources]
        for size, cells in offers or [(None, [*_NO_OFFER, ""])]:
            rows.append([model, f"{size:g}GB" if size else memory, *lead, *cells])
            model, memory, lead = "", "", [""] * len(lead)
    return table(("MODEL", ">MEMORY", "SHARING", ">NODES", ">CARDS", *_OFFER_HEADINGS, "LARGEST POD"), rows)


def _teams(by_team: list[TeamRow], heading: str) -> Iterator[str]:
    rows = []
    for team, held in groupby(by_team, key=lambda row: row.team):
        for position, (_, model, unit, amount, _) in enumerate(held):
            holds = counted(amount, unit[:-1]) if unit.endswith("s") else f"{amount:,} {unit}"
            rows.append(["" if position else team, model or "?", holds])
    return table((heading, "MODEL", "HOLDS"), rows)


def _stranded(stranded: list[Json]) -> Iterator[str]:
    rows = [[each["node"], each["model"] or "?", f"{each['cards']:,}", each["lacks"]] for each in stranded]
    return table(("STRANDED ON", "MODEL", ">CARDS", "FOR LACK OF"), rows)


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
    offers = amount_in_words(offer.total, offer.resource, offer.unit)
    if offer.allocated is None or offer.free is None:
        return [offers, "", "", ""]
    return [offers, f"{offer.allocated:,}", f"{offer.free:,}", bar(offer.allocated, offer.free, offer.total)]


def _largest(offer: Allocatable) -> str:
    """Returns the most that one pod can have, and how much it can have now if that is known."""
    return f"{offer.largest:,}" + ("" if offer.largest_now is None else f" ({offer.largest_now:,} now)")


def _workloads(holdings: list[Holding]) -> Iterator[str]:
    rows = [
        [h.owner.title, f"{h.pods:,}", h.model or "?", amount_in_words(h.amount, h.resource, h.unit)] for h in holdings
    ]
    return table(("WORKLOAD", ">PODS", "MODEL", "HOLDS"), rows)


def _remarks(found: FleetRows, fleet: Fleet) -> Iterator[str]:
    """Yields the warnings, the nodes that may still come, and the count of nodes."""
    for row in found.nodes:
        if row.problem:
            yield f"{paint('warning:', 'yellow')} {printable(f'node {row.node.name}: {row.problem}')}"
    for problem in fleet.unknown.problems:
        yield f"{paint('warning:', 'yellow')} {printable(problem)}"
    if fleet.remembered:
        titles = (candidate.title for candidate in fleet.candidates_in(fleet.remembered))
        yield printable(f"Seen in the last seven days: {listed(titles)}")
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
