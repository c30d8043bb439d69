"""Fits a queued pod set once for each flavor, with the labels and tolerations that Kueue will add to its pods."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from webhook.engine.workload.capacity import find_no_room
from webhook.engine.workload.pod_sets import JudgedPodSet, JudgedWorkload
from webhook.engine.workload.topology import most_in_a_domain
from webhook.fleet.filters.node_affinity import NotSelectedByUs
from webhook.fleet.filters.policy import Reserved, RuledOut
from webhook.fleet.filters.taints import Untolerated
from webhook.fleet.fit import Fit
from webhook.gpus.base import UNLIMITED
from webhook.kube.pod import Constraints
from webhook.kube.selectors import equalities
from webhook.queues.cohorts import CohortMember
from webhook.queues.kueue import PROVISIONING, REQUIRED_TOPOLOGY, Ask, Flavor, Reason
from webhook.sources.queues import ADMISSION_CHECKS
from webhook.text import counted, listed, shorten

# For one workload. Past either, the flavors that are left are taken to run its pods.
_MOST_STEPS = 10_000  # a fit takes one for each requirement and toleration, and _STEPS_OF_A_FIT more
_STEPS_OF_A_FIT = 40
_MOST_VISITS = 20_000  # of nodes, to count the pods that they hold


class FlavorFit(NamedTuple):
    """Where a pod set runs once it is given one flavor."""

    pod_set: JudgedPodSet  # with the flavor's labels and tolerations
    fit: Fit
    reason: Reason | None  # why it cannot, or may not


class FlavorFits:
    """Fits one workload's pod sets to the flavors of one ClusterQueue, each when it is first asked for."""

    def __init__(self, judged: JudgedWorkload, queue: CohortMember, flavors: Mapping[str, Flavor], whole: bool) -> None:
        """`whole` says that all the pods of a set get the same flavor."""
        self._fleet, self._in_gang = judged.fleet, whole and bool(judged.workload.gang)
        self.flavors, self.added = flavors, _as_added(queue, flavors)
        checks = judged.fleet.snapshot.objects(ADMISSION_CHECKS)
        self._provisions = any(checks.get(name) == PROVISIONING for name in queue.admission_checks)
        self._steps, self._visits = _MOST_STEPS, _MOST_VISITS
        self._found: dict[tuple[JudgedPodSet, str], FlavorFit | None] = {}

    def get(self, pod_set: JudgedPodSet, ask: Ask, name: str) -> FlavorFit | None:
        """Returns where the pod set runs on the flavor with this name, or None where that is not ours to judge."""
        if (pod_set, name) not in self._found:
            self._found[pod_set, name] = self._judge(pod_set, ask, name)
        return self._found[pod_set, name]

    def _judge(self, pod_set: JudgedPodSet, ask: Ask, name: str) -> FlavorFit | None:
        fleet, verdict = self._fleet, pod_set.verdict
        context, mutation, flavor = verdict.context, verdict.mutation, self.added.get(name)
        # A pod that fits nowhere, or is refused before its fit is judged, has a finding already.
        if not (flavor and context and mutation and verdict.fit and verdict.fit.verdict != "never"):
            return None
        if context.pod.dormant or not fleet.known or fleet.unknown.hidden_nodes:
            return None
        trial = mutation.trial()
        trial.constraints = constraints = _with_flavor(mutation.constraints, flavor)
        self._steps -= _STEPS_OF_A_FIT + _size(constraints)
        if self._steps < 0:
            return None
        trial.pod = context.pod._replace(constraints=_with_flavor(context.pod.constraints, flavor))
        context = context.for_pod(trial.pod, context.request)
        fit = context.fit(trial)
        judged = replace(verdict, context=context, mutation=trial, fit=fit)
        on_flavor = JudgedPodSet(pod_set.pod_set, judged, fleet, self._in_gang)
        if self._provisions:
            on_flavor.candidates = None  # an autoscaler is asked for the nodes, whether or not we see it
        reason = self._no_node(flavor, constraints, fit) or self._too_few_nodes(flavor, on_flavor, pod_set, ask)
        return FlavorFit(on_flavor, fit, reason and reason._replace(text=f"flavor {name} {reason.text}"))

    def _no_node(self, flavor: Flavor, constraints: Constraints, fit: Fit) -> Reason | None:
        """Returns why no node of the flavor takes one pod, or None if one does or may well come."""
        fleet, labels = self._fleet, equalities(flavor.node_labels)
        if fit.verdict == "fits" or fit.nodes - fit.stopped_by(Untolerated):
            return None
        certain = (fit.verdict == "never" and not self._provisions) or constraints.is_contradictory()
        nodes, selects = fleet.index.meeting_all(labels), f"selects {listed(map(str, labels), 3)}"
        if not (certain or nodes & fleet.gpu_nodes or fit.nodes):
            return None  # its node group may be empty for now
        # Where Kueue looks at the nodes, it goes on to the next flavor by itself. It never sees what we add.
        is_blind = not flavor.sees_nodes or self._provisions
        if not nodes:
            but = "which the pod's placement rules out" if constraints.is_contradictory() else "which no node has"
            return Reason(f"{selects}, {but}", "Use another queue, or have the flavor mended.", is_admitted=is_blind)
        nodes = fit.nodes or nodes & fleet.gpu_nodes or nodes
        for reason in sorted(fit.reasons, key=lambda reason: bool(reason.doubt)):
            if nodes <= reason.nodes:
                rules = reason.rules if isinstance(reason, NotSelectedByUs) else ()
                if isinstance(reason, RuledOut) and not isinstance(reason, Reserved) and reason.rule:
                    rules = (reason.rule,)
                is_admitted = is_blind or isinstance(reason, RuledOut | NotSelectedByUs)
                text = f"leads to {fleet.describe(nodes)} at best: {reason.describe(fleet, fleet.first(nodes))}"
                return Reason(text, "Ask for what its nodes have, or use another queue.", certain, rules, is_admitted)
            nodes -= reason.nodes
        return None

    def _too_few_nodes(self, flavor: Flavor, pod_set: JudgedPodSet, anywhere: JudgedPodSet, ask: Ask) -> Reason | None:
        """Returns why the flavor's nodes cannot hold the pods that must be placed together, or None if they may.

        `anywhere` is the same pod set without the flavor.
        """
        level = ask.topology.required_level if ask.topology and flavor.topology else ""
        gang = pod_set.least if self._in_gang else 0
        if not (level or gang > 1) or pod_set.candidates is None:
            return None
        self._visits -= len(pod_set.nodes)
        if self._visits < 0:
            return None
        if level and (held := self._most_in_a_domain(flavor, pod_set, level)) < ask.pods:
            text = f"holds at most {counted(held, 'such pod')} in one {shorten(level)}, and {ask.pods:,} must share one"
            return Reason(text, f"Ask for fewer or smaller pods, or name a wider level in {REQUIRED_TOPOLOGY}.")
        causes = find_no_room(self._fleet, [pod_set], [gang], gang)
        # A gang that the whole fleet cannot hold has a finding of its own.
        if not causes or any(cause.is_proof for cause in find_no_room(self._fleet, [anywhere], [gang], gang)):
            return None
        no_room = next((cause for cause in causes if cause.is_proof), causes[0])
        text = f"has nodes for at most {no_room.held:,} of the {gang:,} pods that must run together"
        fix = no_room.fix or "Ask for fewer or smaller pods, or use another queue."
        return Reason(text, fix, no_room.is_proof, is_admitted=not flavor.sees_nodes)

    def _most_in_a_domain(self, flavor: Flavor, pod_set: JudgedPodSet, level: str) -> int:
        """Returns the most pods of the set that Kueue admits to one domain of the flavor's topology."""
        fleet = self._fleet
        # In a topology without hosts it adds up a domain's nodes, whether or not a pod fits them.
        nodes = pod_set.nodes if flavor.sees_nodes else fleet.index.meeting_all(equalities(flavor.node_labels))
        if pod_set.nodes & fleet.index.partial:
            return UNLIMITED  # a node that is yet to come may be in any domain
        return most_in_a_domain(fleet, nodes, pod_set.need, level, pooled=not flavor.sees_nodes)


