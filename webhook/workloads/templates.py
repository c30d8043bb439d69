"""Finds the pod specs in an object of any kind, by their structure."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from webhook.kube.fields import FieldPath, Json, dig, list_at, text_at
from webhook.kube.volumes import claim_template_names
from webhook.workloads.composed import ComposedPod, Place
from webhook.workloads.fragments import has_directive, lacks_image, what_it_sets
from webhook.workloads.identity import controller_of, group_of, name_of, namespaces_of, title_of
from webhook.workloads.kinds import KINDS
from webhook.workloads.kinds.kind import Count, Kind, unknown_kind
from webhook.workloads.limits import MAX_TEMPLATES, NESTED, Budget, TooLarge
from webhook.workloads.metadata import labels_added_by_kubernetes

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
# These are two of the reasons in `dormant`. Such a workload is not idle, so its queue's quota holds.
MANAGED_ELSEWHERE = "another cluster may run it (managedBy)"
QUEUED_ELSEWHERE = "its queue may send it to another cluster"
RUNS_ELSEWHERE = (MANAGED_ELSEWHERE, QUEUED_ELSEWHERE)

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
_OWN_RESOURCES = ("containers", "initContainers", "resources")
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
    namespace: str  # of its pods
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
    admitted: bool = False  # a Pod that has reached the API server, which applies LimitRanges and quotas itself
    queued: bool = False  # Kueue manages it
    queue: str = ""  # the LocalQueue that the outermost label names
    dormant: str = ""  # why its pods need no node of this cluster now
    added_labels: dict[str, str] = field(default_factory=dict)  # what Kubernetes' controller puts on each pod
    claim_templates: frozenset[str] = frozenset()  # a StatefulSet's, which replace the volumes of those names
    outer_metadata: list[tuple[FieldPath, Json]] = field(default_factory=list)  # what does not reach its pods
    count: Count | None = None  # None where its kind does not tell
    tentative: str = ""  # why no pod may ever be made of it as it is written, so that its errors only warn
    holder: FieldPath = ()  # of a composed spec: the mapping that stands for the pod
    origins: dict[FieldPath, FieldPath] = field(default_factory=dict)  # of the parts of a composed spec
    stored_in: str = ""  # the object's own namespace, if it sends its pods to another

    @property
    def title(self) -> str:
        return title_of(self.kind, self.stored_in or self.namespace, self.name)

    def written_at(self, path: FieldPath) -> FieldPath:
        """Returns the path at which the author wrote a field of the pod. It differs only in a composed spec."""
        for length in range(len(path), 0, -1):
            if origin := self.origins.get(path[:length]):
                return (*origin, *path[length:])
        return path

    def as_pod(self) -> Json:
        """Returns the Pod object that a patch applies to."""
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": self.metadata, "spec": self.spec}
        return pod if self.is_pod else {**pod, "metadata": self.metadata or {}}


def only_describes_pods(obj: Json) -> bool:
    """Returns whether the object is of a kind that uses a pod spec's words, and makes no pods."""
    return group_of(obj).endswith(_DESCRIBING_GROUPS) or text_at(obj, "kind").endswith(_DESCRIBING_KINDS)


def read_templates(obj: Json, default_namespace: str, fragment: bool) -> list[Template]:
    """Returns every pod template and lone resources map in the object. `fragment` says that it is a patch.

    Raises TooLarge, but never for a Pod: nothing would judge that later.
    """
    kind, group, metadata = text_at(obj, "kind"), group_of(obj), obj.get("metadata")
    (namespace, stored_in), name = namespaces_of(obj, default_namespace), name_of(obj)
    if kind == "Pod" and not group:
        spec = obj.get("spec")
        return [_pod(namespace, name, metadata, spec, fragment)] if isinstance(spec, dict) else []
    if only_describes_pods(obj):
        return []
    Budget().spend(len(obj))
    roots = [key for key in obj if key not in ("metadata", "status")] if kind else ["spec"]
    Budget().spend_on([obj.get(root) for root in roots])
    budget = Budget()  # for the templates: what several of them share is read once for each
    built_in, owned = group in _BUILT_IN_GROUPS and bool(kind), controller_of(metadata) is not None
    added_labels = labels_added_by_kubernetes(obj) if built_in else {}
    known = KINDS.get((group, kind)) or unknown_kind(group, kind)
    claim_templates = claim_template_names(obj)
    found: list[Template] = []
    for path, value, parents, composed in _pod_specs(obj, roots, known):
        if len(found) == MAX_TEMPLATES:
            raise TooLarge(f"it has more than {MAX_TEMPLATES:,} pod templates")
        budget.spend_on([value, composed and composed.metadata])
        budget.spend(sum(_cost_of_surrounding(parent) for _, parent in parents))
        template = Template(kind, namespace, name, path, value, None, (*path[:-1], "metadata"), stored_in=stored_in)
        template.built_in, template.owned, template.added_labels = built_in, owned, added_labels
        template.resources_only = not (composed or _is_pod_spec(value))
        template.partial = template.resources_only or not kind or group in _COMPLETING_GROUPS
        if fragment or lacks_image(value) or has_directive(value):
            template.partial, template.spec = True, what_it_sets(value)
        template.count = known.count_at(composed.holder if composed else path, obj)
        template.tentative = known.tentative(obj) if known.tentative else ""
        template.claim_templates = claim_templates
        _read_surroundings(template, parents)
        if composed:
            _read_composed(template, composed)
        if template.tentative:
            template.dormant, template.count = template.tentative, Count(0, 0, 0)
        found.append(template)
    return found


