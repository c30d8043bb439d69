"""Reads the requests against what DaemonSets leave of a node. It only warns: a DaemonSet's pod can be preempted."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.engine.context import Placed
from webhook.engine.findings import Finding
from webhook.fleet.derived import derived_from
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.quantity import format_short
from webhook.kube.resource_list import ResourceList, added
from webhook.sources.daemonsets import DAEMONSETS
from webhook.text import listed

_MOST_SHARES = 64  # past it, a DaemonSet counts only for the shares on all of whose nodes it runs


class _Share(NamedTuple):
    """Nodes that run the same DaemonSets, and what those take of each."""

    nodes: NodeSet
    daemonsets: tuple[str, ...]
    taken: ResourceList


@derived_from(DAEMONSETS)
def daemonset_shares(fleet: Fleet) -> list[_Share]:
    """Returns the fleet, split into sets of nodes that run the same DaemonSets."""
    index, shares = fleet.index, [_Share(fleet.index.everything, (), {})]
    for name, (constraints, requests, _) in sorted(fleet.snapshot.objects(DAEMONSETS).items()):
        if not requests:
            continue
        on = index.selected(constraints, certain=True) - index.tainted_against(constraints)
        # What no node has cannot be taken from one, and a tenant may name thousands of such resources.
        taken = {resource: amount for resource, amount in requests.items() if resource in index.resources}
        for position, share in enumerate(tuple(shares)):
            inside, outside = share.nodes & on, share.nodes - on
            if inside and not (outside and len(shares) >= _MOST_SHARES):
                shares[position] = _Share(inside, (*share.daemonsets, name), added(share.taken, taken))
                if outside:
                    shares.append(share._replace(nodes=outside))
    return shares


def check_daemonset_overhead(placed: Placed) -> Iterator[Finding]:
    """Yields a finding if every node that the pod fits is too small once its DaemonSets have their part."""
    context, fleet = placed.context, placed.context.fleet
    daemonsets = fleet.snapshot.objects(DAEMONSETS)
    if not daemonsets or not placed.fit.nodes or context.pod.dormant:
        return
    need, index, crowded = context.request.need, fleet.index, []
    for share in daemonset_shares(fleet):
        if not (nodes := share.nodes & placed.fit.nodes):
            continue
        for resource in sorted(share.taken.keys() & need.keys()):
            if not (roomy := nodes & index.at_least(resource, need[resource] + share.taken[resource])):
                node = fleet.first(index.largest(resource, nodes))
                crowded.append((index.amount(node, resource) - share.taken[resource], resource, node, share))
                break
            nodes = roomy
        else:
            return  # a node of this share has room for the pod
    # The message is about the node that comes nearest.
    left, resource, node, share = max(crowded, key=lambda found: found[0] / need[found[1]])
    takers = [name for name in share.daemonsets if resource in daemonsets[name].requests]
    takers.sort(key=lambda name: -daemonsets[name].requests[resource])
    lines = (
        f"fits only a node without its DaemonSets: it requests {format_short(need[resource])} {resource}",
        f"{node.title} has {format_short(index.amount(node, resource))}, less {format_short(share.taken[resource])} "
        f"for {listed(takers, 3)}",
        f"Request at most {format_short(left)}." if left > 0 else "Ask the platform team to keep those off the node.",
    )
    yield Finding("daemonset-overhead", context.request_field(resource), lines)
