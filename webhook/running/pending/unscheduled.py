"""Finds why a pod that exists has no node."""

import re
from typing import NamedTuple

from webhook.engine.context import GpuPodContext
from webhook.engine.queries.as_stored import StoredPod
from webhook.fleet.filters.volumes import OutOfReach
from webhook.fleet.fit import Fit, stopped
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.fields import Json, list_at, text_at
from webhook.kube.quantity import format_short
from webhook.kube.selectors import HOSTNAME, NODE_NAME
from webhook.running.census import DEFAULT_SCHEDULER, Census, scheduler_of
from webhook.running.owners import Ref
from webhook.running.pending.autoscaling import Autoscaling, Scaling
from webhook.running.pending.causes import (
    Cause,
    amount_of,
    finding_text,
    holders_text,
    missing_object,
    says,
    sentence,
    stuck_on,
    unexplained,
)
from webhook.running.room import Room, needs_of
from webhook.running.signals import FAILED_CLAIM, FAILED_SCHEDULING, condition_of, message_at
from webhook.running.times import seconds_between, time_at
from webhook.sources import dra
from webhook.text import listed, quote
from webhook.workloads.templates import gates

_BACKLOG_SECONDS = 60  # a scheduler that is at work may take so long to reach a new pod
# The scheduler says this before it looks at any node, so room on one would not help.
_BEFORE_NODES = re.compile(r"unbound immediate PersistentVolumeClaims|is being deleted")
_NONE_USED = re.compile(r"used: \S+=0, limited")  # the quota is then too small, and waiting does not help
_HIDDEN = "You may not list the pods of other namespaces, so who holds them is not shown."


class WaitingPod(NamedTuple):
    """A pod without a node, and what the engine finds in it."""

    ref: Ref
    object: Json
    stored: StoredPod
    together: int = 1  # how many such pods must be placed at once


