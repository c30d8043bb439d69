"""Counts what running pods hold: their requests on each node, as kube-scheduler does, and their claims' devices."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.dra.products import Product
from webhook.files.document import Document, InputError
from webhook.fleet.fleet import Fleet
from webhook.kube.fields import Json, MalformedField, mapping, text_at
from webhook.kube.pod import pod_requests, read_containers
from webhook.kube.quantity import ONE
from webhook.running.owners import Owners, Ref, is_pod, ref_of
from webhook.sources.dra import RESOURCE_CLAIMS


class PodUsage(NamedTuple):
    """The node that a pod is bound to, and what it requests there, by resource."""

    node: str
    amounts: dict[str, int]


@dataclass(slots=True)
class Allocation:
    """What the bound pods request, by pod and by node, and who owns them."""

    pods: dict[Ref, PodUsage] = field(default_factory=dict)
    by_node: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    owners: Owners = field(default_factory=Owners)

    def used(self, node: str, apart_from: Ref | None = None) -> Counter[str]:
        """Returns what the pods on the node request, by resource, without the pod `apart_from`."""
        used = self.by_node.get(node) or Counter()
        own = self.pods.get(apart_from) if apart_from else None
        return used - Counter(own.amounts) if own and own.node == node else used


def has_finished(pod: Json) -> bool:
    return text_at(pod, "status", "phase") in ("Succeeded", "Failed")


def read_allocation(documents: Iterable[Document]) -> Allocation:
    """Returns what the pods among the documents hold. Raises InputError if there are documents, but no pod.

    A pod holds its requests from the moment that it is bound until it finishes, also while it is being deleted.
    """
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
        allocation.pods[ref] = PodUsage(node, amounts)
        allocation.by_node[node].update(amounts)
    if first and not any_pod:
        cause = "there are no Pods here. Give what `kubectl get pods --all-namespaces -o json` prints"
        raise InputError(first.file, first.line, cause)
    return allocation


class HeldDevices(NamedTuple):
    """The GPU devices that are allocated to ResourceClaims, by node and by pod."""

    by_node: dict[str, Counter[Product]]
    by_pod: dict[Ref, list[Product]]  # pods that share a claim each have its devices


def held_devices(fleet: Fleet) -> HeldDevices | None:
    """Returns the GPU devices that claims hold, or None if the claims are not known."""
    if not fleet.snapshot.knows(RESOURCE_CLAIMS):
        return None
    inventory = fleet.devices.inventory
    gpus = {
        inventory.identities[number]: (node, product)
        for node, reach in inventory.nodes.items()
        for number in inventory.numbers(reach)
        if (product := inventory.products[number])
    }
    held = HeldDevices(defaultdict(Counter), defaultdict(list))
    for key, claim in fleet.snapshot.objects(RESOURCE_CLAIMS).items():
        for node, product in (gpus[identity] for identity in sorted(claim.allocated) if identity in gpus):
            held.by_node[node][product] += 1
            for pod in claim.pods:
                held.by_pod[Ref(key.partition("/")[0], "Pod", pod)].append(product)
    return held
