"""Decides whether a selector surely matches a workload's own pods. A doubt counts as no match, which leaves room."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from webhook.engine.annotations import is_expression
from webhook.engine.workload.pod_sets import JudgedPodSet
from webhook.fleet.fleet import Fleet
from webhook.kube.inter_pod import PodSelector
from webhook.kube.selectors import Term
from webhook.workloads.metadata import PER_POD_LABELS, UNFORESEEN

_NAMESPACE_NAME = "kubernetes.io/metadata.name"


def selects(fleet: Fleet, selector: PodSelector, owner: JudgedPodSet, other: JudgedPodSet) -> bool:
    """Returns whether a selector in the pods of `owner` is sure to match every pod of `other`."""
    if selector.labels is None or not _surely_meets(selector.labels, other.labels):
        return False
    for key in selector.same_keys:
        value = owner.labels.get(key)
        if value is None or key in PER_POD_LABELS or is_expression(value) or value != other.labels.get(key):
            return False
    for key in selector.other_keys:
        values = owner.labels.get(key), other.labels.get(key)
        if values[0] == values[1] or not all(map(_is_known, values)):
            return False
    namespace = other.template.namespace
    if selector.namespace_labels is None:
        return not selector.namespaces or namespace in selector.namespaces
    labels = fleet.snapshot.namespaces.get(namespace, {}) | {_NAMESPACE_NAME: namespace}
    return namespace in selector.namespaces or _surely_meets(selector.namespace_labels, labels)


def _surely_meets(term: Term, labels: Mapping[str, str]) -> bool:
    """Returns whether the labels meet the term, whatever a controller adds to them or fills in."""
    for requirement in term:
        value = labels.get(requirement.key)
        if not requirement.holds(value):
            return False
        if requirement.operator != "Exists" and (not _is_known(value) or is_expression(" ".join(requirement.values))):
            return False
    return True


def _is_known(value: str | None) -> bool:
    return value is not None and value != UNFORESEEN and not is_expression(value)


def groups(
    pod_sets: Sequence[JudgedPodSet], related: Callable[[JudgedPodSet, JudgedPodSet], bool]
) -> Iterator[list[JudgedPodSet]]:
    """Yields groups of the sets in which every two pods are related, even two of one set.

    Each grows from a set that is in no group yet, so not every possible group is found.
    """
    grouped: set[JudgedPodSet] = set()
    eligible = [each for each in pod_sets if each.at_once == 1 or related(each, each)]
    for first in eligible:
        if first in grouped:
            continue
        group = [first]
        for each in eligible:
            if each is not first and all(related(each, member) for member in group):
                group.append(each)
        if len(group) > 1 or related(first, first):
            grouped.update(group)
            yield group
