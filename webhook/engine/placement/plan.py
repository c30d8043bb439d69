"""The placement that some rules and some wishes call for. It is the same for many pods, so the engine caches it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from webhook.engine.annotations import Wishes
from webhook.engine.placement.affinity import Targeting
from webhook.engine.placement.allowed_cards import CardFilter
from webhook.fleet.fleet import Fleet
from webhook.fleet.index import NodeSet
from webhook.gpus.catalogue import Models
from webhook.gpus.identify import identify
from webhook.kube.selectors import Clause, Requirement, Term, equalities
from webhook.kube.taints import Toleration
from webhook.policy.policy import Policy, Rule


class Request(NamedTuple):
    """All that a plan depends on, beside the policy and the fleet."""

    rules: tuple[Rule, ...]
    wishes: Wishes
    smallest_slice: float | None = None
    within_caps: tuple[bool, ...] = ()  # for each rule: the pod's piece of a card is known to be small enough
    vendors: frozenset[str] = frozenset()
    restrict: bool = True  # False where `checks` lets a pod have a forbidden model
    share: float = 1  # of a card's memory, where the pod asks for a fraction
    named: str = ""  # the model, where the resource's name gives it


class Step(NamedTuple):
    """One thing to require of the node, and the rules that call for it."""

    clause: Clause
    rules: tuple[str, ...] = ()


class Default(NamedTuple):
    step: Step
    tolerations: tuple[Toleration, ...]
    nodes: NodeSet


@dataclass(frozen=True, slots=True)
class Plan:
    rules: tuple[Rule, ...]
    filters: tuple[tuple[Rule, CardFilter], ...]
    cards: tuple[Step, ...]
    pins: tuple[Step, ...]  # from the rules' `set`
    preferences: tuple[tuple[int, Term], ...]
    preferred_by: tuple[str, ...]
    default: Default | None
    tolerations: tuple[Toleration, ...]  # those of the models that it names
    forbidden: NodeSet  # ruled out by the rules
    unwanted: NodeSet  # ruled out by its own annotations
    doubtful: NodeSet  # chosen though their labels do not show the size
    refused_names: tuple[Models, ...]  # the models that it asks for and may not have
    impossible: bool  # no card is what its annotations ask for
    barred: bool  # some card is, but the rules permit none of those


def rule_filter(rule: Rule, within_cap: bool = False, share: float = 1) -> CardFilter:
    within = None if rule.allowed is None else union(rule.allowed)
    cap = None if within_cap else rule.source.max_gpu_memory
    return CardFilter(within, rule.forbidden, max_memory=cap and round(cap / share, 6))


def union(names: Iterable[Models]) -> Models:
    return frozenset().union(*names)


def make_plan(request: Request, policy: Policy, fleet: Fleet) -> Plan:
    rules, wishes, catalogue = request.rules, request.wishes, policy.catalogue
    filters = [
        (rule, rule_filter(rule, within_cap, request.share))
        for rule, within_cap in zip(rules, request.within_caps or [False] * len(rules), strict=True)
        if rule.restricts_cards and request.restrict
    ]
    if request.named:  # the pod can get no other card, whatever the node's labels say
        card = identify({"accelerator": request.named}, catalogue)
        filters = [(rule, card_filter) for rule, card_filter in filters if not card_filter.surely_accepts(card)]
    limits = [card_filter for _, card_filter in filters]
    slice_size = request.smallest_slice
    own = CardFilter(union(wishes.models) or None, wishes.excluded, None if slice_size else wishes.min_memory)
    alone = Targeting(catalogue, fleet, own, (), wishes.unlisted)
    targeting = Targeting(catalogue, fleet, own, limits, wishes.unlisted)

    def is_refused(name: Models) -> bool:
        if not alone.towards([name]) or targeting.wanted([name]):
            return False
        return not targeting.towards([name]) or (bool(alone.wanted([name])) and fleet.known and not fleet.open_ended)

    refused = tuple(filter(is_refused, wishes.models)) if limits else ()
    permitted = [name for name in wishes.models if name not in refused]
    too_small = bool(slice_size and wishes.min_memory and slice_size < wishes.min_memory)
    unmet = own.closed and not alone.towards(wishes.models)
    # An autoscaler, or a fleet that we are not shown, may have a card that is larger than any in the catalogue.
    may_come = unmet and not wishes.models and (fleet.open_ended or not fleet.known)
    impossible = too_small or (unmet and not may_come)
    closed = any(limit.closed for limit in limits)
    sources = tuple(rule.name for rule, _ in filters)
    cards: list[Step] = []
    barred, doubtful = False, 0
    if closed or (own.closed and not may_come):
        names = tuple(permitted) or next((rule.allowed for rule, _ in filters if rule.allowed), ())
        clause = () if wishes.models and not permitted else targeting.towards(names)
        barred = not (clause or impossible)
        cards = [Step(clause, sources)] if clause else []
        doubtful = sum(group.nodes for group in targeting.wanted(names) if not own.accepts(group.card))
    elif banned := union([wishes.excluded, *(limit.without for limit in limits)]):
        cards = [Step(clause, sources) for clause in targeting.away_from(banned)]
    if may_come and own.min_memory and not closed:
        cards.insert(0, Step(targeting.larger_than_known(own.min_memory)))

    preferring = None if wishes.preferred else next((rule for rule in rules if rule.preferred), None)
    return Plan(
        rules=rules,
        filters=tuple(filters),
        cards=tuple(cards),
        pins=_pins(rules),
        preferences=_preferences(targeting, preferring.preferred if preferring else wishes.preferred),
        preferred_by=(preferring.name,) if preferring else (),
        default=None if wishes.models or wishes.min_memory else _default(request, targeting, policy),
        tolerations=policy.tolerations_for(union(permitted)),
        forbidden=sum(g.nodes for g in fleet.groups if not all(limit.accepts(g.card) for limit in limits)),
        unwanted=sum(g.nodes for g in fleet.groups if not own.accepts(g.card, doubt=True)),
        doubtful=doubtful,
        refused_names=refused,
        impossible=impossible,
        barred=barred,
    )


def _pins(rules: Sequence[Rule]) -> tuple[Step, ...]:
    steps: dict[str, Step] = {}
    for rule in rules:
        for requirement in equalities(rule.source.set.node_selector):
            steps.setdefault(requirement.key, Step(((requirement,),), (rule.name,)))
    terms = [Step(rule.node_terms, (rule.name,)) for rule in rules if rule.node_terms]
    return (*steps.values(), *terms[:1])


def _default(request: Request, targeting: Targeting, policy: Policy) -> Default | None:
    rule = next((rule for rule in request.rules if rule.defaults), None)
    if rule is None:
        return None

    def suits(name: Models) -> bool:
        vendors = {policy.catalogue.models[model].vendor for model in name if model in policy.catalogue.models} - {""}
        return not (vendors and request.vendors and vendors.isdisjoint(request.vendors)) and bool(
            targeting.towards([name])
        )

    names = list(filter(suits, rule.defaults))
    if not names:
        return None
    nodes = sum(group.nodes for group in targeting.wanted(names))
    return Default(Step(targeting.towards(names), (rule.name,)), policy.tolerations_for(union(names)), nodes)


def _preferences(targeting: Targeting, names: Sequence[Models]) -> tuple[tuple[int, Term], ...]:
    found: dict[Term, int] = {}
    for rank, name in enumerate(names):
        weight = max(1, 100 * (len(names) - rank) // len(names))
        clause = targeting.towards([name])
        # Weights add up, so a node that has two of the labels must not match twice and overtake a better model.
        seen: Term = ()
        for term in clause:
            found.setdefault(term + tuple(r for r in seen if r.key != term[0].key), weight)
            if len(term) == 1 and len(names) > 1 and len(clause) <= 3:
                seen += (Requirement(term[0].key, "NotIn", term[0].values),)
    return tuple((weight, term) for term, weight in found.items())
