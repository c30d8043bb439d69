"""Tests on a card: what a rule permits, or what an author asks for."""

from collections.abc import Iterable
from typing import NamedTuple

from webhook.engine.annotations import Annotations
from webhook.gpus.catalogue import Models
from webhook.gpus.identify import Card
from webhook.policy.policy import Policy, Rule
from webhook.text import listed, quote


class CardFilter(NamedTuple):
    within: Models | None = None
    without: Models = frozenset()
    min_memory: float | None = None
    max_memory: float | None = None

    @property
    def closed(self) -> bool:
        """Whether it names what is wanted, so that a card that nobody knows does not pass."""
        return self.within is not None or self.min_memory is not None or self.max_memory is not None

    def accepts(self, card: Card, doubt: bool = False) -> bool:
        """With `doubt`, a card whose label leaves its size open passes if any of the sizes would."""
        if any(reading <= self.without for reading in card.readings):
            return False
        within, enough = self.within, all if card.mixed and not doubt else any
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
        return self.accepts(card) and not any(reading & self.without for reading in card.readings)


def describe_rule(policy: Policy, rule: Rule) -> str:
    source, parts = rule.source, []
    if rule.allowed is not None:
        parts.append(
            f"allows only {listed(map(policy.catalogue.describe, rule.allowed))}" if rule.allowed else "allows no model"
        )
    if rule.forbidden:
        parts.append(f"forbids {listed(source.forbidden_models)}")
    if source.max_gpu_memory:
        parts.append(f"allows at most {source.max_gpu_memory:g}GB for each card or slice")
    return f"rule {quote(rule.name)} {' and '.join(parts)}"


def rule_filter(rule: Rule, within_cap: bool = False, share: float = 1) -> CardFilter:
    within = None if rule.allowed is None else union(rule.allowed)
    cap = None if within_cap else rule.source.max_gpu_memory
    return CardFilter(within, rule.forbidden, max_memory=cap and round(cap / share, 6))


def own_filter(annotations: Annotations) -> CardFilter:
    """Returns the filter that an author's gpu-policy/ annotations ask for."""
    return CardFilter(union(annotations.models) or None, annotations.excluded, annotations.min_memory)


def union(names: Iterable[Models]) -> Models:
    return frozenset().union(*names)
