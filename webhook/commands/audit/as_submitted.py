"""Takes our earlier additions off a running pod, to get back the pod that its author would submit again.

`gpu-policy/applied` says which fields were added to and by which rules, but not which entries are ours. So this gives
the likely readings, and the caller may try which of them the earlier policy turns into the pod that is there.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from webhook.engine.annotations import APPLIED, EXCLUDE, MIN_MEMORY, MODELS
from webhook.kube.fields import Json, dig, mapping, mappings, text_at
from webhook.kube.pod import PREFERRED, REQUIRED, read_constraints, read_preferences
from webhook.kube.selectors import Term, term_to_json
from webhook.kube.taints import Toleration
from webhook.policy.policy import Policy, Rule
from webhook.workloads.templates import Template


class Record(NamedTuple):
    added: frozenset[str]
    rules: frozenset[str]


def read_record(pod: Template) -> Record:
    """Anyone can write the annotation, so whatever is not a record reads as an empty one."""
    try:
        written = json.loads(text_at(pod.metadata, "annotations", APPLIED) or "{}")
    except (ValueError, RecursionError):
        written = None
    lists = (dig(written, key) for key in Record._fields)
    return Record(*(frozenset(map(str, items if isinstance(items, list) else ())) for items in lists))


def readings(pod: Template, record: Record, policies: Sequence[Policy]) -> Iterator[Template]:
    """The likeliest first. Raises MalformedField."""
    rules = [rule for policy in policies for rule in policy.rules if rule.name in record.rules]
    card_keys = {key for policy in policies for key in (*policy.catalogue.labels, *policy.catalogue.size_keys)}
    pinned = {key for rule in rules for key in rule.source.set.node_selector}
    pinned.update(requirement.key for rule in rules for term in rule.node_terms for requirement in term)
    own, annotations = read_constraints(pod.spec, pod.path), mapping(pod.metadata, "annotations", pod.metadata_path)

    spec = {
        key: value for key, value in pod.spec.items() if key not in record.added & {"schedulerName", "runtimeClassName"}
    }
    if "toleration" in record.added:
        ours = _tolerations(rules, policies)
        spec["tolerations"] = [toleration.to_json() for toleration in own.tolerations if toleration not in ours]
    preferences = read_preferences(pod.spec, pod.path)
    preferred = [
        item
        for item, term in zip(mappings(dig(spec, *PREFERRED[:-1]) or {}, PREFERRED[-1], ()), preferences, strict=True)
        if "preference" not in record.added or not all(requirement.key in card_keys for requirement in term)
    ]
    set_keys = {key for rule in rules for key in rule.source.set.annotations if "annotation" in record.added}
    metadata = {**pod.metadata, "annotations": {k: v for k, v in annotations.items() if k not in {APPLIED, *set_keys}}}

    def unpinned(term: Term) -> Term:
        return tuple(requirement for requirement in term if requirement.key not in pinned)

    def without_cards(term: Term) -> Term:
        return tuple(requirement for requirement in unpinned(term) if requirement.key not in card_keys)

    def without_last_card(term: Term) -> Term:  # ours go at the end, after the author's own
        rest = unpinned(term)
        return rest[:-1] if rest and rest[-1].key in card_keys else rest

    chooses_cards = (
        not annotations.keys().isdisjoint((MODELS, EXCLUDE, MIN_MEMORY))
        or any(rule.restricts_cards or rule.defaults for rule in rules)
        or record.rules > {rule.name for rule in rules}
    )
    ways: list[Callable[[Term], Term]] = [without_cards, without_last_card, unpinned] if chooses_cards else [unpinned]
    selectors = [way(own.selector) for way in ways] if "nodeSelector" in record.added else [own.selector]
    clauses = [own.terms]
    if "affinity" in record.added and own.terms:
        left = (tuple(dict.fromkeys(way(term) for term in own.terms if term)) for way in ways)
        clauses = [terms if all(terms) else None for terms in left]
    for selector, terms in product(dict.fromkeys(selectors), dict.fromkeys(clauses)):
        affinity: Json = {PREFERRED[-1]: preferred}
        if terms is not None:
            affinity[REQUIRED[-1]] = {"nodeSelectorTerms": list(map(term_to_json, terms))}
        placed = {"nodeSelector": {r.key: r.values[0] for r in selector}, "affinity": {"nodeAffinity": affinity}}
        yield replace(pod, spec=spec | placed, metadata=metadata)


def _tolerations(rules: Sequence[Rule], policies: Sequence[Policy]) -> set[Toleration]:
    """Not the vendor's own, which every policy adds."""
    found = {toleration for rule in rules for toleration in rule.tolerations}
    for policy in policies:
        found.update(policy.tolerations, *(tolerations for _, tolerations in policy.model_tolerations))
    return found
