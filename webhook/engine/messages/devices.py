"""Words the refusal of a pod whose DRA claims no node that it may use can serve."""

from webhook.engine.context import Placed
from webhook.engine.messages.wording import Refusal
from webhook.fleet.filters.devices import NoDevices, TooFewDevices
from webhook.fleet.filters.node_affinity import NotSelected
from webhook.fleet.filters.policy import RuledOut
from webhook.fleet.fit import Fit, surely_stopped
from webhook.fleet.node_set import NodeSet
from webhook.text import counted, listed, quote


def lacking_devices(fit: Fit) -> NodeSet:
    """Returns the nodes that surely cannot serve the pod's claims, or whose cards are ruled out for it."""
    return surely_stopped(fit.of(NoDevices)) | fit.stopped_by(RuledOut)


def no_devices(placed: Placed) -> Refusal | None:
    """Returns the refusal of a pod whose claims cannot be served, or None if something else is in the way."""
    fleet, fit = placed.context.fleet, placed.fit
    with_gpus = (fleet.devices.with_gpus | fleet.devices.unseen) & (fleet.certain | fleet.launchable)
    nodes = with_gpus - fit.stopped_by(NotSelected) or with_gpus
    if nodes - lacking_devices(fit):
        return None
    scope = "The nodes" if nodes == with_gpus else "The nodes that it selects"
    examples = fleet.devices.examples(nodes)
    kinds = sorted({fleet.devices.describe(name).replace(", ", " and ") for name in examples} - {""})
    have = f"{scope} have: {listed(kinds)}." if kinds else "No node publishes a GPU through DRA."
    if ruled_out := next((reason for reason in fit.of(RuledOut) if reason.nodes & nodes), None):
        who = f"rule {quote(ruled_out.rule)} rules" if ruled_out.rule else "its annotations rule"
        why = f"on the nodes that could serve its claims, they could get devices that {who} out"
        return Refusal((why, have, "Choose another card, or narrow the claim with a selector."), rule=ruled_out.rule)
    short = [reason for reason in fit.of(TooFewDevices) if reason.nodes & nodes]
    if not short:
        return Refusal(("no node has the devices that it claims", have))
    # The node that comes nearest is the yardstick.
    best = max(short, key=lambda r: (not r.is_short_alone, r.field[-1:], r.alternatives[0].path, max(r.matching)))
    request = f"request {quote(best.alternatives[0].request)} of {best.claim}"
    if best.is_short_alone:
        needs = (f"{counted(a.amount or 1, 'device')} of class {quote(a.device_class)}" for a in best.alternatives)
        most = max(best.matching)
        why = f"{request} needs {' or '.join(needs)} on one node; the most that match on one is {most}"
        fix = "Claim fewer, or spread the work over several pods." if most else "Change its class or selectors."
    else:
        why = f"no node can meet {request} together with the pod's other requests and its constraints"
        fix = "Claim fewer devices, or loosen a selector or a matchAttribute."
    return Refusal((why, *best.narrowed_by, have, fix), best.field)
