"""Reads pods and workloads in any order, and sorts those that concern GPUs under their top owners."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from webhook.engine.engine import Engine
from webhook.engine.plan_cache import read_annotation_keys, relevant_annotations
from webhook.engine.workload.defaults import with_runtime
from webhook.files.document import Document
from webhook.fleet.snapshot import namespace_labels
from webhook.gpus.request import asks_by_annotation
from webhook.gpus.resources import DRA_PREFIX
from webhook.gpus.sharing import POD_LABELS
from webhook.kube.fields import FrozenMap, Json, MalformedField, dig, text_at
from webhook.policy.policy import Policy
from webhook.running.owners import Owners, Ref, is_pod, ref_of
from webhook.running.usage import has_finished
from webhook.workloads.identity import controller_of, namespace_of
from webhook.workloads.metadata import PACK, UNFORESEEN
from webhook.workloads.pod import Pod
from webhook.workloads.templates import MANAGED_ELSEWHERE
from webhook.workloads.workload import Workload, read_workload

_ENDINGS = re.compile("completed?|succeeded|successcriteriamet|failed|failuretarget|aborted|terminated", re.IGNORECASE)
# Where the kinds that we know keep their state, if not in a condition.
_STATE_FIELDS = (("phase",), ("state", "phase"), ("applicationState", "state"), ("jobDeploymentStatus",))


class Trimmer:
    """Leaves out the labels and annotations that nothing reads, so that a thousand replicas are kept as one."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        selected = (r.key for p in policies for match in p.matches for r in match.pod_selector)
        self._labels = {*POD_LABELS, PACK, *selected}
        self._annotations = read_annotation_keys(rule for policy in policies for rule in policy.rules)
        self._guarding = any(policy.source.guard_ordinary_pods for policy in policies)
        self._is_gpu = lru_cache(maxsize=4096)(
            lambda name: name.startswith(DRA_PREFIX) or any(policy.resources.get(name) for policy in policies)
        )

    def may_ask_for_gpus(self, pod: Pod) -> bool:
        """Returns whether the pod names a GPU resource, asks for a share of a card, or has a claim of any kind."""
        return bool(
            any(any(map(self._is_gpu, (*each.limits, *each.requests))) for each in pod.containers)
            or asks_by_annotation(pod.annotations)
            or pod.claims
            or (pod.unread and any("gpu" in written for written in pod.unread.resources))
        )

    def trim(self, pod: Pod) -> Pod | None:
        """Returns the pod without what nothing reads, or None if no check has anything to say about it."""
        if not (self._guarding or pod.visible_devices or self.may_ask_for_gpus(pod)):
            return None
        return pod._replace(
            labels=FrozenMap({key: value for key, value in pod.labels.items() if key in self._labels}),
            annotations=relevant_annotations(pod, self._annotations),
        )


class RunningPod(NamedTuple):
    name: str
    node: str  # empty while it waits for one
    spec: Pod  # without its nodeName, and shared by all pods that differ only in name and node
    templated: bool = False  # whether one of its owner's templates says what replaces it


@dataclass(slots=True)
class Owner:
    """Holds the pods and the pod templates that are under one top owner."""

    templates: list[Pod] = field(default_factory=list)
    pods: list[RunningPod] = field(default_factory=list)
    workloads: list[Workload] = field(default_factory=list)  # those that the templates come from


