"""What keeps a pod off each node for good. The engine says whether any node fits; this says why the others do not."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.engine.engine import Engine, Verdict
from webhook.engine.mutations import add_tolerations
from webhook.engine.placement.additions import Draft
from webhook.engine.pod import GpuPod, read_demand
from webhook.fleet.fleet import Fleet
from webhook.fleet.index import NodeSet
from webhook.kube.pod import Constraints, pod_requests, read_constraints, read_containers
from webhook.kube.quantity import ONE, format_short
from webhook.kube.selectors import describe_clause
from webhook.text import listed, quote
from webhook.workloads.templates import Template


class Obstacle(NamedTuple):
    nodes: NodeSet
    why: str
    resource: str = ""  # the one that is short

    def describe(self, fleet: Fleet, position: int) -> str:
        if not self.resource:
            return self.why
        return f"{self.why}, has {format_short(fleet.index.amount(position, self.resource))}"


class Needs(NamedTuple):
    """A pod with its additions, as the scheduler meets it."""

    amounts: dict[str, int]
    constraints: Constraints
    obstacles: list[Obstacle]


def needs_of(engine: Engine, template: Template, verdict: Verdict) -> Needs:
    """Raises MalformedField for a spec that cannot be read."""
    pod, draft = verdict.pod, verdict.draft
    if pod is None:  # ordinary or exempt, so it goes to the scheduler as it is
        containers = read_containers(template.spec, template.path)
        demand = read_demand(template, containers, engine.policy.resources)
        amounts = demand.need if demand else pod_requests(template.spec, template.path, containers)
        draft = Draft(template, read_constraints(template.spec, template.path))
    else:
        amounts = pod.demand.need
        if draft is None:  # only resources are written; the pod that is made of them gets its tolerations
            draft = Draft(template, pod.constraints)
            add_tolerations(pod, draft)
    lacking = list(_lacking(engine, amounts))
    chosen = [*(_by_card(pod) if pod else ()), *_by_selector(engine.fleet, draft.original)]
    # An addition is worth naming only where it does more than carry out what is named already.
    chosen += _outside(chosen, _by_addition(engine.fleet, draft))
    rest = [*_too_small(engine.fleet, amounts), *chosen, *_by_taint(engine.fleet, draft.constraints)]
    return Needs(amounts, draft.constraints, lacking + _outside(lacking, iter(rest)))


def _outside(named: list[Obstacle], others: Iterator[Obstacle]) -> list[Obstacle]:
    covered = 0
    for obstacle in named:
        covered |= obstacle.nodes
    return [obstacle._replace(nodes=obstacle.nodes & ~covered) for obstacle in others]


def _lacking(engine: Engine, amounts: dict[str, int]) -> Iterator[Obstacle]:
    fleet = engine.fleet
    for name in filter(engine.policy.resources.get, amounts):
        without = ~fleet.index.at_least(name, 1)
        yield Obstacle(without & fleet.ailing, f"advertises no {name}; its device plugin may be down")
        yield Obstacle(without & ~fleet.ailing, f"has no {name}")


def _too_small(fleet: Fleet, amounts: dict[str, int]) -> Iterator[Obstacle]:
    for name, amount in ({"pods": ONE} | amounts).items():
        yield Obstacle(~fleet.index.at_least(name, amount), f"needs {format_short(amount)} {name}", name)


def _by_card(pod: GpuPod) -> Iterator[Obstacle]:
    for rule, card_filter in pod.plan.filters:
        nodes = sum(group.nodes for group in pod.fleet.groups if not card_filter.accepts(group.card))
        yield Obstacle(nodes, f"rule {quote(rule.name)} rules the card out")
    if pod.policy.mode != "audit":
        yield Obstacle(pod.plan.unwanted, "its annotations rule the card out")


def _by_selector(fleet: Fleet, own: Constraints) -> Iterator[Obstacle]:
    if own.node_name:
        yield Obstacle(~fleet.index.named(own.node_name), f"it names node {own.node_name}")
    for requirement in own.selector:
        yield Obstacle(~fleet.index.meeting(requirement), f"it selects {requirement}")
    if own.terms is not None:
        yield Obstacle(~fleet.index.meeting_any(own.terms), f"it requires {describe_clause(own.terms) or 'no node'}")


def _by_addition(fleet: Fleet, draft: Draft) -> Iterator[Obstacle]:
    for field, clause, rules in draft.additions:
        if field in ("nodeSelector", "affinity"):
            who = f"rule {listed(map(quote, rules))} adds" if rules else "its annotations add"
            yield Obstacle(~fleet.index.meeting_any(clause), f"{who} {describe_clause(clause)}")


def _by_taint(fleet: Fleet, constraints: Constraints) -> Iterator[Obstacle]:
    for taint, nodes in fleet.index.blocking(constraints.tolerations, bound=bool(constraints.node_name)):
        yield Obstacle(nodes, f"taint {taint}")
