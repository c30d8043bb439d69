"""Lists a cluster's pods and workloads, page by page, as the documents that a dump of them would give."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from webhook.cluster.api import Api, ApiError
from webhook.files.document import Document
from webhook.kube.fields import dig

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


def list_pods(api: Api) -> Iterator[Document]:
    """Yields the pods of all namespaces that have not finished."""
    return _documents(api, "/api/v1/pods", fieldSelector=_UNFINISHED)


def list_workloads(api: Api, kinds: Mapping[str, Iterable[str]], warn: Callable[[str], None]) -> Iterator[Document]:
    """Yields the objects of these kinds, which are plural resource names by API group.

    A kind that the cluster lacks is passed over. So is one that may not be listed, with a warning.
    """
    versions = {"": ["/api/v1"]}
    for group in api.call("GET", "/apis")["groups"]:
        served = [group["preferredVersion"], *group["versions"]]
        versions[group["name"]] = list(dict.fromkeys(f"/apis/{version['groupVersion']}" for version in served))
    for group, resources in kinds.items():
        for resource in resources:
            try:
                # One group's kinds need not share a version: MPIJob and PyTorchJob do not.
                for version in versions.get(group, ()):
                    if any(item["name"] == resource for item in dig(api.find(version), "resources") or ()):
                        yield from _documents(api, f"{version}/{resource}")
                        break
            except ApiError as error:
                if error.status != 403:
                    raise
                warn(f"you may not list {resource}, so only their pods are judged")


def _documents(api: Api, path: str, **query: str) -> Iterator[Document]:
    return (Document(api.host, 0, item, lambda _: 0) for item in api.items(path, **query))
