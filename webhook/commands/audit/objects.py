"""Reads pods and workloads in any order, and sorts those that concern GPUs under their top owners."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import orjson

from webhook.commands.audit.trimming import Outliner
from webhook.files.document import Document
from webhook.fleet.allocation import has_finished
from webhook.fleet.snapshot import namespace_labels
from webhook.kube.fields import Json, MalformedField, dig, text_at
from webhook.workloads.owners import Owners, Ref, is_pod, ref_of
from webhook.workloads.templates import Template, controller_of, find_templates, namespace_of

_ENDINGS = ("Complete", "Completed", "Succeeded", "Failed")


@dataclass(slots=True, eq=False)
class PodSpec:
    """Shared by all pods that differ only in name and node. It has no nodeName."""

    template: Template


class RunningPod(NamedTuple):
    name: str
    node: str  # empty while it waits for one
    spec: PodSpec
    templated: bool = False  # one of its owner's templates says what replaces it


@dataclass(slots=True)
class Owner:
    templates: list[Template] = field(default_factory=list)
    pods: list[RunningPod] = field(default_factory=list)


class Census:
    def __init__(self, outliner: Outliner, default_namespace: str, namespaces: dict[str, dict[str, str]]) -> None:
        self._outliner, self._default_namespace = outliner, default_namespace
        self.namespaces = dict(namespaces)
        self.read = 0  # pods and workloads, with GPUs or not
        self._owners = Owners()
        self._specs: dict[bytes, PodSpec] = {}
        self._pods: dict[Ref, RunningPod] = {}
        self._templates: dict[Ref, list[Template]] = {}

    def add(self, document: Document) -> None:
        obj = document.value
        namespace = namespace_of(obj, self._default_namespace)
        ref = ref_of(obj, namespace)
        if ref.kind == "Namespace":
            try:
                self.namespaces[ref.name] = self.namespaces.get(ref.name, {}) | namespace_labels(obj)
            except MalformedField as error:
                raise document.error(error.path, str(error)) from None
            return
        templates = find_templates(obj, namespace)
        self.read += bool(templates)
        outlines = list(filter(None, map(self._outliner.outline, templates)))
        if not is_pod(ref):
            self._owners.add(ref, obj)
            if outlines and _may_start_pods(obj):
                self._templates[ref] = outlines
        elif outlines and not has_finished(obj):
            self._owners.add(ref, obj)
            self._add_pod(ref, outlines[0])

    def _add_pod(self, ref: Ref, pod: Template) -> None:
        node = text_at(pod.spec, "nodeName")
        pod.spec.pop("nodeName", None)
        key = _fingerprint((pod.namespace, pod.queued, pod.dormant, pod.partial, pod.metadata, pod.spec))
        self._pods[ref] = RunningPod(ref.name, node, self._specs.setdefault(key, PodSpec(pod)))

    def by_owner(self) -> dict[Ref, Owner]:
        """The highest whole template speaks for what is below it. A partial one is the last resort."""
        whole = {ref for ref, templates in self._templates.items() if not any(t.partial for t in templates)}
        found: dict[Ref, Owner] = defaultdict(Owner)
        for ref, pod in self._pods.items():
            chain = self._owners.chain(ref)
            found[chain[-1]].pods.append(pod._replace(templated=not whole.isdisjoint(chain)))
        for ref in sorted(self._templates, key=lambda ref: (ref not in whole, ref)):
            chain = self._owners.chain(ref)
            owner = found[chain[-1]]
            if whole.isdisjoint(chain[1:]) if ref in whole else not (owner.pods or owner.templates):
                owner.templates += (_at_next_start(template, owner.pods) for template in self._templates[ref])
        return dict(sorted(found.items()))


def _fingerprint(value: object) -> bytes:
    try:
        return memoryview(orjson.dumps(value)).tobytes()  # a copy, as orjson's own keeps its spare room
    except orjson.JSONEncodeError:  # half a surrogate pair, or an integer beyond 64 bits
        return ascii(value).encode()


def _may_start_pods(workload: Json) -> bool:
    if controller_of(workload.get("metadata")) and workload.get("kind") == "ReplicaSet":
        return bool(dig(workload, "spec", "replicas") != 0)  # else it is an earlier revision
    conditions = dig(workload, "status", "conditions")
    ended = (
        (text_at(c, "type") for c in conditions if text_at(c, "status") == "True")
        if isinstance(conditions, list)
        else ()
    )
    phases = (text_at(workload, "status", "phase"), text_at(workload, "status", "state", "phase"))
    return not any(state in _ENDINGS for state in (*ended, *phases))


def _at_next_start(template: Template, pods: list[RunningPod]) -> Template:
    """The webhook gives a template the benefit of doubts that the pod made of it does not get."""
    starts_here = template.kind != "DaemonSet" and "managedBy" not in template.dormant
    made = replace(template, owned=False, is_pod=not (template.queued or template.partial))
    made.dormant = "" if starts_here else template.dormant
    # A rule may select by a label that the controller adds, such as job-name.
    labels = [dig(spec.template.metadata, "labels") for spec in dict.fromkeys(pod.spec for pod in pods)]
    own = dig(template.metadata, "labels") or {}
    if labels and all(isinstance(each, dict) for each in (own, *labels)) and isinstance(template.metadata, dict | None):
        common = {key: value for key, value in labels[0].items() if all(each.get(key) == value for each in labels)}
        made.metadata = {**(template.metadata or {}), "labels": common | own}
    return made
