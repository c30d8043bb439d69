"""What the pods on each node have reserved, as kube-scheduler counts it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.files.document import Document, InputError
from webhook.kube.fields import Json, MalformedField, mapping, text_at
from webhook.kube.pod import pod_requests, read_containers
from webhook.kube.quantity import ONE
from webhook.workloads.owners import Owners, Ref, is_pod, ref_of


class Reservation(NamedTuple):
    node: str
    amounts: dict[str, int]


@dataclass(slots=True)
class Allocation:
    pods: dict[Ref, Reservation] = field(default_factory=dict)
    by_node: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    owners: Owners = field(default_factory=Owners)

    def used(self, node: str, apart_from: Ref | None = None) -> Counter[str]:
        used = self.by_node.get(node) or Counter()
        own = self.pods.get(apart_from) if apart_from else None
        return used - Counter(own.amounts) if own and own.node == node else used


def has_finished(pod: Json) -> bool:
    return text_at(pod, "status", "phase") in ("Succeeded", "Failed")


def read_allocation(documents: Iterable[Document]) -> Allocation:
    """A pod holds its requests from the moment that it is bound until it finishes, also while it is being deleted."""
    allocation, any_pod, first = Allocation(), False, None
    for document in documents:
        obj, first = document.value, first or document
        ref = ref_of(obj, "default")
        if not is_pod(ref):
            allocation.owners.add(ref, obj)
            continue
        any_pod = True
        try:
            spec = mapping(obj, "spec", ())
            if not (node := text_at(spec, "nodeName")) or has_finished(obj) or ref in allocation.pods:
                continue
            amounts = pod_requests(spec, ("spec",), read_containers(spec, ("spec",))) | {"pods": ONE}
        except MalformedField as error:
            raise document.error(error.path, str(error)) from None
        allocation.owners.add(ref, obj)
        allocation.pods[ref] = Reservation(node, amounts)
        allocation.by_node[node].update(amounts)
    if first and not any_pod:
        cause = "there are no Pods here. Give what `kubectl get pods --all-namespaces -o json` prints"
        raise InputError(first.file, first.line, cause)
    return allocation
