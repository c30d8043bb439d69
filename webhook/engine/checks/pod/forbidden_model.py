"""Reads the models annotation, nodeSelector, node affinity, nodeName and per-model resource names against the rules."""

from collections.abc import Iterator, Sequence

from webhook.engine.context import GpuPodContext
from webhook.engine.findings import Finding
from webhook.engine.messages.advice import (
    or_a_slice,
    other_cards,
)
from webhook.engine.placement.allowed_cards import describe_rule, union
from webhook.fleet.node_set import NO_NODES
from webhook.gpus.base import Card
from webhook.gpus.catalogue import Models
from webhook.kube.fields import FieldPath
from webhook.text import listed
from webhook.workloads.metadata import MIN_MEMORY, MODELS


def check_forbidden_model(context: GpuPodContext) -> Iterator[Finding]:
    """Yields one finding if the pod asks for a card that a rule forbids: the first error, or else the first warning."""
    if not context.placement.filters:
        return
    warnings = []
    for read in (_by_size, _by_annotation, _by_resource, _by_label, _by_nodes):
        for finding in read(context):
            if not finding.warn_only:
                yield finding
                return
            warnings.append(finding)
    yield from warnings[:1]


def _by_size(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding for each rule whose maxGpuMemory is less than the part of a card that the pod asks for."""
    piece = context.request.largest_piece
    for rule, card_filter in context.placement.filters:
        if piece and card_filter.max_memory and piece > card_filter.max_memory:
            field = context.request_field(next(iter(context.request.gpus)))
            headline = f"asks for {piece:.3g}GB of a card, but {describe_rule(context.policy, rule)}"
            fix = or_a_slice(context, "Ask for a smaller part of a card.")
            yield Finding("forbidden-model", field, (headline, fix), rule.name)


def _by_annotation(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding if the annotations name a forbidden model, or leave the pod no permitted card."""
    barred, min_memory = context.placement.barred, context.annotations.min_memory
    if refused := context.placement.refused_names:
        names = listed(map(context.policy.catalogue.describe, refused))
        cards = [g.card for g in context.fleet.card_groups if any(r & union(refused) for r in g.card.readings)]
        cards = cards or [Card(readings=(name,)) for name in refused]
        yield _finding(context, context.annotation_field(MODELS), f"asks for {names}", cards, warn_only=not barred)
    elif barred and min_memory:
        yield _finding(context, context.annotation_field(MIN_MEMORY), f"asks for {min_memory:g}GB on a card", [])
    elif barred:
        yield _finding(context, context.pod.path, "has no model left to run on", [])


def _by_resource(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding for each resource whose name is that of a forbidden model."""
    for name, resource in context.request.gpus.items():
        models = context.policy.catalogue.resolve(name.partition("/")[2]) if resource.pattern else None
        if models and _is_ruled_out(context, models):
            yield _finding(context, context.request_field(name), f"asks for {name}", [Card(readings=(models,))])


def _by_label(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding if the pod selects a forbidden model by a label, even where no such node is known.

    It is only a warning if the selector leaves the pod another choice.
    """
    catalogue, own = context.policy.catalogue, context.pod.constraints
    on_models = [r for r in own.requirements if r.operator == "In" and r.key in catalogue.labels]
    if not on_models:
        return
    readings = {pair: catalogue.read(*pair) for pair in dict.fromkeys((v, r.key) for r in on_models for v in r.values)}
    # Where nodes have the value, their other labels may say more than it does.
    index = context.fleet.index
    bad: dict[str, set[str]] = {r.key: set() for r in on_models}
    for (value, key), models in readings.items():
        if _is_ruled_out(context, models) and index.values(key)[0].get(value, NO_NODES) <= context.placement.forbidden:
            bad[key].add(value)
    refused = list(dict.fromkeys(readings[v, r.key] for r in on_models for v in r.values if v in bad[r.key]))
    if refused:
        names = listed(map(catalogue.describe, refused))
        cards = [Card(readings=(models,)) for models in refused]
        closed = own.always(lambda r: r.operator == "In" and r.values and r.key in bad and {*r.values} <= bad[r.key])
        yield _finding(context, context.selector_field, f"selects {names}", cards, warn_only=not closed)


def _by_nodes(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding if the pod selects only nodes with forbidden cards, by whatever labels or by name."""
    fleet, own = context.fleet, context.pod.constraints
    if not (own.selector or own.terms or own.node_name) or not fleet.known:
        return
    reach = fleet.index.selected(own) & (fleet.gpu_nodes & fleet.live if own.node_name else fleet.gpu_nodes)
    if not (reach <= context.placement.forbidden and reach & fleet.certain):
        return
    if reach & fleet.unadvertised.any_card and not own.node_name:
        return  # its card may turn out to be permitted, and our affinity holds the pod until then
    if context.pins_one_node or not (fleet.unknown.node or context.pod.dormant or reach == fleet.gpu_nodes):
        one = len(reach & fleet.certain) == 1
        what = fleet.describe(reach) if one else f"only nodes with {listed(fleet.card_titles(reach))}"
        cards = [group.card for group in fleet.card_groups if group.nodes & reach]
        yield _finding(context, context.selector_field, f"selects {what}", cards)


def _is_ruled_out(context: GpuPodContext, models: Models) -> bool:
    """Returns whether some rule permits none of these models."""
    return bool(models) and not all(card_filter.permits(models) for _, card_filter in context.placement.filters)


def _finding(
    context: GpuPodContext, field: FieldPath, what: str, cards: Sequence[Card], warn_only: bool = False
) -> Finding:
    """Returns the finding that the pod does `what`, with the rules that refuse these cards, or else with all."""
    filters, fleet = context.placement.filters, context.fleet
    by_name = [rule for rule, f in filters if not all(map(f._replace(max_memory=None).accepts, cards))]
    rules = by_name or [rule for rule, f in filters if not all(map(f.accepts, cards))] or [rule for rule, _ in filters]
    others, condition = other_cards(context)
    if warn_only:
        fix = "It will run on one of its other choices."
    elif others:
        fix = or_a_slice(context, f"Choose from: {listed(fleet.card_titles(others), 12)}{condition}.")
    else:
        fix = or_a_slice(context, "Choose another model, or ask the platform team to change the rule.")
    headline = f"{what}, but {', and '.join(describe_rule(context.policy, rule) for rule in rules)}"
    return Finding("forbidden-model", field, (headline, fix), rules[0].name, warn_only)
