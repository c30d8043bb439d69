"""Works out the placement that some rules and annotations call for. Many pods share one, so it is cached."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from webhook.engine.annotations import Annotations
from webhook.engine.findings import Finding
from webhook.engine.placement.affinity import CardAffinity
from webhook.engine.placement.allowed_cards import CardFilter, own_filter, rule_filter, union
from webhook.engine.placement.whole_cards import WholeCards, keep_whole, wanted_by
from webhook.fleet.filters.filter import Reason
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.base import GpuRequest
from webhook.gpus.catalogue import Models
from webhook.gpus.identify import identify
from webhook.gpus.supply import card_resources
from webhook.kube.selectors import Clause, Requirement, Term, equalities
from webhook.kube.taints import Toleration
from webhook.policy.policy import Policy, Rule

_MOST_KEPT_RESOURCES = 8  # in the key of a cached placement; a pod may name thousands
_VENDORS = {
    "nvidia.com/gpu": "nvidia",
    "amd.com/gpu": "amd",
    "gpu.intel.com/i915": "intel",
    "gpu.intel.com/xe": "intel",
}


class PlacementKey(NamedTuple):
    """All that a placement depends on, beside the policy and the fleet."""

    rules: tuple[Rule, ...]
    annotations: Annotations
    smallest_slice: float | None
    within_caps: tuple[bool, ...]  # for each rule: the pod's piece of a card is known to be small enough
    vendors: frozenset[str]
    restrict: bool  # False where `checks` lets a pod have a forbidden model
    share: float  # of a card's memory; 1 unless the pod asks for a fraction
    named: str  # the model that the resource's name gives, or ""
    whole: tuple[str, ...]  # the resources that must be whole cards


class Step(NamedTuple):
    """One thing to require of the node, and the rules that call for it."""

    clause: Clause
    rules: tuple[str, ...] = ()


class Default(NamedTuple):
    """A rule's default models, for a pod that chooses no card."""

    step: Step
    tolerations: tuple[Toleration, ...]
    nodes: NodeSet  # those that have one of the models


@dataclass(frozen=True, slots=True)
class Placement:
    """What some rules and annotations require of a pod's node, and which nodes they rule out."""

    rules: tuple[Rule, ...]
    filters: tuple[tuple[Rule, CardFilter], ...]  # of the rules that restrict cards
    cards: tuple[Step, ...]  # these keep the pod to the cards that it wants and may have
    pins: tuple[Step, ...]  # from the rules' `set`
    preferences: tuple[tuple[int, Term], ...]
    preferred_by: tuple[str, ...]  # the rule that gives the preferences, unless the author does
    default: Default | None
    tolerations: tuple[Toleration, ...]  # those of the models that it names
    ruled_out: tuple[tuple[str, NodeSet], ...]  # all the nodes that it must keep off, by rule; "" is its annotations
    forbidden: NodeSet  # their model or size is ruled out by the rules
    unwanted: NodeSet  # their model or size is ruled out by its own annotations
    doubtful: NodeSet  # chosen though their labels do not show the size
    refused_names: tuple[Models, ...]  # the models that it asks for and may not have
    impossible: bool  # no card is what its annotations ask for
    barred: bool  # some card is, but the rules permit none of those
    whole: WholeCards | None = None  # set if it must have whole cards
    parts: NodeSet = NO_NODES  # for a pod with claims for cards: where they may get parts of cards
    devices: tuple[Reason, ...] = ()  # for a pod with claims: why they cannot be allocated
    findings: tuple[Finding, ...] = ()  # for a pod with claims: what is wrong with them

    @property
    def shared(self) -> NodeSet:
        """Returns the nodes that the pod must keep off because they share their cards."""
        return self.whole.shared if self.whole else NO_NODES


class Placements:
    """Makes the placements for one policy and one fleet, and caches them."""

    def __init__(self, policy: Policy, fleet: Fleet, cache_size: int) -> None:
        self._catalogue = policy.catalogue
        self._make = partial(_make_placement, policy=policy, fleet=fleet)
        self._recent = lru_cache(cache_size)(self._make)

    def get(
        self, request: GpuRequest, annotations: Annotations, rules: tuple[Rule, ...], restrict: bool = True
    ) -> Placement:
        """Returns the placement for a request under these rules. Without `restrict`, they forbid no card."""
        piece = request.largest_piece
        within_caps = tuple(piece <= (rule.source.max_gpu_memory or piece) for rule in rules) if piece else ()
        vendors = frozenset([_VENDORS[r.taint] for r in request.gpus.values() if r.taint in _VENDORS])
        only, resource = next(iter(request.gpus.items()))
        named = only.partition("/")[2] if resource.pattern and len(request.gpus) == 1 else ""
        named = named if named and self._catalogue.resolve(named) else ""
        whole = () if wanted_by(annotations, rules) is None else card_resources(request)
        smallest, share = request.smallest_slice, request.share
        key = PlacementKey(rules, annotations, smallest, within_caps, vendors, restrict, share, named, whole)
        return self._recent(key) if len(whole) <= _MOST_KEPT_RESOURCES else self._make(key)


