"""Turns "these cards" and "not those cards" into expressions on the labels that the fleet has."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from webhook.autoscalers.karpenter.labels import KARPENTER, PROVIDERS
from webhook.engine.placement.allowed_cards import CardFilter
from webhook.engine.placement.without_labels import Labels, bans_without_labels, instance_types_of, selectable
from webhook.fleet.fleet import CardGroup, Fleet
from webhook.fleet.node_set import NodeSet
from webhook.gpus.base import Card
from webhook.gpus.catalogue import Catalogue, ModelLabel, Models, slice_memory
from webhook.gpus.identify import LEAST_REPORTED, LISTED, identify
from webhook.gpus.instance_types import INSTANCE_TYPE_KEYS
from webhook.kube.selectors import Clause, Requirement, Term, matches

_PROVIDERS_KEYS = tuple(prefix for provider in PROVIDERS for prefix in provider.prefixes)
_OPPOSITES = {"In": "NotIn", "DoesNotExist": "Exists"}


class CardAffinity:
    """Writes the node affinity for the cards that pass an author's filter and the rules' filters.

    `own` is the author's filter, which gets the benefit of the doubt. The rules' filters get none.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        fleet: Fleet,
        own: CardFilter,
        rules: Sequence[CardFilter] = (),
        unlisted: Sequence[str] = (),
    ) -> None:
        self._catalogue, self._fleet, self._own, self._rules, self._unlisted = catalogue, fleet, own, rules, unlisted

    def accepts(self, card: Card, doubt: bool = False) -> bool:
        """Returns whether the card passes every filter. `doubt` applies only to the author's."""
        return self._own.accepts(card, doubt) and all(rule.accepts(card) for rule in self._rules)

    def wanted(self, names: Sequence[Models]) -> list[CardGroup]:
        """Returns the fleet's groups of nodes with an accepted card of these names, or of any name if none is given.

        For each name, they are the groups that surely have it, or else those that may.
        """
        found: list[CardGroup] = []
        choices: Sequence[Models | None] = names or [None]
        for name in choices:
            for doubt in (False, True):
                groups = [
                    group
                    for group in self._fleet.card_groups
                    if (group.card.readings or group.card.memory)
                    and CardFilter(within=name).accepts(group.card, doubt)
                    and self.accepts(group.card, doubt)
                ]
                found += [group for group in groups if group not in found]
                if groups:
                    break
        return found

    def towards(self, names: Sequence[Models]) -> Clause:
        """Returns terms that select the accepted cards of these names, or of any name if none is given.

        The clause is empty if there can be no such card.
        """
        wanted = self.wanted(names)
        rivals = [group.labels for group in self._fleet.card_groups if group not in wanted]
        examples = [group.labels for group in wanted]
        if not names and (not wanted or self._fleet.unknown.card):
            names = [frozenset({name}) for name in self._catalogue.models]
        lacking = [name for name in names if not any(r & name for group in wanted for r in group.card.readings)]
        examples += (labels for name in lacking for labels in self._possible_nodes(name, self._labels_here()))
        if not examples:  # no label of this cluster has a spelling for them, but a labeller's would show them
            late = [label for label in self._catalogue.labels.values() if label.late]
            examples = [labels for name in lacking for labels in self._possible_nodes(name, late)]
        terms = filter(None, (self._single_out(labels, rivals, accepted=True) for labels in examples))
        return self._without_foreign_terms(selectable(self._merged(terms), self._fleet))

    def _without_foreign_terms(self, clause: Clause) -> Clause:
        """Returns the clause without the terms that select no known node, and would stop the platform creating a pool.

        GKE creates none if any term requires a label of another domain, even where a second term would do.
        """
        fleet = self._fleet
        domains = tuple(domain for label in fleet.platform_labels for domain in label.domains)
        if not domains:
            return clause

        def is_foreign(requirement: Requirement) -> bool:
            label = self._catalogue.labels.get(requirement.key)
            is_accepted = requirement.key.rpartition("/")[0].endswith(domains) or (label and label.site)
            return requirement.operator in ("In", "Exists") and not is_accepted

        kept = (
            term for term in clause if not any(map(is_foreign, term)) or fleet.index.meeting_all(term, certain=True)
        )
        return tuple(kept) or clause

    def away_from(self, banned: Models, vendors: frozenset[str], names_slices: bool) -> list[Clause]:
        """Returns clauses that keep a pod off the banned models, and off no other node.

        They leave out the spellings of nodes that lack what the pod asks for: another vendor's cards, and for a pod
        that `names_slices`, slices that pass for whole cards.
        """
        catalogue, fleet = self._catalogue, self._fleet
        reachable_models = [name for name in sorted(banned) if catalogue.may_be_of(name, vendors)]
        spared = [group.labels for group in fleet.card_groups if self.accepts(group.card, doubt=True)]
        rejected = [group.labels for group in fleet.card_groups if not self.accepts(group.card, doubt=True)]
        expressions = []
        for label in self._labels_to_guard():
            known = [v for name in reachable_models for v in self._values(name, label, sliced=not names_slices)]
            known += fleet.index.values(label.key)[0]
            values = {v for v in known if frozenset() < catalogue.read(v, label.key) <= banned}
            if values := values - {labels.get(label.key) for labels in spared}:
                expressions.append(Requirement(label.key, "NotIn", tuple(sorted(values))))
            if fleet.autoscaler and label.memory and not label.late:
                examples = (labels for name in sorted(banned) for labels in self._examples(name, label))
                rejected += (labels for labels in examples if label.memory in labels)
        expressions += bans_without_labels(banned, tuple(expressions), spared, rejected, fleet)
        clauses: list[Clause] = [(tuple(expressions),)] if expressions else []
        # What is left shares its value with a card that is not banned, as both sizes of A100 do under Karpenter.
        for labels in rejected:
            reachable = all(any(matches(term, labels) for term in clause) for clause in clauses)
            if reachable and (term := self._single_out(labels, spared, accepted=False)):
                clauses.append(tuple((Requirement(r.key, _OPPOSITES[r.operator], r.values),) for r in term))
        return [selectable(clause, fleet) for clause in clauses]

    def _labels_here(self) -> list[ModelLabel]:
        """Returns the model labels that may be used in this cluster.

        Autoscalers cannot handle another platform's key: they reject it, or put it on the new node.
        """
        fleet, labels = self._fleet, self._catalogue.labels.values()
        if fleet.platform_labels:
            return [label for label in labels if label.site or label in fleet.platform_labels + fleet.labels_in_use]
        neutral = KARPENTER in fleet.unknown.autoscalers
        return [label for label in labels if not neutral or label.site or label.late or label in fleet.labels_in_use]

    def _labels_to_guard(self) -> list[ModelLabel]:
        """Returns the model labels that a ban must cover: those that this cluster's nodes have or may get."""
        fleet, labels = self._fleet, self._catalogue.labels.values()
        expected = fleet.labels_in_use + (fleet.platform_labels if fleet.autoscaler else [])
        if not fleet.labels_in_use or not fleet.known:
            return self._labels_here()
        return [label for label in labels if label.site or label in expected]

    def _values(self, name: str, label: ModelLabel, sliced: bool) -> list[str]:
        """Returns a model's values for a label: what the author wrote, if it is unlisted, or else the catalogue's."""
        written = [value for value in self._unlisted if name in self._catalogue.read(value)]
        return written or self._catalogue.variants(name, label, sliced)

    def _examples(self, name: str, label: ModelLabel, sliced: bool = False) -> Iterator[Labels]:
        """Yields the labels of nodes that would hold this model. With `sliced`, its MIG slices are among them."""
        model = self._catalogue.models.get(name)
        for value in self._values(name, label, sliced):
            labels = {label.key: value}
            # EC2 gives the nominal size; other reported sizes cannot be foreseen.
            nominal = label.memory and label.style == "short"
            if model and model.memory and nominal and len(self._catalogue.read(value)) > 1:
                labels[label.memory] = str(int(model.memory * 1024))
            yield labels
            if sliced and model and label.slice:
                yield from ({**labels, label.slice: profile} for profile in model.profiles)

    def _possible_nodes(self, name: Models, labels: list[ModelLabel]) -> list[Labels]:
        """Returns the labels of nodes that could bring a model that the fleet lacks.

        They use the first kind of label that has a spelling for it.
        """
        fleet = self._fleet
        sliced = any(rule.max_memory for rule in self._rules)
        site = [label for label in labels if label.site][:1]
        for tier in (site, fleet.platform_labels, fleet.labels_in_use, None, labels):
            if tier is None:  # at this rank, instance types are tried in place of a model label
                examples = instance_types_of(name, fleet)
            else:
                examples = [e for label in tier for model in sorted(name) for e in self._examples(model, label, sliced)]
            accepted = [e for e in examples if self._worth_adding(identify(e, self._catalogue))]
            if accepted:
                return accepted
        return []

    def _worth_adding(self, card: Card) -> bool:
        """Returns whether a node with this card should be selected, though the fleet has none.

        A node is not started for a card of unknown size, on the chance that it is large enough.
        """
        return self.accepts(card, doubt=True) and bool(card.memory or self._own.within or not self._own.min_memory)

    def _single_out(self, labels: Labels, rivals: list[Labels], accepted: bool) -> Term | None:
        """Returns a term that matches these labels and none of the rivals, or None if there is no such term.

        It uses the first model label that will do, alone or with its size labels. `accepted` says whether the term is
        to select the nodes or to ban them.
        """
        catalogue, filters = self._catalogue, (self._own, *self._rules)
        # A pool or a starting node may yet get a label that it lacks, unless that would mean a slice.
        absent = [label.slice for label in catalogue.labels.values()] if accepted else None
        known = identify(labels, catalogue).readings[:1]
        # `more` has the keys of the instance type and of sharing schemes. They are for where a model label falls short.
        usual = {*catalogue.labels, *catalogue.size_keys, LISTED}
        more = [key for key in dict.fromkeys(chain(labels, *rivals)) if key not in usual]
        more = [key for key in more if key in labels or key not in INSTANCE_TYPE_KEYS]

        def shows(*keys: str) -> bool:
            card = identify({key: labels[key] for key in keys if key in labels}, catalogue)
            return all(f.surely_accepts(card) for f in filters)

        for label in catalogue.labels.values():
            reading = catalogue.read(labels.get(label.key, ""), label.key)
            if not reading:
                continue
            alone = identify({label.key: labels[label.key]}, catalogue)
            enough = all(f.surely_accepts(alone) for f in filters) if accepted else not self.accepts(alone, doubt=True)
            if accepted and not enough and not reading & known[0]:
                continue  # a word of the site's, such as accelerator=training, which any card may carry
            sizes = [label.slice, label.memory]
            extras = [[], [label.slice], sizes, [*sizes, *more]]
            if accepted and more and not enough and not shows(label.key, *sizes) and shows(label.key, *sizes, *more):
                extras = extras[-1:]
            for extra in extras:
                telling = enough or label.memory in extra or (label.slice in extra and label.slice in labels)
                if telling and (term := _term_on_keys(labels, rivals, [label.key, *extra], absent)):
                    return term
        return _term_on_keys(
            labels, rivals, [*labels, *catalogue.labels, *catalogue.size_keys, *chain(*rivals)], absent
        )

    def larger_than_known(self, memory: float) -> Clause:
        """Returns a clause for a size in GB that no known card has, on the label on which a new card would show it."""
        labels = [*self._fleet.platform_labels, *reversed(self._catalogue.labels.values())]
        key = next(label.memory for label in labels if label.memory and label.style in ("short", "discovery"))
        more = Requirement(key, "Gt", (str(int(memory * 1024 * LEAST_REPORTED)),))
        known = tuple(sorted(self._fleet.index.values(key)[0]))
        return ((more, Requirement(key, "NotIn", known)) if known else (more,),)

    def _merged(self, terms: Iterable[Term]) -> Clause:
        """Returns the terms in a fixed order. Those that differ only in their first requirement's values become one."""
        values: dict[tuple[str, Term], set[str]] = {}
        for head, *rest in map(_by_type_alone, terms):
            values.setdefault((head.key, tuple(rest)), set()).update(head.values)
        order = {key: rank for rank, key in enumerate((*self._catalogue.labels, *self._catalogue.size_keys))}
        ranked = sorted(values.items(), key=lambda item: (order.get(item[0][0], len(order)), item[0]))
        return tuple((Requirement(key, "In", tuple(sorted(joined))), *rest) for (key, rest), joined in ranked)


