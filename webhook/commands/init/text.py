"""Writes the suggestions as a policy. What is offered in comments works once `# ` is taken off its lines."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator

from webhook.commands.init.rules import ProposedRule, propose_rules
from webhook.commands.init.suggestions import HEADER, BlockingTaint, Suggestions
from webhook.files.scalars import resolve
from webhook.fleet.empty_groups import pool_name, undescribed_groups
from webhook.fleet.node_set import NodeSet
from webhook.sources.cluster_autoscaler import STATUS
from webhook.text import counted, listed, printable, shorten

_PLAIN = re.compile(r"[A-Za-z][-A-Za-z0-9_./]*|[0-9]+(GB|Gi|Mi|m)")


def write_policy(suggestions: Suggestions) -> str:
    parts = (_opening, _labels, _models, _resources, _tolerations, _pools, _rules)
    sections = (list(part(suggestions)) for part in parts)
    # Nodes' text goes into comments too, and no line break of any kind may end one early.
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines) + "\n"


def _prose(text: str) -> list[str]:
    """Returns the text as comment lines, wrapped to fit."""
    return _commented(textwrap.wrap(printable(text), 116, break_on_hyphens=False, break_long_words=False))


def _commented(lines: Iterable[str]) -> list[str]:
    return [f"# {line}" for line in lines]


def _flow(value: object) -> str:
    """Returns the value as YAML on one line. Text is quoted unless YAML would read it back the same."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and resolve(value) == value:
        return value
    return json.dumps(value)


def _where(suggestions: Suggestions, nodes: NodeSet) -> str:
    """Returns the names of the live nodes among these, or of all of them if none is live."""
    return suggestions.fleet.names((nodes & suggestions.fleet.live) or nodes)


def _opening(suggestions: Suggestions) -> Iterator[str]:
    fleet = suggestions.fleet
    if nodes := fleet.gpu_nodes & fleet.live:
        yield from _prose(f"A policy for {counted(len(nodes), 'GPU node')}: {listed(fleet.card_titles(nodes), 20)}.")
    yield "# After an edit, run: gpu-policy lint --policy FILE --cluster"
    yield from (f"{key}: {value}" for key, value in HEADER.items())
    yield "mode: warn  # refuses nothing, and warns of what enforce would refuse"


def _labels(suggestions: Suggestions) -> Iterator[str]:
    fleet = suggestions.fleet
    if built_in := [label.key for label in fleet.labels_in_use if not label.site]:
        yield from _prose(f"These built-in labels name the models: {listed(built_in)}.")
    if nodes := fleet.gpu_nodes & fleet.live & fleet.with_card(lambda card: not card.readings):
        where = _where(suggestions, nodes)
        yield from _prose(f"No label names the model on {where}. Add one, such as accelerator=a100.")
    if suggestions.model_labels:
        yield f"modelLabels: {_flow(suggestions.model_labels)}  # your own labels that name the model"


def _models(suggestions: Suggestions) -> Iterator[str]:
    if suggestions.models:
        yield "# Cards that the catalogue lacks. Pods and rules call them by these names, which you may change."
        yield "models:"
    for name, entry in suggestions.models.items():
        memory = f", memory: {entry['memory']}}}" if "memory" in entry else "}  # add its size, as in memory: 24GB"
        yield f"  {_flow(name)}: {{labelValues: {_flow(entry['labelValues'])}{memory}"


def _resources(suggestions: Suggestions) -> Iterator[str]:
    if suggestions.resources:
        yield "# If these resources are GPUs, the policy should cover the pods that ask for them."
        yield from _commented([f"gpuResources: {_flow(suggestions.resources)}"])


def _tolerations(suggestions: Suggestions) -> Iterator[str]:
    """Yields tolerations for the taints that mark GPU nodes, and offers those for spot nodes in comments."""
    lines = []
    for entry in sorted(suggestions.taints, key=lambda entry: entry.purpose):
        where = _where(suggestions, entry.nodes)
        if not entry.toleration:
            yield from _prose(f"The taint {shorten(str(entry.taint))} on {where} is not valid, and is left out.")
        elif entry.purpose == "gpu":
            lines.append(f"  - {_flow(entry.toleration)}  # on {where}")
        elif entry.purpose == "spot":
            lines += _commented([f"  - {_flow(entry.toleration)}  # spot: {where}"])
    yield "# The vendor's own taint, such as nvidia.com/gpu:NoSchedule, needs no entry: GPU pods always tolerate it."
    if any(entry.purpose == "spot" for entry in suggestions.taints):
        yield "# Spot nodes may vanish under a running pod, so their taint is only offered."
    if suggestions.fleet.gpu_nodes and not suggestions.reachable:
        yield "# Every GPU node looks reserved or spot. Pods reach none until you turn on a toleration below."
    if lines:
        yield "# tolerations:" if lines[0].startswith("#") else "tolerations:"
        yield from lines


