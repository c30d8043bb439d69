"""Takes our earlier additions off a running pod, to get back the pod that its author would submit again.

`gpu-policy/applied` says which fields were added to and by which rules, but not which entries are ours. So this gives
the likely readings, and the caller may try which of them the earlier policy turns into the pod that is there.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from webhook.engine.placement.whole_cards import may_be_our_ban
from webhook.gpus.instance_types import INSTANCE_TYPE_KEYS
from webhook.gpus.sharing import CARD_LABELS, SIGNS_OF_SHARING
from webhook.kube.fields import FrozenMap, dig
from webhook.kube.pod import Constraints
from webhook.kube.selectors import HOSTNAME, Term
from webhook.kube.taints import Toleration
from webhook.policy.policy import Policy, Rule
from webhook.workloads.metadata import APPLIED, EXCLUDE, MIN_MEMORY, MODELS, PACK, WHOLE_CARDS
from webhook.workloads.pod import Pod

_OTHER_SOURCES = frozenset((*INSTANCE_TYPE_KEYS, *CARD_LABELS, HOSTNAME))
_SHARING_BANS = frozenset(ban for _, ban in SIGNS_OF_SHARING)


class Record(NamedTuple):
    """What `gpu-policy/applied` says: the fields that we added to, and the rules that added to them."""

    added: frozenset[str]
    rules: frozenset[str]


def read_record(pod: Pod) -> Record:
    """Returns the pod's record. Anyone can write the annotation, so what is not a record reads as an empty one."""
    try:
        written = json.loads(pod.annotations.get(APPLIED) or "{}")
    except (ValueError, RecursionError):
        written = None
    lists = (dig(written, key) for key in Record._fields)
    return Record(*(frozenset(map(str, items if isinstance(items, list) else ())) for items in lists))


def readings(pod: Pod, record: Record, policies: Sequence[Policy]) -> Iterator[Pod]:
    """Yields the pods that the author may have submitted, the likeliest first."""
    rules = [rule for policy in policies for rule in policy.rules if rule.name in record.rules]
    card_keys = {key for policy in policies for key in (*policy.catalogue.labels, *policy.catalogue.size_keys)}
    pinned = {key for rule in rules for key in rule.source.set.node_selector}
    pinned.update(requirement.key for rule in rules for term in rule.node_terms for requirement in term)
    pinned.update(r.key for policy in policies for reservation in policy.reservations for r in reservation.nodes)
    own, annotations, tolerations = pod.constraints, pod.annotations, pod.constraints.tolerations

    if "toleration" in record.added:
        ours = _tolerations(rules, policies)
        tolerations = tuple(toleration for toleration in tolerations if toleration not in ours)
    our_keys = {APPLIED}
    if "annotation" in record.added:
        our_keys.update(key for rule in rules for key in rule.source.set.annotations)
    preferences = pod.preferences
    if "preference" in record.added:
        preferences = tuple(term for term in preferences if any(r.key not in card_keys for r in term))
    bare = pod._replace(
        annotations=FrozenMap({key: value for key, value in annotations.items() if key not in our_keys}),
        scheduler_name="" if "schedulerName" in record.added else pod.scheduler_name,
        runtime_class_name="" if "runtimeClassName" in record.added else pod.runtime_class_name,
        active_deadline_seconds=None if "activeDeadlineSeconds" in record.added else pod.active_deadline_seconds,
        preferences=preferences,
    )
    if "label" in record.added:
        bare = bare._replace(labels=FrozenMap({key: value for key, value in pod.labels.items() if key != PACK}))
    if "podAffinity" in record.added:
        bare = bare._replace(pod_affinity=pod.pod_affinity._replace(is_packed=False))
    has_whole_cards = (
        WHOLE_CARDS in annotations
        or any(rule.source.whole_cards for rule in rules)
        or not _SHARING_BANS.isdisjoint(own.requirements)  # the rule may have lost the field since
    )

    def unpinned(term: Term) -> Term:
        return tuple(r for r in term if r.key not in pinned and not (has_whole_cards and may_be_our_ban(r)))

    def without_cards(term: Term) -> Term:
        return tuple(requirement for requirement in unpinned(term) if requirement.key not in card_keys)

    def without_last_card(term: Term) -> Term:  # ours go at the end, after the author's own
        rest = unpinned(term)
        return rest[:-1] if rest and rest[-1].key in card_keys else rest

    def without_other_sources(term: Term) -> Term:  # where no label names the model, we select on what else shows it
        keyed = policies[0].catalogue.keyed
        return tuple(r for r in without_cards(term) if r.key not in _OTHER_SOURCES and not r.key.startswith(keyed))

    chooses_cards = (
        not annotations.keys().isdisjoint((MODELS, EXCLUDE, MIN_MEMORY))
        or has_whole_cards
        or any(rule.restricts_cards or rule.defaults for rule in rules)
        or record.rules > {rule.name for rule in rules}
    )
    removals = [without_cards, without_last_card, unpinned, without_other_sources] if chooses_cards else [unpinned]
    if card_keys.isdisjoint(requirement.key for requirement in own.requirements):
        removals.reverse()
    selectors = [remove(own.selector) for remove in removals] if "nodeSelector" in record.added else [own.selector]
    clauses = [own.terms]
    if "affinity" in record.added and own.terms:
        left = (tuple(dict.fromkeys(remove(term) for term in own.terms if term)) for remove in removals)
        clauses = [terms if all(terms) else None for terms in left]
    for selector, terms in product(dict.fromkeys(selectors), dict.fromkeys(clauses)):
        yield bare._replace(constraints=Constraints(selector, terms, tolerations))


def _tolerations(rules: Sequence[Rule], policies: Sequence[Policy]) -> set[Toleration]:
    """Returns the tolerations that these rules and policies may add, but not the vendor's own, which all add."""
    found = {toleration for rule in rules for toleration in rule.tolerations}
    for policy in policies:
        found.update(*(reservation.tolerations for reservation in policy.reservations))
        found.update(policy.tolerations, *(tolerations for _, tolerations in policy.model_tolerations))
    return found