def _by_type_alone(term: Term) -> Term:
    """Returns the term without the provider's own labels, if that leaves only the instance type.

    The instance type says all that those labels do, and terms on it alone merge into one.
    """
    rest = tuple(requirement for requirement in term if not requirement.key.startswith(_PROVIDERS_KEYS))
    return rest if len(rest) == 1 and rest[0].key in INSTANCE_TYPE_KEYS and rest[0].operator == "In" else term


def launchable_last(clause: Clause, fleet: Fleet, requests: Mapping[str, int]) -> Clause:
    """Returns the clause with the terms last for which Karpenter is likeliest to launch a node.

    Karpenter drops terms from the front before it drops a preference, so only the last is ever tried alone.
    """
    if len(clause) < 2 or KARPENTER not in fleet.unknown.autoscalers:
        return clause
    index = fleet.index
    large = (fleet.launchable & fleet.certain) - NodeSet.union(fleet.index.launches.by_obstacle.values())
    for resource, amount in requests.items():
        large &= index.at_least(resource, amount)

    def chance(term: Term) -> tuple[bool, bool]:
        known = all(r.key.startswith(INSTANCE_TYPE_KEYS + _PROVIDERS_KEYS) or r.holds(None) for r in term)
        return bool(large and large & index.meeting_all(term, certain=True)), known

    return tuple(sorted(clause, key=chance))


