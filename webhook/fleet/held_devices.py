"""The DRA GPUs that claims hold now. No verdict depends on this."""

from collections import Counter, defaultdict
from typing import NamedTuple

from webhook.dra.products import Product
from webhook.fleet.fleet import Fleet
from webhook.sources.dra import CLAIMS
from webhook.workloads.owners import Ref


class HeldDevices(NamedTuple):
    by_node: dict[str, Counter[Product]]
    by_pod: dict[Ref, list[Product]]  # pods that share a claim each have its devices


def held_devices(fleet: Fleet) -> HeldDevices | None:
    """None if the claims are not known."""
    if not fleet.snapshot.knows(CLAIMS):
        return None
    inventory = fleet.devices.inventory
    gpus = {
        inventory.identities[number]: (node, product)
        for node, reach in inventory.nodes.items()
        for number in inventory.numbers(reach)
        if (product := inventory.products[number])
    }
    held = HeldDevices(defaultdict(Counter), defaultdict(list))
    for key, claim in fleet.snapshot.objects(CLAIMS).items():
        for node, product in (gpus[identity] for identity in sorted(claim.allocated) if identity in gpus):
            held.by_node[node][product] += 1
            for pod in claim.pods:
                held.by_pod[Ref(key.partition("/")[0], "Pod", pod)].append(product)
    return held
