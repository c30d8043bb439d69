"""Reads each field of a rule that narrows the choice of cards, with what it leaves open."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from webhook.engine.placement.allowed_cards import CardFilter, union
from webhook.fleet.node_set import NodeSet
from webhook.gpus.catalogue import Models, slice_memory
from webhook.gpus.sharing import shares_any_card
from webhook.kube.fields import FieldPath
from webhook.kube.selectors import Clause, Term, contradicts, describe_clause, equalities
from webhook.lint.problem import Subject
from webhook.policy.policy import Rule
from webhook.text import listed

_UNLISTED = "(a card that the policy does not know)"


@dataclass(frozen=True, slots=True, eq=False)
class Limit:
    """One field of a rule that narrows the choice of cards, with the nodes and models that it leaves open."""

    rule: Rule
    field: FieldPath
    says: str
    nodes: NodeSet
    models: Models  # on any fleet
    whole_models: Models  # of those, the ones that need no scheduler extension to share out their memory
    clause: Clause = ()


def in_effect(limits: Iterable[Limit]) -> list[Limit]:
    """Returns the limits that hold together. Limits add up, but of the `set` values for one key the first wins."""
    found: dict[object, Limit] = {}
    for limit in limits:
        found.setdefault(limit.field[2:] if limit.clause else limit, limit)
    return list(found.values())


def open_nodes(limits: Iterable[Limit], nodes: NodeSet) -> NodeSet:
    """Returns those of the nodes that all the limits leave open."""
    for limit in limits:
        nodes &= limit.nodes
    return nodes


def are_contradictory(limits: Sequence[Limit]) -> bool:
    """Returns whether no node could ever meet all the limits."""
    alternatives = (sum(terms, ()) for terms in product(*(limit.clause for limit in limits if limit.clause)))
    models = frozenset.intersection(*(limit.models for limit in limits))
    return not models or all(contradicts(term, term) for term in alternatives)


def read_limits(subject: Subject) -> dict[Rule, list[Limit]]:
    reader = _Reader(subject)
    return {rule: list(reader.limits(rule)) for rule in subject.policy.rules}


class _Reader:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._fleet, self._catalogue = subject, subject.fleet, subject.policy.catalogue
        self._every = union(self._fleet.card_names) | {*self._catalogue.models, _UNLISTED}
        self._shared = self._sharing_memory()

    def limits(self, rule: Rule) -> Iterator[Limit]:
        source, field = rule.source, self._subject.field
        if rule.allowed is not None:
            says = f"allows only {listed(source.allowed_models or ())}" if rule.allowed else "allows no model"
            models = union(rule.allowed)
            yield Limit(rule, field(rule, "allowedModels"), says, self._nodes(CardFilter(models)), models, models)
        if rule.forbidden:
            nodes, models = self._nodes(CardFilter(without=rule.forbidden)), self._every - rule.forbidden
            says = f"forbids {listed(source.forbidden_models)}"
            yield Limit(rule, field(rule, "forbiddenModels"), says, nodes, models, models)
        if cap := source.max_gpu_memory:
            nodes = self._nodes(CardFilter(max_memory=cap)) | self._shared
            for name, offering in self._fleet.offering.items():
                if 0 < (slice_memory(name) or 0) <= cap:
                    nodes |= offering
            small = frozenset(name for name in self._every if self._smallest_piece(name) <= cap)
            says = f"allows at most {cap:g}GB for each card or slice"
            yield Limit(rule, field(rule, "maxGpuMemory"), says, nodes, self._every, small)
        for requirement in equalities(source.set.node_selector):
            yield self._pin(rule, field(rule, "set", "nodeSelector", requirement.key), ((requirement,),))
        if rule.node_terms:
            yield self._pin(rule, field(rule, "set", "nodeSelectorTerms"), rule.node_terms)

    def _nodes(self, card_filter: CardFilter) -> NodeSet:
        return self._fleet.with_card(card_filter.accepts)

    def _pin(self, rule: Rule, field: FieldPath, clause: Clause) -> Limit:
        """Returns the limit for a node selector or affinity that the rule sets."""
        nodes, models = self._fleet.index.meeting_any(clause), union(map(self._selected_models, clause))
        return Limit(rule, field, f"requires {describe_clause(clause)}", nodes, models, models, clause)

    def _selected_models(self, term: Term) -> Models:
        """Returns the models that a node can have if it meets the term."""
        models = self._every
        for key, operator, values in term:
            readings = [self._catalogue.read(value) for value in values]
            if operator == "In" and key in self._catalogue.labels and all(r and r <= self._every for r in readings):
                models &= union(readings)
        return models

    def _smallest_piece(self, name: str) -> float:
        """Returns the GB of the model's smallest MIG slice or of the whole card, or 0 if that is not known."""
        model = self._catalogue.models.get(name)
        return min([model.memory or 0, *(slice_memory(profile) or 0 for profile in model.profiles)]) if model else 0

    def _sharing_memory(self) -> NodeSet:
        """Returns the nodes on which a pod can ask for as little of a card's memory as it likes."""
        fleet, policy = self._fleet, self._subject.policy
        if any(shares_any_card(rule.source.set.scheduler_name or "") for rule in policy.rules):
            return fleet.gpu_nodes  # nothing on the node shows it
        return fleet.gpu_nodes & fleet.where(lambda candidate: candidate.gpus.shares_memory())