def _read_composed(template: Template, composed: ComposedPod) -> None:
    """Fills in the template from the pod that its kind has composed."""
    template.metadata, template.metadata_path = composed.metadata, composed.metadata_path
    template.origins, template.holder = composed.origins, composed.holder
    template.partial, template.tentative = True, template.tentative or composed.tentative
    template.queued = template.queued or _is_queued(composed.metadata)
    template.queue = template.queue or text_at(composed.metadata, "labels", QUEUE_LABEL)
    if composed.has_runtime:
        template.outer_metadata = []  # KServe copies it, and a TrainJob's place for it depends on the release


def _pod(namespace: str, name: str, metadata: Any, spec: Json, fragment: bool) -> Template:
    """Returns the template of a Pod object."""
    pod = Template("Pod", namespace, name, ("spec",), spec, metadata, ("metadata",), is_pod=True)
    if fragment or lacks_image(spec):
        pod.partial = True
        with suppress(TooLarge):  # no patch is that large, so it has no directives to leave out
            Budget().spend_on(spec)
            pod.spec = what_it_sets(spec)
    pod.admitted = bool(dig(metadata, "uid"))
    pod.queued = _is_queued(metadata) or any(text_at(g, "name").startswith("kueue.") for g in gates(spec) if g)
    if pod.queued:
        pod.queue = text_at(metadata, "labels", QUEUE_LABEL)
    if dig(controller_of(metadata), "kind") == "DaemonSet":
        pod.dormant = "a DaemonSet waits for its nodes"
    return pod


def read_created_pod(pod: Json, default_namespace: str) -> Template | None:
    """Returns a Pod that has reached the API server, which nothing will complete. It is None if it has no spec."""
    if not isinstance(spec := pod.get("spec"), dict):
        return None
    metadata = pod.get("metadata")
    template = _pod(text_at(metadata, "namespace") or default_namespace, name_of(pod), metadata, spec, fragment=False)
    template.admitted, template.partial = True, False
    return template


def gates(spec: Json) -> list[Any]:
    """Returns the entries of spec.schedulingGates."""
    return list_at(spec, "schedulingGates")


_Parents = list[tuple[FieldPath, Json]]  # the mappings around a value, outermost first, with their paths


def _pod_specs(
    obj: Json, roots: list[str], kind: Kind
) -> Iterator[tuple[FieldPath, Json, _Parents, ComposedPod | None]]:
    """Yields the pods that the kind composes, and then what else looks like a pod spec or a resources map.

    Each comes as its path, its value, its parents, and its ComposedPod if it has one.
    """
    taken: set[FieldPath] = set()  # the parts that went into a composed pod
    wholes: set[FieldPath] = set()  # the places that stand for a composed pod
    if kind.compose:
        for pod in kind.compose(Place(obj, (), Budget())):
            taken.update(pod.origins.values())
            wholes.update((pod.holder, pod.path))
            yield pod.path, pod.spec, list(mappings_along(obj, pod.holder)), pod
    for path, value, parents in _search(obj, roots, kind.group in _VERBATIM_GROUPS):
        if path not in wholes and path[:-1] not in taken:
            yield path, value, parents, None


def mappings_along(obj: Json, path: FieldPath) -> Iterator[tuple[FieldPath, Json]]:
    """Yields each mapping and its path, from the object down to the end of the path, as far as it exists."""
    value: Any = obj
    yield (), obj
    for depth, key in enumerate(path, 1):
        value = value[key] if isinstance(value, list) and isinstance(key, int) else dig(value, str(key))
        if isinstance(value, dict):
            yield path[:depth], value


