"""Reads the models annotation, nodeSelector, node affinity, nodeName and per-model resource names against the rules."""

from collections.abc import Iterator, Sequence

from webhook.engine.annotations import MIN_MEMORY, MODELS
from webhook.engine.findings import Finding
from webhook.engine.placement.allowed_cards import CardFilter, describe_rule
from webhook.engine.placement.plan import union
from webhook.engine.pod import GpuPod
from webhook.gpus.catalogue import Models
from webhook.gpus.identify import Card
from webhook.kube.fields import FieldPath
from webhook.text import listed


def check_forbidden_model(pod: GpuPod) -> Iterator[Finding]:
    """Gives one finding at most: the first error, or else the first warning."""
    if pod.plan.filters:
        found = [*_by_size(pod), *_by_annotation(pod), *_by_resource(pod), *_by_label(pod), *_by_nodes(pod)]
        yield from sorted(found, key=lambda finding: finding.mild)[:1]


def _by_size(pod: GpuPod) -> Iterator[Finding]:
    piece = pod.demand.largest_piece
    for rule, card_filter in pod.plan.filters:
        if piece and card_filter.max_memory and piece > card_filter.max_memory:
            field = pod.request_field(next(iter(pod.demand.gpus)))
            headline = f"asks for {piece:.3g}GB of a card, but {describe_rule(pod.policy, rule)}"
            yield Finding("forbidden-model", field, (headline, "Ask for a smaller part of a card."), rule.name)


def _by_annotation(pod: GpuPod) -> Iterator[Finding]:
    plan, wishes = pod.plan, pod.wishes
    if plan.refused_names:
        names = listed(map(pod.policy.catalogue.describe, plan.refused_names))
        cards = [g.card for g in pod.fleet.groups if any(r & union(plan.refused_names) for r in g.card.readings)]
        cards = cards or [Card(readings=(name,)) for name in plan.refused_names]
        yield _finding(pod, pod.annotation(MODELS), f"asks for {names}", cards, mild=not plan.barred)
    elif plan.barred and wishes.min_memory:
        yield _finding(pod, pod.annotation(MIN_MEMORY), f"asks for {wishes.min_memory:g}GB on a card", [])
    elif plan.barred:
        yield _finding(pod, pod.template.path, "has no model left to run on", [])


def _by_resource(pod: GpuPod) -> Iterator[Finding]:
    for name, resource in pod.demand.gpus.items():
        models = pod.policy.catalogue.resolve(name.partition("/")[2]) if resource.pattern else None
        if models and _is_ruled_out(pod, models):
            yield _finding(pod, pod.request_field(name), f"asks for {name}", [Card(readings=(models,))])


def _by_label(pod: GpuPod) -> Iterator[Finding]:
    """What the selector says holds even where no such node is known."""
    catalogue, ways = pod.policy.catalogue, pod.constraints.alternatives()
    refused: list[Models] = []
    closed_ways = 0
    for way in ways:
        closed = False
        for key, operator, values in way:
            if operator == "In" and key in catalogue.labels:
                # Where nodes have the value, their other labels may say more than it does.
                by_value, permitted = pod.fleet.index.values(key)[0], ~pod.plan.forbidden
                bad = [
                    v for v in values if not by_value.get(v, 0) & permitted and _is_ruled_out(pod, catalogue.read(v))
                ]
                refused += map(catalogue.read, bad)
                closed = closed or (bool(bad) and len(bad) == len(values))
        closed_ways += closed
    if refused:
        names = listed(map(catalogue.describe, refused))
        cards = [Card(readings=(models,)) for models in refused]
        yield _finding(pod, pod.selector_field, f"selects {names}", cards, mild=closed_ways < len(ways))


def _by_nodes(pod: GpuPod) -> Iterator[Finding]:
    fleet, own = pod.fleet, pod.constraints
    if not (own.selector or own.terms or own.node_name) or not fleet.known:
        return
    reach = fleet.index.selected(own) & fleet.gpu_nodes & (fleet.live if own.node_name else -1)
    if not reach & fleet.present or reach & ~pod.plan.forbidden:
        return
    if pod.pins_one_node or not (fleet.open_ended or pod.template.dormant or reach == fleet.gpu_nodes):
        one = (reach & fleet.present).bit_count() == 1
        what = fleet.describe(reach) if one else f"only nodes with {listed(fleet.titles(reach))}"
        yield _finding(pod, pod.selector_field, f"selects {what}", [g.card for g in fleet.groups if g.nodes & reach])


def _is_ruled_out(pod: GpuPod, models: Models) -> bool:
    """By name alone. A limit on memory is left out, because a slice of a large card may meet it."""
    card = Card(readings=(models,))
    return bool(models) and not all(
        CardFilter(f.within, f.without).accepts(card, doubt=True) for _, f in pod.plan.filters
    )


def _finding(pod: GpuPod, field: FieldPath, what: str, cards: Sequence[Card], mild: bool = False) -> Finding:
    filters, fleet = pod.plan.filters, pod.fleet
    by_name = [rule for rule, f in filters if not all(map(f._replace(max_memory=None).accepts, cards))]
    rules = by_name or [rule for rule, f in filters if not all(map(f.accepts, cards))] or [rule for rule, _ in filters]
    open_to_it = fleet.titles(fleet.present & fleet.gpu_nodes & ~pod.plan.forbidden)
    if mild:
        fix = "It will run on one of its other choices."
    elif open_to_it:
        fix = f"Choose from: {listed(open_to_it, 12)}."
    else:
        fix = "Choose another model, or ask the platform team to change the rule."
    headline = f"{what}, but {', and '.join(describe_rule(pod.policy, rule) for rule in rules)}"
    return Finding("forbidden-model", field, (headline, fix), rules[0].name, mild)
