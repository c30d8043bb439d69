"""Offers the MIG slices that a pod could have in place of the card that it cannot."""

from webhook.engine.gpu_pod import GpuPod
from webhook.engine.placement.allowed_cards import CardFilter
from webhook.engine.placement.placement import rule_filter, union
from webhook.gpus.sharing.mig import slice_size
from webhook.text import listed


def or_a_slice(pod: GpuPod, fix: str) -> str:
    fleet, asked = pod.fleet, pod.annotations
    filters = [rule_filter(rule) for rule, _ in pod.placement.filters]
    own = CardFilter(union(asked.models) or None, asked.excluded, asked.min_memory)
    usable = fleet.present
    for clause, _ in pod.placement.pins:
        usable &= fleet.index.meeting_any(clause)
    found = {}
    for name, nodes in fleet.offering.items():
        if name not in pod.request.gpus and (size := slice_size(name)):
            slices = (
                card._replace(memory=(size, size)) for _, card, members in fleet.groups if members & nodes & usable
            )
            if any(own.accepts(card, doubt=True) and all(f.accepts(card) for f in filters) for card in slices):
                found[name] = size
    if not found:
        return fix
    return f"{fix} Or ask for a MIG slice: {listed(sorted(found, key=found.__getitem__, reverse=True), 4)}."
