"""Counts what running pods hold: their requests on each node, as kube-scheduler does, and their claims' devices."""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.dra.extended_resources import served_gpus
from webhook.dra.products import Product
from webhook.files.document import Document
from webhook.fleet.fleet import Fleet
from webhook.kube.fields import FrozenMap, Json, MalformedField, dig, list_at, mapping, text_at
from webhook.kube.pod import pod_requests, read_containers
from webhook.kube.quantity import ONE
from webhook.running.owners import Owners, Ref, is_pod
from webhook.running.times import time_at
from webhook.sources.dra import RESOURCE_CLAIMS

# A container that waits for one of these reasons holds its cards and does no work.
_FAILING = ("CrashLoopBackOff", "ImagePullBackOff", "ErrImagePull", "CreateContainerConfigError", "RunContainerError")


class PodUsage(NamedTuple):
    """The node that a pod is bound to, and what it requests there, by resource."""

    node: str
    amounts: Mapping[str, int]  # shared by the pods that request the same
    since: str = ""
    failing: str = ""  # why one of its containers does not run, such as CrashLoopBackOff
    priority_class: str = ""  # this and the next decide which scoped quotas count it
    has_deadline: bool = False


@dataclass(slots=True)
class Allocation:
    """What the bound pods request, by pod and by node, and who owns them."""

    pods: dict[Ref, PodUsage] = field(default_factory=dict)
    by_node: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    owners: Owners = field(default_factory=Owners)
    _amounts: dict[FrozenMap[int], FrozenMap[int]] = field(default_factory=dict)

    def add(self, ref: Ref, document: Document) -> None:
        """Takes in one object. Raises InputError for a malformed pod.

        A pod holds its requests from the moment that it is bound until it finishes, also while it is being deleted.
        """
        obj = document.value
        if not is_pod(ref):
            self.owners.add(ref, obj)
            return
        try:
            spec = mapping(obj, "spec", ())
            if not (node := text_at(spec, "nodeName")) or has_finished(obj) or ref in self.pods:
                return
            amounts = FrozenMap(pod_requests(spec, ("spec",), read_containers(spec, ("spec",))) | {"pods": ONE})
        except MalformedField as error:
            raise document.error(error.path, str(error)) from None
        self.owners.add(ref, obj)
        since = time_at(obj, "status", "startTime") or time_at(obj, "metadata", "creationTimestamp")
        amounts = self._amounts.setdefault(amounts, amounts)
        self.pods[ref] = PodUsage(sys.intern(node), amounts, since, failure_of(obj), *quota_scope_of(spec))
        self.by_node[node].update(amounts)

    def used(self, node: str, apart_from: Ref | None = None) -> Counter[str]:
        """Returns what the pods on the node request, by resource, without the pod `apart_from`."""
        used = self.by_node.get(node) or Counter()
        own = self.pods.get(apart_from) if apart_from else None
        return used - Counter(own.amounts) if own and own.node == node else used


def has_finished(pod: Json) -> bool:
    return text_at(pod, "status", "phase") in ("Succeeded", "Failed")


def quota_scope_of(spec: Json) -> tuple[str, bool]:
    """Returns a pod's PriorityClass, and whether it has a deadline."""
    return sys.intern(text_at(spec, "priorityClassName")), spec.get("activeDeadlineSeconds") is not None


def failure_of(pod: Json) -> str:
    """Returns why one of the pod's containers keeps failing to run, or "" if none does."""
    for key in ("containerStatuses", "initContainerStatuses"):
        for status in list_at(pod, "status", key):
            if (reason := text_at(status, "state", "waiting", "reason")) in _FAILING:
                return reason
            # Between two waits, a container in a crash loop shows as terminated.
            if dig(status, "state", "terminated", "exitCode") and dig(status, "restartCount"):
                return _FAILING[0]
    return ""


# By node and then by extended resource, such as nvidia.com/gpu, the DRA devices that a request for it is given.
ServedProducts = dict[str, dict[str, frozenset[Product]]]


def served_products(fleet: Fleet) -> ServedProducts:
    """Returns the devices that stand behind an extended resource, on the nodes where no plugin advertises it."""
    nodes = [each for each in fleet.candidates_in(fleet.live) if each.served]
    by_resource = served_gpus(fleet.devices.classes) if nodes else {}
    return {c.node.name: {name: by_resource[name][c.node.name].products for name in c.served} for c in nodes}


class HeldDevices(NamedTuple):
    """The GPU devices that are allocated to ResourceClaims, by node and by pod."""

    by_node: dict[str, Counter[Product]]
    by_pod: dict[Ref, list[Product]]  # pods that share a claim each have its devices
    served: ServedProducts

    def as_requests(self, node: str, apart_from: Ref | None = None) -> Counter[str]:
        """Returns what claims take of the node's extended resources, without those of the pod `apart_from`."""
        if node not in self.served:
            return Counter()
        held = self.by_node[node] - Counter(self.by_pod.get(apart_from, ()) if apart_from else ())
        return Counter({name: sum(held[each] for each in own) * ONE for name, own in self.served[node].items()})


def held_devices(fleet: Fleet, allocation: Allocation | None = None) -> HeldDevices | None:
    """Returns the GPU devices that claims hold, or None if the claims are not known.

    The scheduler makes a claim for a request that DRA serves. With `allocation`, such a request counts even if the
    claims were read before that one was made.
    """
    if not fleet.snapshot.knows(RESOURCE_CLAIMS):
        return None
    inventory = fleet.devices.inventory
    gpus = {
        inventory.identities[number]: (node, product)
        for node, reach in inventory.nodes.items()
        for number in inventory.numbers(reach)
        if (product := inventory.products[number])
    }
    held = HeldDevices(defaultdict(Counter), defaultdict(list), served_products(fleet))
    for key, claim in fleet.snapshot.objects(RESOURCE_CLAIMS).items():
        for node, product in (gpus[identity] for identity in sorted(claim.allocated) if identity in gpus):
            held.by_node[node][product] += 1
            for pod in claim.pods:
                held.by_pod[Ref(key.partition("/")[0], "Pod", pod)].append(product)
    if allocation and held.served:
        _add_unclaimed_requests(held, fleet, allocation)
    return held


def _add_unclaimed_requests(held: HeldDevices, fleet: Fleet, allocation: Allocation) -> None:
    """Gives free devices to each pod that requests more of a resource that DRA serves than its claims hold."""
    for pod, usage in allocation.pods.items():
        for name, products in held.served.get(usage.node, {}).items():
            claimed = sum(each in products for each in held.by_pod.get(pod, ()))
            left = fleet.devices.gpus.get(usage.node, Counter()) - held.by_node[usage.node]
            free = sorted(each for each in left.elements() if each in products)
            for product in free[: max(usage.amounts.get(name, 0) // ONE - claimed, 0)]:
                held.by_node[usage.node][product] += 1
                held.by_pod[pod].append(product)