def without_unseen_slices(clause: Clause, fleet: Fleet) -> Clause:
    """Returns a shorter ban, without the MIG slices that no node of the fleet shows.

    It misses only the nodes that would be the fleet's first with some model and MIG profile.
    """

    def shortened(ban: Requirement) -> Requirement:
        seen = fleet.index.values(ban.key)[0]
        values = tuple(value for value in ban.values if value in seen or not slice_memory(value))
        return ban._replace(values=values) if ban.operator == "NotIn" and values else ban

    return tuple(tuple(map(shortened, term)) for term in clause)


def _term_on_keys(labels: Labels, rivals: list[Labels], keys: list[str], absent: list[str] | None) -> Term | None:
    """Returns a term on these keys that matches the labels, or None if a rival matches it too.

    A key that the labels lack must not exist if it is in `absent`, and otherwise must only differ from the rivals'
    values. None for `absent` stands for every key.
    """
    term: list[Requirement] = []
    for key in filter(None, dict.fromkeys(keys)):
        if key in labels:
            term.append(Requirement(key, "In", (labels[key],)))
        elif theirs := {rival[key] for rival in rivals if key in rival and matches(term, rival)}:
            if absent is None or key in absent:
                term.append(Requirement(key, "DoesNotExist"))
            else:
                term.append(Requirement(key, "NotIn", tuple(sorted(theirs))))
    return None if any(matches(term, rival) for rival in rivals) else tuple(term)
