"""Reports the fit verdict, and a resource name that looks mistyped."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.messages.explain import explain_shortfall
from webhook.engine.pod import Placed


def check_fit(placed: Placed) -> Iterator[Finding]:
    pod, fit = placed.pod, placed.fit
    fleet, path = pod.fleet, pod.template.path
    served = fleet.snapshot.dra_resources
    mistyped = [
        n for n, r in pod.demand.gpus.items() if r.mistyped and n not in fleet.index.resources and n not in served
    ]
    for name in mistyped:
        likely = pod.policy.resources.likely(name, fleet.offering)
        lines = (f"{name} is not a known GPU resource", f"Did you mean {likely}?")
        yield Finding("unknown-gpu-resource", pod.request_field(name), lines, mild=fit.verdict != "never")
    if fit.verdict == "fits" or (mistyped and pod.policy.checks.get("unknown-gpu-resource", "deny") == "deny"):
        return
    if fit.verdict == "never":
        why = explain_shortfall(placed)
        yield Finding("never-fits", path, ("can never be scheduled", *why.lines), why.rule, culprit=why.culprit)
    elif fleet.known and (not (bound := pod.constraints.node_name) or fleet.index.named(bound) & fleet.live):
        details = () if fit.nodes else _as_advice(explain_shortfall(placed).lines)
        yield Finding("fit-unknown", path, (f"no node fits now, but {fit.reason}", *details))
    elif fleet.given:  # with no fleet at all, the command says so once
        yield Finding("fit-unknown", path, (f"fit is not checked: {fit.reason}",))


def _as_advice(lines: tuple[str, ...]) -> tuple[str, ...]:
    """The pod may be right as it is, so the fix that ends a shortfall is no order."""
    *facts, fix = lines
    return (*facts, f"If it stays Pending: {fix[0].lower()}{fix[1:]}") if facts else lines
