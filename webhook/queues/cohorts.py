"""Kueue's quotas: how much a ClusterQueue can get, with all that it may borrow through its cohorts."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, as_text, mapping, mappings, sequence, text
from webhook.kube.resource_list import read_amount

FlavorResource = tuple[str, str]


class Quota(NamedTuple):
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None

    def kept(self, subtree: int) -> int:
        """The part that is never lent."""
        return 0 if self.lending_limit is None else max(0, subtree - self.lending_limit)


class ResourceGroup(NamedTuple):
    """A pod set takes one of the flavors, for all of the resources."""

    resources: tuple[str, ...]
    flavors: tuple[str, ...]


class Member(NamedTuple):
    """A ClusterQueue or a Cohort."""

    parent: str
    groups: tuple[ResourceGroup, ...]
    quotas: dict[FlavorResource, Quota]


_IMPLICIT = Member("", (), {})  # a cohort needs no object


def read_member(obj: Json) -> Member:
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
    # Each API version has its own word for it.
    parents = (text(spec, key, ("spec",)) for key in ("cohortName", "cohort", "parentName", "parent"))
    return Member(next(filter(None, parents), ""), tuple(groups), quotas)


def _read_quota(item: Json, at: FieldPath) -> Quota:
    limits = (
        None if item.get(key) is None else read_amount(item, key, at) for key in ("borrowingLimit", "lendingLimit")
    )
    return Quota(read_amount(item, "nominalQuota", at), *limits)


class Cohorts:
    def __init__(self, queues: Mapping[str, Member], cohorts: Mapping[str, Member]) -> None:
        self._cohorts = cohorts
        # What each cohort has of its own and is lent from below. One on a cycle never gets here.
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

    def ceilings(self, queue: Member) -> dict[FlavorResource, int] | None:
        """None if its cohorts form a cycle."""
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


def _nominal(member: Member) -> Counter[FlavorResource]:
    return Counter({key: quota.nominal for key, quota in member.quotas.items()})


def _lend(member: Member, subtree: Counter[FlavorResource], lent: dict[str, Counter[FlavorResource]]) -> None:
    if member.parent:
        spare = {key: amount - member.quotas.get(key, Quota()).kept(amount) for key, amount in subtree.items()}
        lent.setdefault(member.parent, Counter()).update(spare)
