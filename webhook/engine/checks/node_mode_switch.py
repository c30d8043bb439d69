"""Reads a Node's sharing mode label, before and after an update."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.gpus.sharing import MODE_LABELS
from webhook.kube.fields import Json, dig, text_at
from webhook.text import quote


def check_node_mode_switch(old: Json, new: Json) -> Iterator[Finding]:
    """Yields a finding for each mode label that changes, unless the node is cordoned both before and after."""
    # Cordoning in the same update leaves no time to drain, so the old state counts too.
    if all(dig(node, "spec", "unschedulable") for node in (old, new)):
        return
    for label in MODE_LABELS:
        before, after = (text_at(node, "metadata", "labels", label) or "default" for node in (old, new))
        if before != after:
            lines = (
                f"the GPU sharing mode changes from {quote(before)} to {quote(after)} while the node takes pods",
                "Pods of the two modes would be given the same cards. In this order: cordon the node, drain it, "
                "reset the old mode's resources to 0, relabel it, and uncordon it.",
            )
            yield Finding("node-mode-switch", ("metadata", "labels", label), lines)
