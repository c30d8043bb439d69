"""Finds the pod specs in an object of any kind, by their shape."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from webhook.kube.fields import FieldPath, Json, dig, text_at
from webhook.workloads.fragments import has_directive, lacks_image, what_it_sets
from webhook.workloads.pod_labels import labels_added_by_kubernetes

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"

_BUILT_IN_GROUPS = ("", "apps", "batch")
# Their operators merge what is written with a runtime or with defaults.
_COMPLETING_GROUPS = ("serving.kserve.io", "serving.kubeflow.org", "trainer.kubeflow.org")
# Their operators copy the object's own labels and annotations to its pods.
_PROPAGATING_KINDS = ("Notebook", "InferenceService")
# These describe, limit or match pods, in the same words as a pod spec.
_DESCRIBING_GROUPS = ("apiextensions.k8s.io", "kyverno.io", "gatekeeper.sh", "karpenter.sh", "resource.k8s.io")
_DESCRIBING_KINDS = ("Claim", "Quota", "LimitRange", "PodMetrics")
# Their lone resources maps go into a container as they are.
_VERBATIM_GROUPS = (*_COMPLETING_GROUPS, "argoproj.io")
_NATIVE_RESOURCES = ("cpu", "memory", "ephemeral-storage", "hugepages-")
# Any other value of managedBy hands the workload to another cluster.
_LOCAL_CONTROLLERS = (
    "kubernetes.io/job-controller",
    "jobset.sigs.k8s.io/jobset-controller",
    "kubeflow.org/training-operator",
    "kubeflow.org/mpi-operator",
    "trainer.kubeflow.org/trainjob-controller",
    "ray.io/kuberay-operator",
)


@dataclass(slots=True)
class Template:
    """A Pod, a pod template, or a lone resources map, with what its surroundings say about it."""

    kind: str
    namespace: str
    name: str
    path: FieldPath
    spec: Json
    metadata: Any
    metadata_path: FieldPath
    is_pod: bool = False
    built_in: bool = True  # nothing fills in {{...}} in Kubernetes' own kinds
    partial: bool = False  # a base manifest or an operator supplies the rest
    resources_only: bool = False  # `spec` is a resources map
    owned: bool = False  # a controller made this workload from one that was judged already
    queued: bool = False
    dormant: str = ""  # why its pods need no node of this cluster now
    added_labels: dict[str, str] = field(default_factory=dict)  # what Kubernetes' controller puts on each pod
    outer_metadata: list[tuple[FieldPath, Json]] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"

    def as_pod(self) -> Json:
        """The Pod that a patch applies to."""
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": self.metadata, "spec": self.spec}
        return pod if self.is_pod else {**pod, "metadata": self.metadata or {}}


def controller_of(metadata: Any) -> Json | None:
    owners = dig(metadata, "ownerReferences")
    return next((o for o in owners if dig(o, "controller") is True), None) if isinstance(owners, list) else None


def group_of(obj: Json) -> str:
    return text_at(obj, "apiVersion").rpartition("/")[0]


def namespace_of(obj: Json, default: str) -> str:
    """Empty for ClusterTrainingRuntime and its like, whose pods may be in any namespace."""
    kind = text_at(obj, "kind")
    return text_at(obj, "metadata", "namespace") or (
        "" if kind.startswith("Cluster") and kind != "Cluster" else default
    )


def find_templates(obj: Json, default_namespace: str, fragment: bool = False) -> list[Template]:
    """`fragment` says that the object is known to be a patch."""
    kind, group, metadata = text_at(obj, "kind"), group_of(obj), obj.get("metadata")
    namespace = namespace_of(obj, default_namespace)
    name = text_at(metadata, "name") or text_at(metadata, "generateName")
    if kind == "Pod" and not group:
        spec = obj.get("spec")
        return [_pod(namespace, name, metadata, spec, fragment)] if isinstance(spec, dict) else []
    if group.endswith(_DESCRIBING_GROUPS) or kind.endswith(_DESCRIBING_KINDS):
        return []
    roots = [key for key in obj if key not in ("metadata", "status")] if kind else ["spec"]
    found = []
    for root in roots:
        for path, value, parents in _search(obj.get(root), (root,), [((), obj)]):
            template = Template(kind, namespace, name, path, value, None, (*path[:-1], "metadata"))
            template.built_in = group in _BUILT_IN_GROUPS and bool(kind)
            template.owned = controller_of(metadata) is not None
            template.resources_only = not _is_pod_spec(value)
            if template.resources_only and group not in _VERBATIM_GROUPS and _is_dialect(value):
                continue
            template.partial = template.resources_only or not kind or group in _COMPLETING_GROUPS
            if fragment or lacks_image(value) or has_directive(value):
                template.partial, template.spec = True, what_it_sets(value)
            template.added_labels = labels_added_by_kubernetes(obj) if template.built_in else {}
            _read_surroundings(template, parents)
            found.append(template)
    return found


def _pod(namespace: str, name: str, metadata: Any, spec: Json, fragment: bool) -> Template:
    pod = Template("Pod", namespace, name, ("spec",), spec, metadata, ("metadata",), is_pod=True)
    if fragment or lacks_image(spec):
        pod.partial, pod.spec = True, what_it_sets(spec)
    pod.queued = _is_queued(metadata) or any(text_at(g, "name").startswith("kueue.") for g in gates(spec))
    if dig(controller_of(metadata), "kind") == "DaemonSet":
        pod.dormant = "a DaemonSet waits for its nodes"
    return pod


def gates(spec: Json) -> list[Any]:
    found = spec.get("schedulingGates")
    return found if isinstance(found, list) else []


_Parents = list[tuple[FieldPath, Json]]


def _search(value: Any, path: FieldPath, parents: _Parents) -> Iterator[tuple[FieldPath, Json, _Parents]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _search(item, (*path, index), parents)
    elif isinstance(value, dict):
        if _is_resources(path[-1], value):
            yield path, value, parents
            return
        is_spec = _is_pod_spec(value)
        if is_spec:
            yield path, value, parents
        for key, item in value.items():
            # KServe inlines a pod spec beside a model and a worker spec, so the search goes on inside one.
            if isinstance(item, dict | list) and not (is_spec and key in ("containers", "initContainers", "resources")):
                yield from _search(item, (*path, key), [*parents, (path, value)])


def _is_pod_spec(value: Json) -> bool:
    containers = value.get("containers")
    return isinstance(containers, list) and any(
        isinstance(item, dict) and not item.keys().isdisjoint(("name", "image", "resources")) for item in containers
    )


def _is_resources(key: str | int, value: Json) -> bool:
    named = isinstance(key, str) and (key.startswith("resources") or key.endswith("Resources"))
    return named and any(isinstance(value.get(side), dict) for side in ("limits", "requests"))


def _is_dialect(resources: Json) -> bool:
    """A name that no container may have, such as `gpu` or `storage`, shows that an operator translates the map."""
    sides = (resources.get("limits"), resources.get("requests"))
    names = (name for side in sides if isinstance(side, dict) for name in side)
    return any("/" not in name and not name.startswith(_NATIVE_RESOURCES) for name in names)


def _is_queued(metadata: Any) -> bool:
    labels = dig(metadata, "labels")
    marks = (QUEUE_LABEL, "kueue.x-k8s.io/managed", "kueue.x-k8s.io/podset")
    return (isinstance(labels, dict) and not labels.keys().isdisjoint(marks)) or bool(
        dig(metadata, "annotations", "kueue.x-k8s.io/workload")
    )


def _read_surroundings(template: Template, parents: _Parents) -> None:
    root, (holder_path, holder) = parents[0][1], parents[-1]
    inlined = isinstance(template.spec.get("annotations") or template.spec.get("labels"), dict)
    if holder_path and not template.resources_only and (template.path[-1] == "spec" or not inlined):
        template.metadata = holder.get("metadata")
    elif inlined:
        template.metadata, template.metadata_path = template.spec, template.path  # beside the containers
    propagates = template.kind in _PROPAGATING_KINDS or not holder_path
    if propagates and not template.metadata:
        template.metadata, template.metadata_path = root.get("metadata"), ("metadata",)
    elif propagates:
        template.metadata = _layered(root.get("metadata"), template.metadata)
    for path, parent in parents:
        metadata = parent.get("metadata")
        template.queued = template.queued or _is_queued(metadata)
        if isinstance(metadata, dict) and metadata is not template.metadata and not propagates:
            template.outer_metadata.append(((*path, "metadata"), metadata))
        unstated = parent.get("minReplicas") if "groupName" in parent else None  # a Ray group starts at its minimum
        if parent.get("replicas", unstated) == 0 or parent.get("parallelism") == 0:
            template.dormant = "it is scaled to zero"
        manager = text_at(parent, "managedBy") or text_at(parent, "runPolicy", "managedBy")
        if manager and manager not in _LOCAL_CONTROLLERS:
            template.dormant = "another cluster may run it (managedBy)"
        if parent.get("kind") == "DaemonSet":
            template.dormant = "a DaemonSet waits for its nodes"


def _layered(outer: Any, own: Any) -> Any:
    """A field of the wrong type stays as it is, to be reported."""
    if not isinstance(own, dict):
        return own
    layers = {key: (dig(outer, key) or {}, own.get(key) or {}) for key in ("labels", "annotations")}
    return {key: a | b if isinstance(a, dict) and isinstance(b, dict) else b for key, (a, b) in layers.items()}