def _make_placement(key: PlacementKey, policy: Policy, fleet: Fleet) -> Placement:
    """Returns a new placement, with the affinity that keeps a pod to the cards that it wants and may have."""
    rules, annotations, catalogue = key.rules, key.annotations, policy.catalogue
    filters = [
        (rule, rule_filter(rule, within_cap, key.share))
        for rule, within_cap in zip(rules, key.within_caps or [False] * len(rules), strict=True)
        if rule.restricts_cards and key.restrict
    ]
    if key.named:  # the pod can get no other card, whatever the node's labels say
        card = identify({"accelerator": key.named}, catalogue)
        filters = [(rule, card_filter) for rule, card_filter in filters if not card_filter.surely_accepts(card)]
    limits = [card_filter for _, card_filter in filters]
    slice_size = key.smallest_slice
    own = own_filter(annotations._replace(min_memory=None) if slice_size else annotations)
    alone = CardAffinity(catalogue, fleet, own, (), annotations.unlisted)
    affinity = CardAffinity(catalogue, fleet, own, limits, annotations.unlisted)

    def is_refused(name: Models) -> bool:
        if not alone.towards([name]) or affinity.wanted([name]):
            return False
        return not affinity.towards([name]) or (bool(alone.wanted([name])) and fleet.known and not fleet.unknown.node)

    refused = tuple(filter(is_refused, annotations.models)) if limits else ()
    permitted = [name for name in annotations.models if name not in refused]
    too_small = bool(slice_size and annotations.min_memory and slice_size < annotations.min_memory)
    unmet = own.closed and not alone.towards(annotations.models)
    # An autoscaler, or a fleet that we are not shown, may have a card that is larger than any in the catalogue.
    may_come = unmet and not annotations.models and fleet.may_have_other_cards
    impossible = too_small or (unmet and not may_come)
    closed = any(limit.closed for limit in limits)
    sources = tuple(rule.name for rule, _ in filters)
    cards: list[Step] = []
    barred, doubtful = False, NO_NODES
    if closed or (own.closed and not may_come):
        names = tuple(permitted) or next((rule.allowed for rule, _ in filters if rule.allowed), ())
        clause = () if annotations.models and not permitted else affinity.towards(names)
        barred = not (clause or impossible)
        cards = [Step(clause, sources)] if clause else []
        doubtful = NodeSet.union(group.nodes for group in affinity.wanted(names) if not own.accepts(group.card))
    elif banned := union([annotations.excluded, *(limit.without for limit in limits)]):
        cards = [Step(clause, sources) for clause in affinity.away_from(banned, key.vendors, bool(slice_size))]
    if may_come and own.min_memory and not closed:
        cards.insert(0, Step(affinity.larger_than_known(own.min_memory)))

    preferring = None if annotations.preferred else next((rule for rule in rules if rule.preferred), None)
    forbidden = [(rule.name, fleet.without_card(card_filter.accepts)) for rule, card_filter in filters]
    unwanted = fleet.without_card(partial(own.accepts, doubt=True))
    ruled_out = [*forbidden, ("", unwanted)]
    whole = keep_whole(key.whole, wanted_by(annotations, rules) or "", fleet) if key.whole else None
    if whole:
        ruled_out.append((whole.rule, whole.shared))
    return Placement(
        rules=rules,
        filters=tuple(filters),
        cards=tuple(cards),
        pins=_pins(rules),
        preferences=_preferences(affinity, preferring.preferred if preferring else annotations.preferred),
        preferred_by=(preferring.name,) if preferring else (),
        default=None if annotations.replaces_default else _default(key, affinity, policy),
        tolerations=policy.tolerations_for(union(permitted)),
        ruled_out=tuple(pair for pair in ruled_out if pair[1]),
        forbidden=NodeSet.union(nodes for _, nodes in forbidden),
        unwanted=unwanted,
        doubtful=doubtful,
        refused_names=refused,
        impossible=impossible,
        barred=barred,
        whole=whole,
    )


def _pins(rules: Sequence[Rule]) -> tuple[Step, ...]:
    """Returns the node selectors and the node affinity that the rules set.

    The first rule wins for each selector key, and for the affinity.
    """
    steps: dict[str, Step] = {}
    for rule in rules:
        for requirement in equalities(rule.source.set.node_selector):
            steps.setdefault(requirement.key, Step(((requirement,),), (rule.name,)))
    terms = [Step(rule.node_terms, (rule.name,)) for rule in rules if rule.node_terms]
    return (*steps.values(), *terms[:1])


def _default(key: PlacementKey, affinity: CardAffinity, policy: Policy) -> Default | None:
    """Returns the default of the first rule that has one, or None if the pod could have none of its models."""
    rule = next((rule for rule in key.rules if rule.defaults), None)
    if rule is None:
        return None

    def suits(name: Models) -> bool:
        of_its_vendor = any(policy.catalogue.may_be_of(model, key.vendors) for model in name)
        return of_its_vendor and bool(affinity.towards([name]))

    names = list(filter(suits, rule.defaults))
    if not names:
        return None
    nodes = NodeSet.union(group.nodes for group in affinity.wanted(names))
    return Default(Step(affinity.towards(names), (rule.name,)), policy.tolerations_for(union(names)), nodes)


def _preferences(affinity: CardAffinity, names: Sequence[Models]) -> tuple[tuple[int, Term], ...]:
    """Returns weighted terms that prefer these models, the first the most."""
    found: dict[Term, int] = {}
    for rank, name in enumerate(names):
        weight = max(1, 100 * (len(names) - rank) // len(names))
        clause = affinity.towards([name])
        # Weights add up, so a node that has two of the labels must not match twice and overtake a better model.
        seen: Term = ()
        for term in clause:
            found.setdefault(term + tuple(r for r in seen if r.key != term[0].key), weight)
            if len(term) == 1 and len(names) > 1 and len(clause) <= 3:
                seen += (Requirement(term[0].key, "NotIn", term[0].values),)
    return tuple((weight, term) for term, weight in found.items())
