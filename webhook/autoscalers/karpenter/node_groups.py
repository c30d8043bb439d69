"""Describes Karpenter's NodePools as node groups."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from webhook.autoscalers.karpenter.labels import KARPENTER, NODE_POOL, UNKNOWN_PROVIDER
from webhook.autoscalers.karpenter.launches import Launch, launches_of, whole_families
from webhook.autoscalers.karpenter.objects import NodeOverlay, NodePool
from webhook.autoscalers.node_group import Autoscaler, NodeGroup, NodeTemplate
from webhook.gpus.base import UNLIMITED
from webhook.gpus.instance_types import INSTANCE_TYPE_KEYS, VENDOR_RESOURCES, instance_type, instance_type_of
from webhook.gpus.resources import GpuResources
from webhook.gpus.supply import GpuSupply
from webhook.kube.node import Node
from webhook.kube.pod import Constraints
from webhook.kube.quantity import ONE

NODE_POOL_KIND = "NodePool"
_PROVISIONER = "karpenter.sh/provisioner-name"  # from before there were NodePools
_SIZED = re.compile(r"([a-z0-9-]+)\.([0-9]*x?large|metal(-[0-9]+xl)?)")


@dataclass(frozen=True, eq=False, kw_only=True)
class LaunchTemplate(NodeTemplate):
    """A kind of node that Karpenter may launch. Some of its labels are chosen only at the launch."""

    launch: Launch
    obstacle: str = ""  # why Karpenter would launch it for no pod

    @property
    def any_gpu(self) -> bool:
        """Returns whether it may advertise any amount of a GPU resource that `node` does not state."""
        return self.shares_cards or self.launch.pool.provider is UNKNOWN_PROVIDER


def read_karpenter(
    pools: Iterable[NodePool],
    overlays: Iterable[NodeOverlay],
    has_all: bool,
    live: Iterable[Node],
    seen: Iterable[GpuSupply],
    resources: GpuResources,
) -> Autoscaler:
    """Returns what these NodePools can launch. `has_all` says that the cluster has no others.

    `seen` are the nodes of today and of the last days, which may show that a pool shares its cards.
    """
    pools = sorted(pools, key=lambda pool: pool.name)
    overlays = sorted(overlays, key=lambda overlay: overlay.name) if pools else []
    problems = [f"NodePool {pool.name} cannot be read ({pool.problem})" for pool in pools if pool.problem]
    problems += [f"NodeOverlay {each.name} cannot be read ({each.problem})" for each in overlays if each.problem]
    pools, overlays = [pool for pool in pools if not pool.problem], [each for each in overlays if not each.problem]
    sharing = {each.node.labels[NODE_POOL] for each in seen if NODE_POOL in each.node.labels and _shares(each)}
    groups = []
    for pool in pools:
        templates = list(_templates(pool, tuple(overlays), pool.name in sharing, resources))
        label = NODE_POOL, pool.name
        groups.append(NodeGroup(NODE_POOL_KIND, pool.name, templates, dict(pool.limits), label, pool.taints, pool.idle))
    marks = {key for node in live for key in (NODE_POOL, _PROVISIONER) if key in node.labels}
    return Autoscaler(
        KARPENTER,
        groups,
        is_seen=bool(marks),
        is_complete=has_all and not problems and _PROVISIONER not in marks,
        problems=problems,
        label_keys=frozenset(pool.provider.card for pool in pools),
        unlisted_node=partial(_unlisted_size, {name: pool.name for pool in pools for name in whole_families(pool)}),
    )


def _templates(
    pool: NodePool, overlays: tuple[NodeOverlay, ...], is_seen_sharing: bool, resources: GpuResources
) -> Iterator[LaunchTemplate]:
    """Yields a template for each launch with its cards whole, and another where they may be shared."""
    idle = f"NodePool {pool.name} {pool.idle}" if pool.idle else ""
    for launch in launches_of(pool, overlays):
        overlaid = {name: amount for name, amount in launch.overlaid.items() if resources.get(name)}
        if whole := _whole_cards(launch, overlaid):
            yield _template(launch, whole, False, idle or _uncounted(launch))
        if overlaid or (whole and (launch.shared or is_seen_sharing)):
            why = "" if overlaid else "it counts whole cards, unless a NodeOverlay says otherwise"
            amounts = {name: UNLIMITED if name in launch.amounts else 0 for name in VENDOR_RESOURCES.values()}
            yield _template(launch, amounts | dict.fromkeys(overlaid, UNLIMITED), True, idle or why)


def _template(launch: Launch, gpus: dict[str, int], shares_cards: bool, obstacle: str) -> LaunchTemplate:
    amounts = {"cpu": launch.amounts["cpu"], "memory": launch.amounts["memory"]}
    node = Node(launch.pool.name, launch.labels, launch.pool.taints, amounts | gpus, {})
    return LaunchTemplate(node, launch.name, launch.exact, shares_cards, launch=launch, obstacle=obstacle)


def _shares(gpus: GpuSupply) -> bool:
    """Returns whether a node advertises something other than its instance type's whole cards."""
    known = instance_type_of(gpus.node.labels)
    if not gpus.advertised:
        return False
    has_other_resource = not gpus.advertised.keys() <= set(VENDOR_RESOURCES.values())
    has_more_than_type = bool(known and known.count and max(gpus.advertised.values()) > known.count * ONE)
    return has_other_resource or has_more_than_type or (bool(gpus.sharing) and not (known and known.fractional))


def _whole_cards(launch: Launch, overlaid: dict[str, int]) -> dict[str, int]:
    """Returns the amounts of whole cards that the node has, whether or not the overlays count."""
    if overlaid and launch.type and launch.type.fractional:
        return {}
    cards = {name: launch.amounts[name] for name in VENDOR_RESOURCES.values() if launch.amounts.get(name)}
    return {name: min(amount, overlaid.get(name, amount)) for name, amount in cards.items()}


def _uncounted(launch: Launch) -> str:
    """Returns why Karpenter counts no card on this instance type, or "" if it does count them."""
    fractional = launch.type and launch.type.fractional and launch.type.cloud == "aws"
    return f"it counts no card on {launch.name}, unless a NodeOverlay gives it one" if fractional else ""


def _unlisted_size(pool_of_family: Mapping[str, str], constraints: Constraints) -> str:
    """Returns a doubt if a pod names an instance type that our table lacks, of a family that a pool allows.

    Otherwise it returns "".
    """
    requirements = constraints.requirements
    named = (name for r in requirements if r.key in INSTANCE_TYPE_KEYS and r.operator == "In" for name in r.values)
    for name in named:
        if (parts := _SIZED.fullmatch(name)) and parts[1] in pool_of_family and not instance_type(name):
            return f"NodePool {pool_of_family[parts[1]]} allows {name}, if there is such a type"
    return ""
