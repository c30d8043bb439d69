"""Reports the fit verdict, and a resource name that looks mistyped."""

from collections.abc import Iterator

from webhook.autoscalers.node_group import NodeGroup
from webhook.engine.context import Placed
from webhook.engine.findings import Finding
from webhook.engine.messages.never_fits import why_it_never_fits
from webhook.kube.selectors import HOSTNAME, NODE_NAME
from webhook.workloads.templates import RUNS_ELSEWHERE

_MOST_MISTYPED = 4  # finding the likely name is slow


def check_fit(placed: Placed) -> Iterator[Finding]:
    """Yields a finding for each mistyped GPU resource, and one if the pod can never fit or its fit is unknown."""
    context, fit = placed.context, placed.fit
    fleet, path = context.fleet, context.pod.path
    own, advertised, served = context.pod.constraints, fleet.index.resources, fleet.snapshot.dra_resources
    mistyped = [n for n, r in context.request.gpus.items() if r.mistyped and n not in advertised and n not in served]
    for name in mistyped[:_MOST_MISTYPED]:
        likely = context.policy.resources.likely(name, fleet.offering)
        lines = (f"{name} is not a known GPU resource", f"Did you mean {likely}?")
        yield Finding("unknown-gpu-resource", context.request_field(name), lines, warn_only=fit.verdict != "never")
    if fit.verdict == "fits" or (mistyped and context.policy.checks.get("unknown-gpu-resource", "deny") == "deny"):
        return
    if fit.verdict == "unknown" and (context.pod.dormant in RUNS_ELSEWHERE or fleet.unknown.hidden_nodes):
        return  # no pod there is meant for a node that we see, so every good workload would be warned
    if fit.verdict == "never":
        why = why_it_never_fits(placed)
        yield Finding("never-fits", path, ("can never be scheduled", *why.lines), why.rule, culprit=why.culprit)
    elif fit.not_launched:
        headline = f"{fit.launcher} will launch no node for this pod: {fit.not_launched.doubt}"
        fix = fit.not_launched.fix
        if fit.not_launched.by_host_name and not any(r.key in (HOSTNAME, NODE_NAME) for r in own.requirements):
            fix = "The policy adds those names. Ask the platform team to have it select by a label."
        said = (headline, f"{fit.doubt[0].upper()}{fit.doubt[1:]}.", fix)
        yield Finding("no-scale-up", path, tuple(filter(None, said)))
    elif not (fit.nodes or own.node_name) and (group := _open_group(placed)):
        headline = f"no node fits now, but {group.kind} {group.name} may add a node that takes it"
        yield Finding("fit-unknown", path, (headline, "It does not state the cards of all the nodes that it may add."))
    elif fleet.known and (not own.node_name or fleet.index.named(own.node_name) & fleet.live):
        details = () if fit.nodes else _as_advice(why_it_never_fits(placed).lines)
        yield Finding("fit-unknown", path, (f"no node fits now, but {fit.doubt}", *details))
    elif fleet.given:  # with no fleet at all, the command says so once
        yield Finding("fit-unknown", path, (f"fit is not checked: {fit.doubt}",))


def _open_group(placed: Placed) -> NodeGroup | None:
    """Returns the group that the pod selects, if that may add nodes which no template describes."""
    fleet, info = placed.context.fleet, placed.context.pod_info(placed.mutation)
    for group in fleet.node_groups:
        if group.must_be_selected and group.may_add_others and group.node_label:
            key, value = group.node_label
            if info.selected_value(key) == value:
                return group
    return None


def _as_advice(lines: tuple[str, ...]) -> tuple[str, ...]:
    """Returns a refusal's lines with the fix at their end turned into advice, since the pod may be right as it is."""
    *facts, fix = lines
    return (*facts, f"If it stays Pending: {fix[0].lower()}{fix[1:]}") if facts else lines
