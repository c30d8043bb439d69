"""Finds packing that does harm or nothing, whole cards that no node has, and a RuntimeClass that no rule sets."""

from collections.abc import Iterator

from webhook.engine.findings import Severity
from webhook.engine.placement.whole_cards import sharing_of
from webhook.engine.queries.fleet_needs import needed_runtime, packing_harms, with_several_cards
from webhook.fleet.node_set import NodeSet
from webhook.gpus.sharing.scheme import DEFAULT_SCHEDULER
from webhook.lint.limits import in_effect, open_nodes, read_limits
from webhook.lint.problem import Problem, Subject
from webhook.policy.policy import Rule
from webhook.text import quote


def _with_their_nodes(subject: Subject, rules: list[Rule]) -> Iterator[tuple[Rule, list[Rule], NodeSet]]:
    """Yields each of the rules that can match a pod, with all the rules of its pods and the nodes that those leave."""
    limits = read_limits(subject) if rules else {}
    for rule in filter(subject.overlaps.can_match, rules):
        together = subject.overlaps.always_with(rule)
        active = in_effect(limit for each in together for limit in limits[each])
        yield rule, together, open_nodes(active, subject.fleet.gpu_nodes | subject.fleet.launchable)


def check_packing(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each way in which a rule's `pack` does harm, and one if it does nothing."""
    fleet = subject.fleet
    for rule, together, nodes in _with_their_nodes(subject, [r for r in subject.policy.rules if r.source.pack]):
        field = subject.field(rule, "pack")
        if any(each.source.whole_cards for each in together):
            nodes -= sharing_of(fleet.offering, fleet).shared
        if lines := _why_unused(subject, together, nodes):
            yield Problem("unused-packing", field, (f"rule {quote(rule.name)} {lines[0]}", *lines[1:]))
            continue
        for harm, remedy in packing_harms(fleet, nodes):
            yield Problem("harmful-packing", field, (harm, remedy))
        if not rule.pod_selector:
            lines = (
                f"rule {quote(rule.name)} packs the replicas of a service too, so they may fail together",
                "Give services a spread constraint, or match only the pods of Jobs, which have the label job-name.",
            )
            yield Problem("packed-replicas", field, lines, "info")


def _why_unused(subject: Subject, together: list[Rule], nodes: NodeSet) -> tuple[str, ...]:
    """Returns why packing does nothing for the pods of these rules, and the fix. It is empty if it does some good."""
    fleet = subject.fleet
    scheduler = next(filter(None, (each.source.set.scheduler_name for each in together)), DEFAULT_SCHEDULER)
    if scheduler != DEFAULT_SCHEDULER:
        return f"packs no pod, because its pods go to the scheduler {quote(scheduler)}", "Use that one's bin packing."
    preferring = next((each for each in together if each.preferred), None)
    if preferring and len(fleet.card_titles(nodes)) != 1:
        why = f"packs no pod that has a choice of models, because rule {quote(preferring.name)} prefers some"
        return why, "Packing could outweigh the preference. Keep one of the two, or use defaultModels."
    can_gain = with_several_cards(fleet) | fleet.time_shared | fleet.plugin_down  # shared cards have their own warning
    if fleet.known and nodes and not fleet.unknown.node and not nodes & can_gain:
        return "keeps nothing free, because none of its nodes has several whole cards", "Remove pack."
    return ()


def check_whole_cards(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each rule with `wholeCards` whose pods can use only nodes that share their cards."""
    fleet = subject.fleet
    for rule, _, nodes in _with_their_nodes(subject, [r for r in subject.policy.rules if r.source.whole_cards]):
        if subject.knows_cards and nodes and nodes <= sharing_of(fleet.offering, fleet).shared:
            lines = (
                f"rule {quote(rule.name)} leaves its pods with no card: every node that they may use shares its cards",
                f"Those are {fleet.names(nodes)}. Remove wholeCards, or add a node with whole cards.",
            )
            severity: Severity = "warning" if fleet.unknown.node else "error"
            yield Problem("no-card", subject.field(rule, "wholeCards"), lines, severity)


def check_runtime_class(subject: Subject) -> Iterator[Problem]:
    """Yields a problem if the device plugin needs a RuntimeClass, and no rule gives pods one."""
    runtime = needed_runtime(subject.fleet)
    given = {rule.source.set.runtime_class_name for rule in subject.policy.rules}
    if runtime and runtime.name not in given:
        lines = [
            f"no rule sets runtimeClassName: {runtime.name}, which the device plugin {runtime.daemonset} runs under",
            "Unless that runtime is the nodes' default, a pod without it starts and finds no GPU.",
            f"Add the rule {{name: nvidia-runtime, set: {{runtimeClassName: {runtime.name}}}}}.",
        ]
        if runtime.other_vendors:
            lines.append(f"Give it a match that leaves out the pods for {subject.fleet.names(runtime.other_vendors)}.")
        yield Problem("no-runtime-class", ("rules",), tuple(lines))
