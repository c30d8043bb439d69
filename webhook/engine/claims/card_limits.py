"""Decides which cards a claim is kept to when it is created. The pod's review and the claim's own both go by this."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from webhook.dra.allocator import Wanted, allocate
from webhook.dra.budget import Budget, Undecided
from webhook.dra.products import Product
from webhook.dra.restriction import MARK
from webhook.dra.selectors import can_evaluate
from webhook.engine.annotations import Annotations
from webhook.engine.claims.pod_claims import NamedClaim, asks_for_cards
from webhook.engine.findings import Finding
from webhook.engine.placement.allowed_cards import CardFilter, describe_rule, own_filter, rule_filter, union
from webhook.engine.placement.whole_cards import describe_cause, wanted_by
from webhook.fleet.fleet import Fleet
from webhook.gpus.base import Card
from webhook.kube.fields import FieldPath
from webhook.policy.policy import Rule
from webhook.text import listed, quote


class Limit(NamedTuple):
    """A filter on the cards of a claim, and where it comes from."""

    cards: CardFilter
    rule: str  # empty if it comes from annotations
    words: str  # a clause that describes it in a message
    whole: bool = False  # no slice or partition passes

    def accepts(self, card: Card) -> bool:
        """Returns whether the card passes. As on a node, only the author's own choice gets the benefit of the doubt."""
        return self.cards.accepts(card, doubt=not self.rule)

    def rejects(self, product: Product, card: Card) -> bool:
        """Returns whether a device of this product, which is this card, fails."""
        return not self.accepts(card) or (self.whole and not product.is_whole)


def rejected_products(limits: Sequence[Limit], fleet: Fleet) -> frozenset[Product]:
    """Returns the fleet's DRA products that any of the limits rejects."""
    cards = fleet.devices.cards.items()
    return frozenset(product for limit in limits for product, card in cards if limit.rejects(product, card))


def rule_limits(rules: Sequence[Rule], fleet: Fleet) -> list[Limit]:
    """Returns a limit for each rule that restricts cards."""
    return [Limit(rule_filter(r), r.name, describe_rule(fleet.policy, r)) for r in rules if r.restricts_cards]


def own_limit(annotations: Annotations) -> Limit:
    """Returns the limit that an author's annotations ask for."""
    return Limit(own_filter(annotations), "", "its gpu-policy/ annotations choose the card")


def whole_limit(annotations: Annotations, rules: Sequence[Rule]) -> Limit | None:
    """Returns the limit to whole cards, or None if neither the annotations nor a rule calls for them."""
    rule = wanted_by(annotations, rules)
    return None if rule is None else Limit(CardFilter(), rule, describe_cause(rule), whole=True)


def has_chosen(named: NamedClaim, annotations: Annotations) -> bool:
    """Returns whether the author picks the claim's card, by a selector of their own or by annotations."""
    selects = any(not text.startswith(MARK) for alternative in named.gpu_alternatives for text in alternative.selectors)
    return selects or annotations.replaces_default


def default_limit(rules: Sequence[Rule], fleet: Fleet) -> Limit | None:
    """Returns the limit to the default models of the first rule that has any, or None."""
    rule = next((rule for rule in rules if rule.defaults), None)
    if rule is None:
        return None
    models = listed(map(fleet.policy.catalogue.describe, rule.defaults))
    return Limit(CardFilter(union(rule.defaults)), rule.name, f"rule {quote(rule.name)} gives the default {models}")


def selector_limits(
    named: NamedClaim, annotations: Annotations, rules: Sequence[Rule], restrict: bool, fleet: Fleet, budget: Budget
) -> list[Limit]:
    """Returns the limits that our selector on a new claim carries. `rules` are those that `for_claims` leaves."""
    limits = rule_limits(rules, fleet) if restrict else []
    if annotations.chooses and fleet.policy.places_pods:
        limits.append(own_limit(annotations))
    whole = whole_limit(annotations, rules)
    if whole and (whole.rule or fleet.policy.places_pods) and asks_for_cards(named, fleet):
        limits.append(whole)
    default = default_limit(rules, fleet)
    if default and not has_chosen(named, annotations) and _needs_selector(named, limits, default, fleet, budget):
        limits.append(default)
    return limits