def _search(obj: Json, roots: list[str], verbatim: bool) -> Iterator[tuple[FieldPath, Json, _Parents]]:
    """Yields each pod spec and lone resources map, with its path and parents, in the order of the document.

    A map that an operator seems to translate is left out, unless `verbatim`. One path and one list of parents are kept,
    and copied only for a find.
    """
    path: list[str | int] = []
    parents: list[tuple[int, Json]] = [(0, obj)]
    open_levels: list[Iterator[tuple[Any, Any]]] = [((root, obj.get(root)) for root in roots)]
    while open_levels:
        for key, value in open_levels[-1]:
            if not (value and isinstance(value, NESTED)):
                continue
            children: Iterator[tuple[Any, Any]] = enumerate(value)
            if isinstance(value, dict):
                is_resources = ("limits" in value or "requests" in value) and _is_resources(key, value)
                children = iter(value.items())
                is_spec = "containers" in value and _is_pod_spec(value)
                if is_spec or (is_resources and (verbatim or not _is_translated(value))):
                    yield (*path, key), value, [(tuple(path[:depth]), parent) for depth, parent in parents]
                if is_resources:
                    continue
                if is_spec:
                    # KServe inlines a pod spec beside a model and a worker spec, so the search goes on inside one.
                    children = (item for item in children if item[0] not in _OWN_RESOURCES)
                parents.append((len(open_levels), value))
            path.append(key)
            open_levels.append(children)
            break
        else:
            open_levels.pop()
            if parents[-1][0] == len(open_levels):
                parents.pop()
            del path[-1:]


def _cost_of_surrounding(parent: Json) -> int:
    """Returns what a parent costs each template under it, which is judged with its labels and annotations."""
    maps = (dig(parent, "metadata", "labels"), dig(parent, "metadata", "annotations"))
    return 8 + sum(len(found) for found in maps if isinstance(found, dict))


def _is_pod_spec(value: Json) -> bool:
    containers = (item for item in list_at(value, "containers") if isinstance(item, dict))
    return any(not item.keys().isdisjoint(("name", "image", "resources")) for item in containers)


def _is_resources(key: str | int, value: Json) -> bool:
    named = isinstance(key, str) and (key.startswith("resources") or key.endswith("Resources"))
    return named and any(isinstance(value.get(side), dict) for side in ("limits", "requests"))


def _is_translated(resources: Json) -> bool:
    """Returns whether an operator translates the map before a container gets it.

    That shows in a name that no container may have, such as `gpu` or `storage`.
    """
    sides = (resources.get("limits"), resources.get("requests"))
    names = (name for side in sides if isinstance(side, dict) for name in side)
    return any("/" not in name and not name.startswith(_NATIVE_RESOURCES) for name in names)


def _is_queued(metadata: Any) -> bool:
    """Returns whether a label or an annotation hands the object to Kueue."""
    labels = dig(metadata, "labels")
    marks = (QUEUE_LABEL, "kueue.x-k8s.io/managed", "kueue.x-k8s.io/podset")
    is_labelled = isinstance(labels, dict) and any(mark in labels for mark in marks)
    return is_labelled or bool(dig(metadata, "annotations", "kueue.x-k8s.io/workload"))


def _read_surroundings(template: Template, parents: _Parents) -> None:
    """Fills in the template's metadata, and whether it is queued or dormant, from the mappings around it."""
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
    if template.count and not template.count.at_once:
        template.dormant = "it is scaled to zero"
    for path, parent in parents:
        metadata = parent.get("metadata")
        template.queued = template.queued or _is_queued(metadata)
        template.queue = template.queue or text_at(metadata, "labels", QUEUE_LABEL)
        if isinstance(metadata, dict) and metadata is not template.metadata and not propagates:
            template.outer_metadata.append(((*path, "metadata"), metadata))
        unstated = parent.get("minReplicas") if "groupName" in parent else None  # a Ray group starts at its minimum
        if not template.count and (parent.get("replicas", unstated) == 0 or parent.get("parallelism") == 0):
            template.dormant = "it is scaled to zero"
        manager = text_at(parent, "managedBy") or text_at(parent, "runPolicy", "managedBy")
        if manager and manager not in _LOCAL_CONTROLLERS:
            template.dormant = MANAGED_ELSEWHERE
        if parent.get("kind") == "DaemonSet":
            template.dormant = "a DaemonSet waits for its nodes"


def _layered(outer: Any, own: Any) -> Any:
    """Returns the outer labels and annotations with the template's own on top.

    A field of the wrong type stays as it is, to be reported.
    """
    if not isinstance(own, dict):
        return own
    layers = {key: (dig(outer, key) or {}, own.get(key) or {}) for key in ("labels", "annotations")}
    return {key: a | b if isinstance(a, dict) and isinstance(b, dict) else b for key, (a, b) in layers.items()}
