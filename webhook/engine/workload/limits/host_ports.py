"""Reads host ports. Two pods that hold the same one cannot share a node."""

from collections.abc import Iterator, Sequence

from webhook.engine.workload.domains import EACH_NODE, DomainLimit
from webhook.engine.workload.pod_sets import JudgedPodSet
from webhook.fleet.fleet import Fleet
from webhook.kube.inter_pod import read_host_ports
from webhook.text import shorten


def host_port_limits(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> Iterator[DomainLimit]:
    """Yields a limit of one pod on each node for each group of sets that hold one port."""
    ports = {each: read_host_ports(each.template.spec) for each in pod_sets}
    seen = []
    for port in dict.fromkeys(port for held in ports.values() for port in held):
        clashing = (port, port._replace(address=""))
        group = [each for each in pod_sets if any(p in ports[each] for p in clashing) and each.candidates is not None]
        if not group or group in seen:
            continue
        seen.append(group)
        name = f"host port {port.port}" + ("" if port.protocol == "TCP" else f"/{shorten(port.protocol)}")
        cause, fix = f"Each holds {name}, so a node takes only one.", "Ask for fewer pods, or leave hostPort out."
        if any(each.template.spec.get("hostNetwork") is True for each in group):
            cause = f"{cause} With hostNetwork, every containerPort is a host port."
            fix = "Ask for fewer pods, each with more of a node's GPUs, or turn hostNetwork off."
        yield DomainLimit(EACH_NODE, group, 1, cause, name, fix)
