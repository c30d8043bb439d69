"""Works out how much a Kueue ClusterQueue can get, with all that it may borrow through its cohorts."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, as_text, mapping, mappings, sequence, text, text_map, texts
from webhook.kube.resource_list import read_amount
from webhook.kube.selectors import Term, equalities, read_term

FlavorResource = tuple[str, str]


class Quota(NamedTuple):
    """What a ClusterQueue or a Cohort has of one resource in one flavor. A limit of None is no limit."""

    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None

    def kept(self, subtree: int) -> int:
        """Returns how much is never lent, of the `subtree` that its owner has with all that is lent from below."""
        return 0 if self.lending_limit is None else max(0, subtree - self.lending_limit)


class ResourceGroup(NamedTuple):
    """Resources that go together: a pod set takes one of the flavors for all of them."""

    resources: tuple[str, ...]
    flavors: tuple[str, ...]


class CohortMember(NamedTuple):
    """A member of a tree of cohorts, which is a ClusterQueue or a Cohort."""

    parent: str
    groups: tuple[ResourceGroup, ...]
    quotas: dict[FlavorResource, Quota]
    admission_checks: tuple[str, ...] = ()  # the names of a ClusterQueue's AdmissionChecks
    namespace_selector: Term | None = None  # a ClusterQueue that has none admits no namespace
    stop_policy: str = ""


_IMPLICIT = CohortMember("", (), {})  # a cohort needs no object


def read_cohort_member(obj: Json) -> CohortMember:
    spec, groups, quotas = mapping(obj, "spec", ()), [], {}
    for g, group in enumerate(mappings(spec, "resourceGroups", ("spec",))):
        at, names = ("spec", "resourceGroups", g), []
        for f, flavor in enumerate(mappings(group, "flavors", at)):
            names.append(text(flavor, "name", (*at, "flavors", f)))
            for r, item in enumerate(mappings(flavor, "resources", (*at, "flavors", f))):
                here = (*at, "flavors", f, "resources", r)
                quotas[names[-1], text(item, "name", here)] = _read_quota(item, here)
        covered = (as_text(name, (*at, "coveredResources")) for name in sequence(group, "coveredResources", at))
        groups.append(ResourceGroup(tuple(covered), tuple(names)))
    # Each kind and API version has its own word for the parent.
    parents = (text(spec, key, ("spec",)) for key in ("cohortName", "cohort", "parentName", "parent"))
    conditions = _admission_checks(spec), _namespace_selector(spec), read_stop_policy(spec)
    return CohortMember(next(filter(None, parents), ""), tuple(groups), quotas, *conditions)


def read_stop_policy(spec: Json) -> str:
    """Returns the stopPolicy of a ClusterQueue or a LocalQueue, or "" if it does not stop the queue."""
    policy = text(spec, "stopPolicy", ("spec",))
    return policy if policy in ("Hold", "HoldAndDrain") else ""


def _namespace_selector(spec: Json) -> Term | None:
    """Returns the requirements of a ClusterQueue's namespaceSelector, or None if it is left out."""
    if spec.get("namespaceSelector") is None:
        return None
    selector, at = mapping(spec, "namespaceSelector", ("spec",)), ("spec", "namespaceSelector")
    return equalities(text_map(selector, "matchLabels", at)) + read_term(selector, at)


def _admission_checks(spec: Json) -> tuple[str, ...]:
    """Returns the names in a ClusterQueue's admissionChecksStrategy, and in the plain list of v1beta1."""
    at = ("spec", "admissionChecksStrategy")
    rules = mappings(mapping(spec, at[1], at[:1]), "admissionChecks", at)
    return (*texts(spec, "admissionChecks", ("spec",)), *(text(rule, "name", at) for rule in rules))


def _read_quota(item: Json, at: FieldPath) -> Quota:
    keys = ("borrowingLimit", "lendingLimit")
    limits = (None if item.get(key) is None else read_amount(item, key, at) for key in keys)
    return Quota(read_amount(item, "nominalQuota", at), *limits)


class Cohorts:
    """The trees of cohorts, with their quotas added up from the leaves."""

    def __init__(self, queues: Mapping[str, CohortMember], cohorts: Mapping[str, CohortMember]) -> None:
        self._cohorts = cohorts
        # This holds what each cohort has of its own and is lent from below. A cohort on a cycle is never added.
        self._subtrees: dict[str, Counter[FlavorResource]] = {}
        lent: dict[str, Counter[FlavorResource]] = {name: Counter() for name in cohorts}
        for queue in queues.values():
            _lend(queue, _nominal(queue), lent)
        children = Counter(cohort.parent for cohort in cohorts.values())
        ready = [name for name in lent if not children[name]]
        while ready:
            name = ready.pop()
            cohort = cohorts.get(name, _IMPLICIT)
            self._subtrees[name] = _nominal(cohort) + lent[name]
            _lend(cohort, self._subtrees[name], lent)
            children[cohort.parent] -= 1
            if cohort.parent and not children[cohort.parent]:
                ready.append(cohort.parent)

    def ceilings(self, queue: CohortMember) -> dict[FlavorResource, int] | None:
        """Returns the most that the queue can get of each flavor and resource, or None if its cohorts form a cycle."""
        chain = [(queue, _nominal(queue))]
        while parent := chain[-1][0].parent:
            if parent not in self._subtrees:
                return None
            chain.append((self._cohorts.get(parent, _IMPLICIT), self._subtrees[parent]))
        ceilings = {key: chain[-1][1][key] for key in queue.quotas}
        for member, subtree in reversed(chain[:-1]):
            for key, above in ceilings.items():
                quota = member.quotas.get(key, Quota())
                ceilings[key] = quota.kept(subtree[key]) + above
                if quota.borrowing_limit is not None:
                    ceilings[key] = min(ceilings[key], subtree[key] + quota.borrowing_limit)
        return ceilings


def _nominal(member: CohortMember) -> Counter[FlavorResource]:
    return Counter({key: quota.nominal for key, quota in member.quotas.items()})


def _lend(member: CohortMember, subtree: Counter[FlavorResource], lent: dict[str, Counter[FlavorResource]]) -> None:
    """Adds what the member can spare to what its parent is lent."""
    if member.parent:
        spare = {key: amount - member.quotas.get(key, Quota()).kept(amount) for key, amount in subtree.items()}
        lent.setdefault(member.parent, Counter()).update(spare)