def _pools(suggestions: Suggestions) -> Iterator[str]:
    """Yields the pools and the autoscaler's settings. They are in comments where the policy does not need them."""
    lines = ["pools:"] if suggestions.pools else []
    for pool in suggestions.pools:
        lines += [f"  - name: {_flow(pool['name'])}", f"    labels: {_flow(pool['labels'])}"]
        lines += [f"    {key}: {_flow(pool[key])}" for key in ("taints", "allocatable") if pool[key]]
    if suggestions.fleet.autoscaler and not suggestions.fleet.unknown.node:
        yield "# Karpenter's NodePools are read, so enforce will refuse a pod that fits no node and no NodePool."
        yield "# If another autoscaler adds GPU nodes too, say so here. Such pods are then admitted."
        yield from _commented(["autoscaler: present", *lines])
    elif autoscaler := suggestions.fleet.autoscaler:
        yield f"# This cluster runs {autoscaler}, so a pod that fits no node is admitted with a warning."
        yield "# poolsComplete: true switches on the refusal of pods that fit no node and no pool [never-fits]."
        yield "# Before you set it, list every kind of node that can be added, those now scaled to zero too."
        yield from ("poolsComplete: false", *lines, *_empty_groups(suggestions))
    elif statuses := sorted(suggestions.fleet.snapshot.objects(STATUS)):
        yield f"# This cluster runs cluster-autoscaler, unless a tenant wrote the ConfigMap {_flow(statuses[0])}."
        yield "# It is not detected there. With this line, a pod that fits no node is admitted with a warning."
        yield from ("autoscaler: present", "poolsComplete: false", *lines)
    else:
        yield "# No autoscaler was seen, so enforce will refuse a pod that fits no node. If there is one, say so here."
        yield "# Such pods are then admitted, until poolsComplete: true says that pools lists all that it can add."
        yield from _commented(["autoscaler: present", *lines])


def _empty_groups(suggestions: Suggestions) -> Iterator[str]:
    """Yields, in comments, the start of a pool for each of cluster-autoscaler's empty groups that has none."""
    groups = undescribed_groups(suggestions.fleet, ((pool["name"], pool["labels"]) for pool in suggestions.pools))
    if groups:
        yield "# These groups of cluster-autoscaler are empty, so their nodes are not known."
        yield "# Give each one with GPUs its labels, taints and allocatable. For the others, the name alone will do."
        yield from _commented([] if suggestions.pools else ["pools:"])
    for group in groups:
        yield from _commented([f"  - name: {_flow(pool_name(group))}", f"    maxNodes: {group.max_size}"])


def _rules(suggestions: Suggestions) -> Iterator[str]:
    """Yields the rules that the fleet calls for. Examples follow in comments: for small jobs, and for teams' taints."""
    fleet = suggestions.fleet
    known = [g.card for g in fleet.card_groups if g.nodes & suggestions.reachable and g.card.name and g.card.memory]
    usable = [card for card in known if fleet.policy.catalogue.resolve(card.name) or card.name in suggestions.models]
    smallest = min(usable, key=lambda card: (card.memory, card.name), default=None)
    lines = ["  - name: small-jobs", '    match: {namespaces: ["dev-*"]}']
    if smallest:
        lines.append(f"    allowedModels: {_flow([smallest.name])}")
    lines.append("    maxGpusPerPod: 1")
    reserved = [entry for entry in suggestions.taints if entry.purpose == "reserved"]
    for number, entry in enumerate(reserved, 1):
        lines += _team_rule(suggestions, entry, number)
    yield "# Rules narrow what pods may use, or let a team onto its nodes. All rules that match a pod apply."
    proposed = propose_rules(fleet)
    if proposed:
        yield "# A rule adds nothing to a pod until its mode, or the policy's, is enforce."
    yield "rules:" if any(each.is_safe for each in proposed) else "# rules:"
    for each in proposed:
        yield from _proposed_rule(each)
    yield from _commented(lines)


def _proposed_rule(proposed: ProposedRule) -> Iterator[str]:
    """Yields the reason for a rule and then the rule, which is in comments if it could do harm as it stands."""
    yield from (f"  # {line}" for line in textwrap.wrap(printable(proposed.reason), 114, break_on_hyphens=False))
    first, *rest = (f"{key}: {_flow(value)}" for key, value in proposed.rule.items())
    lines = [f"  - {first}", *(f"    {line}" for line in rest)]
    yield from lines if proposed.is_safe else _commented(lines)


def _team_rule(suggestions: Suggestions, entry: BlockingTaint, number: int) -> Iterator[str]:
    """Yields a rule that lets one team tolerate the taint, or nothing if the taint is not valid."""
    if entry.toleration:
        team = "-".join(re.findall(r"[a-z0-9]+", entry.taint.value.lower())) or "my-team"
        yield f"  - name: reserved-{number}  # {entry.taint} seems to set aside {_where(suggestions, entry.nodes)}"
        yield f"    match: {{namespaces: {_flow([team])}}}  # who may use them"
        yield f"    set: {{tolerations: [{_flow(entry.toleration)}]}}"
