"""Works out the rules that a fleet calls for: the RuntimeClass that shows a container its card, and packing."""

from typing import NamedTuple

from webhook.engine.queries.fleet_needs import needed_runtime, packing_harms, with_several_cards
from webhook.fleet.fleet import Fleet
from webhook.kube.fields import Json


class ProposedRule(NamedTuple):
    rule: Json
    reason: str  # whole sentences, for a comment
    is_safe: bool  # if not, it is only offered in a comment


def propose_rules(fleet: Fleet) -> list[ProposedRule]:
    """Returns the rules to propose. Like all rules, they add nothing to a pod until the mode is enforce."""
    proposed = []
    if runtime := needed_runtime(fleet):
        reason = f"The device plugin {runtime.daemonset} needs this RuntimeClass. A pod without it may find no GPU."
        if runtime.other_vendors:
            reason += f" First add a match that leaves out the pods for {fleet.names(runtime.other_vendors)}."
        rule = {"name": "nvidia-runtime", "set": {"runtimeClassName": runtime.name}}
        proposed.append(ProposedRule(rule, reason, not runtime.other_vendors))
    if with_several_cards(fleet) & fleet.certain:
        reason = "Packing keeps whole nodes free for large pods. Replicas share a node unless they ask to be spread."
        harms = packing_harms(fleet, fleet.gpu_nodes | fleet.launchable)
        reason += "".join(f" But {harm}. {remedy}" for harm, remedy in harms)
        proposed.append(ProposedRule({"name": "pack", "pack": True}, reason, not harms))
    return proposed