class Unscheduled:
    """Compares waiting pods with what is free now."""

    def __init__(self, fleet: Fleet, census: Census, room: Room, now: str) -> None:
        self._fleet, self._census, self._room, self._now = fleet, census, room, now
        self._autoscaling = Autoscaling(fleet, census.signals, now)

    def cause_of(self, pod: WaitingPod) -> Cause:
        """Returns why the pod has no node. What lasts is looked for first, and then what passes."""
        context, fit, said = pod.stored.context, pod.stored.fit, self._scheduler_message(pod)
        if node := text_at(pod.object, "spec", "nodeName"):
            return Cause("stuck", "node-gone", f"It is bound to node {node}, which is not in the cluster.", "author")
        if context and (absent := self._absent_hosts(context)):
            return Cause("stuck", "node-gone", f"It is tied to node {absent}, which is not in the cluster.", "author")
        if fit and (lost := self._lost_volume(fit)):
            return lost
        if pod.stored.obstacles:
            return stuck_on(pod.stored.obstacles[0])
        if names := [text_at(gate, "name") for gate in gates(pod.object.get("spec") or {})]:
            return unexplained(f"It is not scheduled until its scheduling gate {listed(names, 3)} is removed.")
        if not said and (cause := self._not_looked_at(pod)):
            return cause
        if missing := missing_object("the scheduler", said):
            return missing
        remark = says("the scheduler", said) if said else "The scheduler has said nothing of it."
        if not (context and fit) or _BEFORE_NODES.search(said):
            return unexplained(remark)
        scaling = self._autoscaling.of_pod(pod.ref, pod.object, fit, context.pod.constraints)
        if scaling.cause and scaling.cause.code == "scaling-up":
            return scaling.cause
        if self._census.hides_nodes:
            return scaling.cause or self._without_nodes(pod, context, said, remark)
        if not (live := fit.nodes & self._fleet.live) or fit.verdict != "fits":
            return self._plugin_down(fit, said) or self._no_live_node(pod.stored, fit, scaling, remark)
        cause = self._no_room(pod, context, live, said) or unexplained(
            f"What it requests is free on {self._fleet.names(self._roomy(context, live))}. {remark}"
        )
        if scaling.cause and cause.state == "waiting":
            return scaling.cause._replace(message=f"{scaling.cause.message} {cause.message}")
        return cause._replace(message=f"{cause.message} {scaling.remark}".rstrip())

    def _absent_hosts(self, context: GpuPodContext) -> str:
        """Returns the names of the nodes to which the pod is tied, if none of them is in the cluster, or else ""."""
        fleet, own = self._fleet, context.pod.constraints
        pins = [r for r in own.requirements if r.key in (HOSTNAME, NODE_NAME) and r.operator == "In"]
        if not (fleet.known and context.pins_one_node) or any(fleet.index.meeting(r) & fleet.live for r in pins):
            return ""
        return listed((name for requirement in pins for name in requirement.values), 3)

    def _lost_volume(self, fit: Fit) -> Cause | None:
        """Returns the cause if one of the pod's claims is bound to a local volume of a node that has left."""
        fleet = self._fleet
        for reason in fit.of(OutOfReach):
            pins = [r for term in reason.affinity for r in term if r.key == HOSTNAME and r.operator == "In"]
            has_left = pins and not any(fleet.index.meeting(pin) & fleet.live for pin in pins)
            if fleet.known and has_left and fleet.live <= reason.nodes:
                names = listed((name for requirement in pins for name in requirement.values), 3)
                message = f"Its claim {reason.claim} is bound to a volume on node {names}, which is not in the cluster."
                return Cause("stuck", "node-gone", message, "author")
        return None

    def _scheduler_message(self, pod: WaitingPod) -> str:
        """Returns what the scheduler last said of the pod, in its condition or else in an Event."""
        condition = condition_of(pod.object, "PodScheduled")
        events = self._census.signals.events_of(pod.ref, pod.object, FAILED_SCHEDULING)
        if condition and text_at(condition, "reason") != "SchedulingGated":
            return message_at(condition) or text_at(condition, "reason")
        return next((event.message for event in events), "")

    def _not_looked_at(self, pod: WaitingPod) -> Cause | None:
        """Returns the cause for a pod of which no scheduler has spoken, or None if one may be about to."""
        if cause := self._claim_not_made(pod):
            return cause
        name, created = scheduler_of(pod.object), time_at(pod.object, "metadata", "creationTimestamp")
        last = self._census.last_scheduled.get(name)
        if not created or (last and last >= created and seconds_between(created, self._now) < _BACKLOG_SECONDS):
            return None  # without a time, it is a manifest and not a stored pod
        if last is None and name != DEFAULT_SCHEDULER:
            message = f"It names the scheduler {quote(name)}, which has looked at no pod."
            return Cause("stuck", "no-scheduler", f"{message} Is it misspelled, or not running?", "author")
        if self._may_lack_claim(pod.object):
            return unexplained("No scheduler has looked at it, and none will until all its ResourceClaims exist.")
        message = f"The scheduler {quote(name)} has not looked at it. Is it running?"
        return Cause("stuck", "no-scheduler", message, "platform")

    def _claim_not_made(self, pod: WaitingPod) -> Cause | None:
        """Returns the cause if the controller says why it cannot make a ResourceClaim that the pod still lacks."""
        events = self._census.signals.events_of(pod.ref, pod.object, FAILED_CLAIM)
        if not (events and self._may_lack_claim(pod.object)):
            return None
        said = events[0].message
        message = f"Its ResourceClaim cannot be made. {says('the controller', said)}"
        if "exceeded quota" in said and not _NONE_USED.search(said):
            return Cause("waiting", "quota-in-use", message)
        return missing_object("the controller", said) or unexplained(message)

    def _may_lack_claim(self, pod: Json) -> bool:
        """Returns whether a claim is yet to be made from its template, or the pod names one that we cannot see."""
        made = {text_at(each, "name") for each in list_at(pod, "status", "resourceClaimStatuses")}
        is_hidden = not self._fleet.snapshot.knows(dra.RESOURCE_CLAIMS)
        return any(
            is_hidden if text_at(each, "resourceClaimName") else text_at(each, "name") not in made
            for each in list_at(pod, "spec", "resourceClaims")
        )

    def _without_nodes(self, pod: WaitingPod, context: GpuPodContext, said: str, remark: str) -> Cause:
        """Returns the cause for someone who may not list nodes. Only the webhook can tell them that the pod fits."""
        fits = pod.stored.fit and pod.stored.fit.verdict == "fits"
        if fits and any(f"Insufficient {name}" in said for name in context.request.gpus):
            return Cause("waiting", "cards-in-use", f"It fits a node, but none has enough cards free. {_HIDDEN}")
        return unexplained(f"{remark} You may not list nodes, so no more is known.")

    def _plugin_down(self, fit: Fit, said: str) -> Cause | None:
        """Returns the cause if only nodes that advertise too few of their GPUs could take the pod, or else None."""
        fleet = self._fleet
        down = fit.nodes & fleet.repaired
        if not down and fit.verdict == "unknown":
            # Where DRA serves the resource, the fit names the node as it is, since a driver may yet publish devices.
            down = fleet.repaired - stopped(fit.reasons)
        if not down or (dra.SOURCE.name in fleet.snapshot.failing and "cannot allocate all claims" in said):
            return None  # in the latter case its GPUs are in ResourceSlices, which we could not read
        message = f"Only {fleet.names(down)} could take it, and the GPUs there are not all advertised."
        return Cause("stuck", "plugin-down", f"{message} Check the device plugin and the driver.", "platform")

    def _no_live_node(self, stored: StoredPod, fit: Fit, scaling: Scaling, remark: str) -> Cause:
        """Returns the cause for a pod that no node of today takes, even when it is empty."""
        fleet = self._fleet
        if scaling.cause:
            return scaling.cause
        if gone := fit.nodes & fleet.remembered:
            message = f"Only {fleet.describe(gone)} could take it, and that has left the cluster. {scaling.remark}"
            return Cause("stuck", "node-gone", message.rstrip(), "platform")
        if stored.doubt and stored.doubt.code == "no-scale-up":
            return stuck_on(stored.doubt)
        if scaling.declined:
            details = map(sentence, stored.doubt.lines[1:-1] if stored.doubt else ())
            return Cause("stuck", "no-scale-up", " ".join(("No node fits it.", *details, scaling.remark)), "author")
        known = finding_text(stored.doubt) if stored.doubt else "No node of today fits it."
        return unexplained(f"{known} {scaling.remark or remark}")

    def _roomy(self, context: GpuPodContext, live: NodeSet) -> NodeSet:
        """Returns those of the nodes that take pods and have all that this one needs free."""
        return self._room.with_free(live & self._room.available, needs_of(context))

    def _no_room(self, pod: WaitingPod, context: GpuPodContext, live: NodeSet, said: str) -> Cause | None:
        """Returns what the nodes that fit the pod lack now, or None if they have room for it."""
        room, needs = self._room, needs_of(context)
        if not (nodes := live & room.available):
            return unexplained(
                f"Every node that fits it is cordoned or not ready: {self._fleet.names(live)}.", "platform"
            )
        gpus = {name: amount for name, amount in needs.items() if room.is_gpu(name)}
        if self._roomy(context, live):
            if gpus and pod.together > 1 and (places := room.places(nodes, needs)) < pod.together:
                lead = f"{pod.together:,} of its pods must start together, and there is room for {places:,}."
                return Cause("waiting", "cards-in-use", f"{lead} {self._held(nodes, next(iter(gpus)))}")
            if not self._census.only_namespace:
                return None
            if any(f"Insufficient {name}" in said for name in gpus):
                return Cause("waiting", "cards-in-use", f"It fits a node, but none has enough cards free. {_HIDDEN}")
            return unexplained(f"{says('the scheduler', said)} You may not list all pods, so no more is known.")
        if with_cards := room.with_free(nodes, gpus):
            return self._stranded(with_cards, needs)
        resource = next((name for name in gpus if not room.with_free(nodes, {name: gpus[name]})), next(iter(gpus)))
        free = room.total_free(nodes, resource)
        where = f"the {len(nodes):,} nodes that it fits" if len(nodes) > 1 else f"node {self._fleet.names(nodes)}"
        lead, held = f"It needs {amount_of(gpus[resource], resource)}", self._held(nodes, resource)
        if free >= gpus[resource]:
            most = format_short(room.free(room.with_most_free(nodes, resource), resource))
            lead += f" on one node. {format_short(free)} are free on {where}, but at most {most} on any one."
            return Cause("waiting", "fragmented", f"{lead} {held}")
        are_free = f"only {format_short(free)} free" if free else "none free"
        message = f"{lead}, with {are_free} on {where}. {held}"
        if closed := room.with_free(live - nodes, needs):
            message += f" There is room on {self._fleet.names(closed)}, which is cordoned or not ready."
        return Cause("waiting", "cards-in-use", message)

    def _stranded(self, with_cards: NodeSet, needs: dict[str, int]) -> Cause:
        """Returns the cause for a pod whose cards are free on these nodes, though something else is not."""
        room, nodes = self._room, with_cards
        for resource, amount in needs.items():
            if not (enough := room.with_free(nodes, {resource: amount})):
                break
            nodes = enough
        node = room.with_most_free(nodes, resource)
        free, held = amount_of(room.free(node, resource), resource), self._held(NodeSet.of([node.position]), resource)
        lacks = f"only {free} of the {format_short(amount)} that it needs"
        if resource == "pods":
            lacks = "no place for another pod"
        return Cause("waiting", "stranded", f"Node {node.name} has the cards free, but {lacks}. {held}")

    def _held(self, nodes: NodeSet, resource: str) -> str:
        """Returns a sentence that names who holds the resource on these nodes."""
        holders = self._room.holders(nodes, resource)
        named = f"Held by {holders_text(holders, self._now)}." if holders.first else ""
        if self._census.only_namespace:
            return f"{named} Pods of other namespaces may hold more.".lstrip()
        return named or "No pod that is known holds them."
