"""Lists a cluster's pods, workloads and reports, page by page, as the documents that a dump of them would give."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from urllib.parse import quote

from webhook.cluster.api import Api, ApiError
from webhook.cluster.asking import namespace_path
from webhook.files.document import Document
from webhook.kube.fields import Json, dig
from webhook.policy.policy import Policy
from webhook.running.signals import EVENT_REASONS, KUEUE_GROUP
from webhook.sources.cluster_autoscaler import STATUS
from webhook.text import listed
from webhook.workloads.kinds import WORKLOADS

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


def workload_resources(policies: Iterable[Policy]) -> dict[str, list[str]]:
    """Returns the plural names, by API group, of the workloads that we know and of those that the policies add."""
    kinds = {group: set(resources) for group, resources in WORKLOADS.items()}
    for policy in policies:
        for workload in policy.source.workloads:
            kinds.setdefault(workload.group, set()).add(workload.resource)
    return {group: sorted(resources) for group, resources in kinds.items()}


class Lister:
    """Lists all namespaces. What may not be listed in all of them is listed in `namespace`, if one is given."""

    def __init__(self, api: Api, warn: Callable[[str], None], namespace: str = "", strict: bool = True) -> None:
        """Without `strict`, a kind that the API server fails to list is only warned of, unless it is pods."""
        self._strict = strict
        self._api, self._warn, self._namespace = api, warn, namespace
        self.narrowed: set[str] = set()  # the resources that could not be listed in all namespaces
        self._served = cache(lambda version: dig(api.find(version), "resources") or ())

    def pods(self) -> Iterator[Document]:
        """Yields the pods that have not finished. Raises ApiError if they may not be listed."""
        return self._documents("", "pods", fieldSelector=_UNFINISHED)

    def workloads(self, kinds: Mapping[str, Iterable[str]]) -> Iterator[Document]:
        """Yields the objects of these kinds, which are plural resource names by API group."""
        lists = [(group, resource, "") for group, resources in kinds.items() for resource in resources]
        return self._optional(lists, "only their pods are judged")

    def reports(self) -> Iterator[Document]:
        """Yields the Events, quotas, Workloads of Kueue and autoscaler's status that may say why a pod waits."""
        lists = [("", "events", f"reason={reason}") for reason in EVENT_REASONS]
        lists += [("", "resourcequotas", ""), (KUEUE_GROUP, "workloads", "")]
        if "pods" in self.narrowed:  # the snapshot lacks these, since it is of all namespaces
            lists += [("", "limitranges", ""), (KUEUE_GROUP, "localqueues", "")]
        else:
            lists.append(("", STATUS.resource, f"metadata.name={STATUS.name}"))
        return self._optional(lists, "some causes may be unknown")

    def named(self, kind: str, name: str, kinds: Mapping[str, Iterable[str]]) -> Json | None:
        """Returns an object of `namespace`, or None if `kind` spells none of these kinds that the cluster has.

        A kind is spelled as for kubectl: by its plural, singular or short name, and perhaps a dot and its group.
        """
        spelling, _, wanted_group = kind.lower().partition(".")
        for group, resources in kinds.items():
            for resource in resources if wanted_group in ("", group) else ():
                if found := self._discover(group, resource):
                    version, served = found
                    if spelling in (resource, served["kind"].lower(), *served.get("shortNames", ())):
                        inside = namespace_path(self._namespace) if served["namespaced"] else ""
                        return self._api.call("GET", f"{version}{inside}/{resource}/{quote(name, errors='replace')}")
        return None

    def _optional(self, lists: Iterable[tuple[str, str, str]], consequence: str) -> Iterator[Document]:
        """Yields the objects of each group, resource and field selector. One warning names all that are forbidden."""
        forbidden: list[str] = []
        for group, resource, selector in lists:
            try:
                if resource not in forbidden or group:
                    yield from self._documents(group, resource, **({"fieldSelector": selector} if selector else {}))
            except ApiError as error:
                if error.status == 403:
                    forbidden.append(resource)
                elif self._strict or not error.status:
                    raise
                else:  # as when the conversion webhook of some operator is down
                    self._warn(f"{resource} cannot be listed ({error.cause}), so {consequence}")
        if forbidden:
            self._warn(f"you may not list {listed(forbidden)}, so {consequence}")

    def _documents(self, group: str, resource: str, **query: str) -> Iterator[Document]:
        """Yields the objects of one kind, or none if the cluster lacks that kind."""
        if not (found := self._discover(group, resource)):
            return
        version, served = found
        try:
            yield from self._items(f"{version}/{resource}", query)
        except ApiError as error:
            if error.status != 403 or not (self._namespace and served["namespaced"]):
                raise
            self.narrowed.add(resource)
            yield from self._items(f"{version}{namespace_path(self._namespace)}/{resource}", query)

    def _items(self, path: str, query: Mapping[str, str]) -> Iterator[Document]:
        return (Document(self._api.host, 0, item, lambda _: 0) for item in self._api.items(path, **query))

    def _discover(self, group: str, resource: str) -> tuple[str, Json] | None:
        """Returns the path of a version that serves the resource, and what it says of that resource, or None."""
        # One group's kinds need not share a version: MPIJob and PyTorchJob do not.
        for version in self._versions.get(group, ()) if group else ["/api/v1"]:
            for served in self._served(version):
                if served["name"] == resource:
                    return version, served
        return None

    @cached_property
    def _versions(self) -> dict[str, list[str]]:
        """Returns the paths of each API group's versions, the preferred one first."""
        versions = {}
        for group in self._api.call("GET", "/apis")["groups"]:
            served = [group["preferredVersion"], *group["versions"]]
            versions[group["name"]] = list(dict.fromkeys(f"/apis/{version['groupVersion']}" for version in served))
        return versions
