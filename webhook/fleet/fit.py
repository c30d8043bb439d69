"""The fit verdict. Only `never` refuses a pod, so every doubt ends in `unknown`."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from webhook.fleet.fleet import Fleet
from webhook.fleet.index import NodeSet
from webhook.gpus.resources import DRA_PREFIX
from webhook.kube.pod import Constraints


class Fit(NamedTuple):
    verdict: Literal["fits", "never", "unknown"]
    nodes: NodeSet = 0  # those that could take the pod, now or when the reason has passed
    reason: str = ""


def judge_fit(
    fleet: Fleet,
    need: Mapping[str, int],
    constraints: Constraints,
    *,
    ruled_out: NodeSet = 0,
    gains_tolerations: bool = False,
    dormant: str = "",
) -> Fit:
    index, name = fleet.index, constraints.node_name
    selected = index.selected(constraints) & ~ruled_out
    large_enough = selected & index.holding(need)
    tolerated = index.tolerated(constraints.tolerations, bound=bool(name))
    if nodes := large_enough & tolerated & fleet.present:
        return Fit("fits", nodes)

    if not fleet.given:
        return Fit("unknown", reason="no fleet is known")
    if fleet.snapshot.stale:
        return Fit(
            "unknown", reason="the API server has been out of reach for five minutes, so the fleet may have changed"
        )
    if not fleet.known:
        return Fit("unknown", reason="the cluster has no nodes")
    if name and not index.named(name) & fleet.live:
        return Fit("unknown", reason=f"node {name} is not known")

    if gains_tolerations:
        if nodes := large_enough & fleet.present:
            taint = next(taint for taint, tainted in index.blocking(constraints.tolerations) if tainted & nodes)
            return Fit("unknown", nodes, f"one would if the pod is given a toleration for {taint} later")
        tolerated = index.everything
    if served := [r for r in need if r in fleet.snapshot.dra_resources or r.startswith(DRA_PREFIX)]:
        rest = {resource: amount for resource, amount in need.items() if resource not in served}
        if nodes := selected & tolerated & index.holding(rest):
            return Fit("unknown", nodes, f"a DRA DeviceClass serves {served[0]}, and its devices are not counted")
    if nodes := large_enough & tolerated & fleet.repaired:
        return Fit(
            "unknown", nodes, f"{fleet.describe(nodes)} advertises fewer devices than it has; its plugin may be down"
        )
    if not name and (nodes := large_enough & tolerated & fleet.remembered):
        return Fit("unknown", nodes, f"{fleet.describe(nodes)} would take it, and was seen in the last seven days")
    if dormant:
        return Fit("unknown", reason=dormant)
    if fleet.open_ended and not name:
        return Fit("unknown", reason=f"{fleet.autoscaler} may add a node that takes it")
    return Fit("never")