class ObjectsByOwner:
    """Collects pods, workloads and namespaces one at a time. `by_owner` groups them once all are added."""

    def __init__(self, engine: Engine, trimmer: Trimmer, default_namespace: str) -> None:
        self._engine, self._trimmer, self._default_namespace = engine, trimmer, default_namespace
        self.namespaces = dict(engine.fleet.snapshot.namespaces)
        self.read = 0  # counts the pods and workloads, with GPUs or not
        self._owners = Owners()
        self._specs: dict[Pod, Pod] = {}
        self._pods: dict[Ref, RunningPod] = {}
        self._templates: dict[Ref, list[Pod]] = {}
        self._workloads: dict[Ref, Workload] = {}

    def add(self, document: Document) -> None:
        """Takes in one object. A pod or a workload is kept only if it concerns GPUs and has not finished."""
        obj = document.value
        namespace = namespace_of(obj, self._default_namespace)
        ref = ref_of(obj, namespace)
        if ref.kind == "Namespace":
            try:
                self.namespaces[ref.name] = self.namespaces.get(ref.name, {}) | namespace_labels(obj)
            except MalformedField as error:
                raise document.error(error.path, str(error)) from None
            return
        workload = with_runtime(read_workload(obj, namespace), self._engine.fleet.snapshot)
        if workload.pod_sets:
            self.read += 1
        templates = [template for template in workload.templates if not template.tentative]
        specs = [pod for template in templates if (pod := self._trimmer.trim(self._engine.read(template)))]
        if not is_pod(ref):
            self._owners.add(ref, obj)
            if specs and may_start_pods(obj):
                self._templates[ref], self._workloads[ref] = specs, workload
        elif specs and not has_finished(obj):
            self._owners.add(ref, obj)
            self._add_pod(ref, specs[0])

    def _add_pod(self, ref: Ref, pod: Pod) -> None:
        spec = pod._replace(constraints=pod.constraints._replace(node_name=""))
        self._pods[ref] = RunningPod(ref.name, pod.constraints.node_name, self._specs.setdefault(spec, spec))

    def by_owner(self) -> dict[Ref, Owner]:
        """Returns the pods and templates under each top owner, in the order of the owners' Refs.

        The highest whole template speaks for what is below it. A partial one is the last resort.
        """
        whole = {ref for ref, templates in self._templates.items() if not any(t.partial for t in templates)}
        found: dict[Ref, Owner] = defaultdict(Owner)
        for ref, pod in self._pods.items():
            chain = self._owners.chain(ref)
            found[chain[-1]].pods.append(pod._replace(templated=not whole.isdisjoint(chain)))
        for ref in sorted(self._templates, key=lambda ref: (ref not in whole, ref)):
            chain = self._owners.chain(ref)
            owner = found[chain[-1]]
            is_highest_whole = ref in whole and whole.isdisjoint(chain[1:])
            is_last_resort = ref not in whole and not (owner.pods or owner.templates)
            if is_highest_whole or is_last_resort:
                owner.templates += (_at_next_start(template, ref.kind, owner.pods) for template in self._templates[ref])
                owner.workloads.append(self._workloads[ref])
        return dict(sorted(found.items()))


def may_start_pods(workload: Json) -> bool:
    """Returns False for a workload that has ended, and for a controller's ReplicaSet that is scaled to zero."""
    if controller_of(workload.get("metadata")) and workload.get("kind") == "ReplicaSet":
        return bool(dig(workload, "spec", "replicas") != 0)  # one with no replicas is an earlier revision
    conditions = dig(workload, "status", "conditions")
    states = [text_at(workload, "status", *keys) for keys in _STATE_FIELDS]
    if isinstance(conditions, list):
        states += [text_at(each, "type") for each in conditions if text_at(each, "status") == "True"]
    return not any(map(_ENDINGS.fullmatch, states))


def _at_next_start(template: Pod, kind: str, pods: list[RunningPod]) -> Pod:
    """Returns the template as the next pod that is made of it, with the labels that the owner's pods share.

    The webhook gives a template the benefit of doubts that the pod made of it does not get.
    """
    starts_here = kind != "DaemonSet" and template.dormant != MANAGED_ELSEWHERE
    # A rule may select by a label that the controller adds, such as job-name.
    labels = [pod.spec.labels for pod in pods] or [{}]
    common = {key: value for key, value in labels[0].items() if all(each.get(key) == value for each in labels)}
    own = {key: value for key, value in template.labels.items() if value != UNFORESEEN or key not in common}
    return template._replace(
        is_pod=not (template.queued or template.partial),
        dormant="" if starts_here else template.dormant,
        labels=FrozenMap(common | own),
    )
