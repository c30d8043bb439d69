"""Reads required pod anti-affinity and affinity, as far as their terms match the workload's own pods."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, islice, permutations

from webhook.engine.workload.domains import DomainLimit, divide, reaches
from webhook.engine.workload.limits.matching import groups, selects
from webhook.engine.workload.pod_sets import JudgedPodSet
from webhook.fleet.fleet import Fleet
from webhook.gpus.base import UNLIMITED
from webhook.kube.fields import dotted
from webhook.kube.inter_pod import MOST_RULES, PodAffinityTerm, read_affinity_terms
from webhook.kube.selectors import HOSTNAME
from webhook.text import shorten

_ANTI_AFFINITY = "room under pod anti-affinity"
_PREFER = "Ask for fewer pods, or make the anti-affinity preferred instead of required."
_MOST_PAIRS = 4  # of roles that keep apart; each pair visits every node


def domain_noun(key: str) -> str:
    """Returns what a message calls one domain of a topology key."""
    return "node" if key == HOSTNAME else shorten(key)


class _Terms:
    """The terms of one kind in those pod sets whose candidates are known, and the sets that each term matches."""

    def __init__(self, fleet: Fleet, pod_sets: Sequence[JudgedPodSet], kind: str) -> None:
        self.of = {each: read_affinity_terms(each.template.spec, kind) for each in pod_sets}
        self.keys = [*dict.fromkeys(term.topology_key for terms in self.of.values() for term in terms)][:MOST_RULES]
        self.pod_sets = [each for each in pod_sets if self.keys and each.candidates is not None]
        self._fleet, self.matching = fleet, cache(self._matching)

    def _matching(self, owner: JudgedPodSet, other: JudgedPodSet) -> list[PodAffinityTerm]:
        """Returns the terms of `owner` that match the pods of `other`."""
        return [term for term in self.of[owner] if selects(self._fleet, term.selector, owner, other)]

    def either_matches(self, key: str, one: JudgedPodSet, other: JudgedPodSet) -> bool:
        """Returns whether a term on this key in either set matches the other. Anti-affinity then binds both."""
        return any(term.topology_key == key for term in (*self.matching(one, other), *self.matching(other, one)))

    def all_match(self, key: str, one: JudgedPodSet, other: JudgedPodSet) -> bool:
        """Returns whether both sets have a term on this key, and all the terms of each match the other."""
        return all(
            self.matching(a, b) == self.of[a] and any(term.topology_key == key for term in self.of[a])
            for a, b in ((one, other), (other, one))
        )

    def span_updates(self, key: str, pod_set: JudgedPodSet) -> bool:
        """Returns whether a term on this key matches other revisions too. matchLabelKeys is there to leave them out."""
        return any(t.topology_key == key and not t.selector.same_keys for t in self.matching(pod_set, pod_set))


def anti_affinity_limits(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> Iterator[DomainLimit]:
    """Yields a limit of one pod in each domain for each group of pods that all shun each other."""
    terms = _Terms(fleet, pod_sets, "podAntiAffinity")
    for key in terms.keys:
        for group in groups(terms.pod_sets, partial(terms.either_matches, key)):
            yield DomainLimit(
                key,
                group,
                most=1,
                cause=f"Their pod anti-affinity allows one pod for each {domain_noun(key)}.",
                name=_ANTI_AFFINITY,
                fix=_PREFER,
                spans_updates=terms.span_updates(key, group[0]),
            )


def separation_limits(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> Iterator[DomainLimit]:
    """Yields a limit for a role that must keep apart from another. It has only the domains that the other leaves."""
    terms = _Terms(fleet, pod_sets, "podAntiAffinity")
    pairs = ((key, *pair) for key in terms.keys for pair in permutations(terms.pod_sets, 2) if pair[0].least)
    for key, first, rest in islice((each for each in pairs if terms.either_matches(*each)), _MOST_PAIRS):
        may_grow = (first.nodes | rest.nodes) & fleet.index.partial
        if may_grow or reaches(fleet, [rest], key, first.least + rest.at_once):
            continue
        domains, outside = divide(fleet, [first], key)
        rooms = sorted((each.room for each in domains.values()), reverse=True)
        taken = sum(held < first.least for held in accumulate(rooms, initial=outside.room))  # the fewest that it needs
        if 0 < taken <= len(domains):
            either = first.nodes | rest.nodes
            yield DomainLimit(
                key,
                [rest],
                most=UNLIMITED,
                domains=sum(bool(nodes & either) for nodes in fleet.index.values(key)[0].values()) - taken,
                cause=f"Pod anti-affinity lets them share no {domain_noun(key)} with {dotted(first.template.path)}.",
                name=_ANTI_AFFINITY,
                fix=_PREFER,
                is_proof=not first.has_unusual_scheduler,
            )


def affinity_limits(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> Iterator[DomainLimit]:
    """Yields a limit of one domain for each group of pods that follow each other.

    It is no proof, since a matching pod of another workload opens another domain.
    """
    terms = _Terms(fleet, pod_sets, "podAffinity")
    for key in terms.keys:
        for group in groups(terms.pod_sets, partial(terms.all_match, key)):
            # Any other role that the terms match may go first, and open a domain too.
            others = (other for other in pod_sets if other not in group)
            if not any(terms.matching(group[0], other) for other in others):
                yield DomainLimit(
                    key,
                    group,
                    most=UNLIMITED,
                    domains=1,
                    cause=f"Their pod affinity keeps them all within one {domain_noun(key)}.",
                    name="room under pod affinity",
                    fix="Ask for fewer or smaller pods, or make the affinity preferred instead of required.",
                    is_proof=False,
                    spans_updates=terms.span_updates(key, group[0]),
                )