def _needs_selector(named: NamedClaim, limits: list[Limit], default: Limit, fleet: Fleet, budget: Budget) -> bool:
    """Returns whether the default can be had only beside another card, so that it takes a selector to get it.

    Affinity is better where it will do: it can yield to what the pod itself chooses.
    """
    classes = fleet.devices.classes
    has_unknown_class = any(each.device_class not in classes.named for each in named.claim.alternatives)
    if named.claim.unmodelled_field or not can_evaluate() or has_unknown_class:
        return False
    barred, others = rejected_products(limits, fleet), rejected_products([default], fleet)
    with suppress(Undecided):
        free = allocate([Wanted(named.claim, barred)], classes, budget)
        if not any(outcome.verdict == "fits" and outcome.products.isdisjoint(others) for _, outcome in free):
            kept = allocate([Wanted(named.claim, barred | others)], classes, budget)
            return any(outcome.verdict == "fits" for _, outcome in kept)
    return False


def forbidden_names(
    annotations: Annotations, limits: Sequence[Limit], field: FieldPath, fleet: Fleet
) -> Iterator[Finding]:
    """Yields a finding if the annotations name a model that a limit forbids.

    It only warns if another choice is left. Models are compared by name alone. A limit on memory is left out, because a
    slice of a large card may meet it.
    """
    refusing = {name: limit for name in annotations.models for limit in limits if not limit.cards.permits(name)}
    if refusing:
        names, limit = listed(map(fleet.policy.catalogue.describe, refusing)), next(iter(refusing.values()))
        warn_only = len(refusing) < len(annotations.models)
        fix = "It will run on one of its other choices." if warn_only else _permitted_cards_advice(limits, fleet)
        yield Finding("forbidden-model", field, (f"asks for {names}, but {limit.words}", fix), limit.rule, warn_only)


def forbidden_devices(named: NamedClaim, limits: Sequence[Limit], fleet: Fleet, budget: Budget) -> Iterator[Finding]:
    """Yields a finding for the first request that matches some devices, and only ones that the rules forbid."""
    devices = fleet.devices
    if not limits or fleet.unknown.card or not fleet.known or not can_evaluate():
        return
    if devices.unseen - fleet.with_card(lambda card: card.readings and not all(one.accepts(card) for one in limits)):
        return
    with suppress(Undecided):
        for request in named.claim.requests:
            if not all(
                each in named.gpu_alternatives and each.device_class in devices.classes.named for each in request
            ):
                continue
            cards = [devices.cards[p] for alternative in request for p in devices.classes.products(alternative, budget)]
            refusing = [next((limit for limit in limits if not limit.accepts(card)), None) for card in cards]
            if cards and all(refusing) and (limit := refusing[0]):
                titles = listed(sorted(card.title for card in cards))
                headline = f"request {quote(request[0].request)} of {named.title} matches only {titles}"
                lines = (f"{headline}, but {limit.words}", _permitted_cards_advice(limits, fleet))
                yield Finding("forbidden-model", named.field, lines, limit.rule)
                return


def _permitted_cards_advice(limits: Sequence[Limit], fleet: Fleet) -> str:
    """Returns the fix for a forbidden card, which lists the fleet's cards that pass every limit."""
    devices = fleet.devices
    cards = [devices.cards[product] for node in devices.examples(fleet.certain) for product in devices.gpus[node]]
    if titles := sorted(card.title for card in cards if all(limit.accepts(card) for limit in limits)):
        return f"Choose from: {listed(titles, 12)}."
    return "Choose another model, or ask the platform team to change the rule."
