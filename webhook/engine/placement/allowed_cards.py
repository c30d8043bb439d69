"""Tests a card against what a rule permits, or what an author asks for."""

from collections.abc import Iterable
from typing import NamedTuple

from webhook.engine.annotations import Annotations
from webhook.gpus.base import Card
from webhook.gpus.catalogue import Models
from webhook.policy.policy import Policy, Rule
from webhook.text import listed, quote


class CardFilter(NamedTuple):
    """A test on a card's model and its memory in GB. `within` is None where any model will do."""

    within: Models | None = None
    without: Models = frozenset()
    min_memory: float | None = None
    max_memory: float | None = None

    @property
    def closed(self) -> bool:
        """Returns whether it names what is wanted, so that a card that nobody knows does not pass."""
        return self.within is not None or self.min_memory is not None or self.max_memory is not None

    def accepts(self, card: Card, doubt: bool = False) -> bool:
        """Returns whether the card passes.

        With `doubt`, a card whose label leaves its size open passes if any of the sizes would.
        """
        if any(reading <= self.without for reading in card.readings):
            return False
        within = self.within
        enough = all if card.mixed and not doubt else any
        if within is not None and not enough(r & within if doubt else r <= within for r in card.readings):
            return False
        if self.min_memory is None and self.max_memory is None:
            return True
        if card.memory is None:
            return doubt and bool(card.readings)  # nothing says that this model is too small
        least, most = reversed(card.memory) if doubt else card.memory
        return least >= (self.min_memory or 0) and most <= (self.max_memory or most)

    def permits(self, models: Models) -> bool:
        """Returns whether one of these models passes by its name. Memory is left out, since a slice may meet it."""
        return CardFilter(self.within, self.without).accepts(Card(readings=(models,)), doubt=True)

    def surely_accepts(self, card: Card) -> bool:
        """Returns whether the card passes, and cannot be any of the excluded models."""
        return self.accepts(card) and not any(reading & self.without for reading in card.readings)


def describe_rule(policy: Policy, rule: Rule) -> str:
    """Returns a clause for a message that says which cards the rule allows and forbids."""
    source, parts = rule.source, []
    if rule.allowed:
        parts.append(f"allows only {listed(map(policy.catalogue.describe, rule.allowed))}")
    elif rule.allowed is not None:
        parts.append("allows no model")
    if rule.forbidden:
        parts.append(f"forbids {listed(source.forbidden_models)}")
    if source.max_gpu_memory:
        parts.append(f"allows at most {source.max_gpu_memory:g}GB for each card or slice")
    return f"rule {quote(rule.name)} {' and '.join(parts)}"


def rule_filter(rule: Rule, within_cap: bool = False, share: float = 1) -> CardFilter:
    """Returns the filter for the cards that a rule permits.

    With `within_cap`, the pod's piece of a card is known to meet maxGpuMemory, so any size passes. A pod that takes
    only a `share` of a card may have a card that is larger in proportion.
    """
    within = None if rule.allowed is None else union(rule.allowed)
    cap = None if within_cap else rule.source.max_gpu_memory
    return CardFilter(within, rule.forbidden, max_memory=round(cap / share, 6) if cap else cap)


def own_filter(annotations: Annotations) -> CardFilter:
    """Returns the filter that an author's gpu-policy/ annotations ask for."""
    return CardFilter(union(annotations.models) or None, annotations.excluded, annotations.min_memory)


def union(names: Iterable[Models]) -> Models:
    return frozenset().union(*names)