def _as_added(queue: CohortMember, flavors: Mapping[str, Flavor]) -> dict[str, Flavor]:
    """Returns each flavor with the labels that its pods surely get, and the tolerations that they may get.

    A pod set takes a flavor in each resource group. Another group's flavor may bring a toleration, or replace a label.
    """
    added = {}
    for group in queue.groups:
        others = [flavors[n] for other in queue.groups if other is not group for n in other.flavors if n in flavors]
        tolerations = tuple(dict.fromkeys(each for other in others for each in other.tolerations))
        values: dict[str, set[str]] = {}
        for key, value in (label for other in others for label in other.node_labels.items()):
            values.setdefault(key, set()).add(value)
        for name in filter(flavors.__contains__, group.flavors):
            flavor = flavors[name]
            labels = {key: value for key, value in flavor.node_labels.items() if values.get(key, {value}) == {value}}
            added[name] = flavor._replace(node_labels=labels, tolerations=flavor.tolerations + tolerations)
    return added


def _with_flavor(constraints: Constraints, flavor: Flavor) -> Constraints:
    """Returns the constraints with the flavor's labels in the selector, and with its tolerations."""
    selector = constraints.selector + equalities(flavor.node_labels)
    return constraints._replace(selector=selector, tolerations=constraints.tolerations + flavor.tolerations)


def _size(constraints: Constraints) -> int:
    """Returns the number of tolerations, requirements and their values, which is what a fit's time grows with."""
    requirements = (*constraints.selector, *(each for term in constraints.terms or () for each in term))
    return len(constraints.tolerations) + sum(1 + len(each.values) // 10 for each in requirements)
