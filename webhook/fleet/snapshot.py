"""Everything that the webhook knows of a cluster, and the files that `--nodes` reads it from."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from webhook.files.document import MAX_DUMP_BYTES, Document, InputError
from webhook.files.reader import read_all
from webhook.fleet.remembered import Seen, read_seen, seen_to_json
from webhook.kube.fields import Json, MalformedField, as_text, dig, mapping, mappings, sequence, text, text_at, text_map
from webhook.kube.node import Node, node_to_json, read_node
from webhook.policy.policy import OWN_NAMESPACE
from webhook.text import quote, suggestion
from webhook.workloads.templates import group_of

API_VERSION, KIND = "gpu-policy/v1", "FleetSnapshot"
AUTOSCALER_STATUS = "cluster-autoscaler-status"
KARPENTER, CLUSTER_AUTOSCALER = "Karpenter", "cluster-autoscaler"


@dataclass(slots=True)
class Snapshot:
    nodes: dict[str, Node] = field(default_factory=dict)
    remembered: list[Seen] = field(default_factory=list)
    namespaces: dict[str, dict[str, str]] = field(default_factory=dict)
    autoscalers: set[str] = field(default_factory=set)
    startup_taints: set[str] = field(default_factory=set)  # keys that Karpenter's NodePools call transient
    dra_resources: set[str] = field(default_factory=set)
    own_namespace: str = OWN_NAMESPACE
    stale: bool = False  # the API server has been out of reach for too long

    def add(self, obj: Json) -> bool:
        """Takes in what an object says about the fleet, and returns whether it says anything."""
        kind, name = obj.get("kind"), text_at(obj, "metadata", "name")
        if kind == "Node" and not group_of(obj):
            self.nodes[name or f"node-{len(self.nodes) + 1}"] = read_node(obj)
        elif kind == "Namespace":
            self.namespaces[name] = namespace_labels(obj)
        elif kind == "NodePool" and group_of(obj) == "karpenter.sh":
            self.autoscalers.add(KARPENTER)
            self.startup_taints.update(startup_taints(obj))
        elif kind == "ConfigMap" and name == AUTOSCALER_STATUS:
            self.autoscalers.add(CLUSTER_AUTOSCALER)
        elif kind == "DeviceClass":
            self.dra_resources.update(served_resources(obj))
        elif kind == KIND:
            self._add_snapshot(obj)
        else:
            return False
        return True

    def _add_snapshot(self, obj: Json) -> None:
        if obj.get("apiVersion") != API_VERSION:
            problem = f"is {quote(obj.get('apiVersion'))}, but this release reads {API_VERSION}"
            raise MalformedField(("apiVersion",), problem)
        known = Snapshot().to_json()
        for key in obj.keys() - known.keys():
            raise MalformedField((key,), f"is not a field of a {KIND}. {suggestion(key, known)}")
        for index, item in enumerate(mappings(obj, "nodes", ())):
            try:
                self.add({**item, "kind": "Node"})
            except MalformedField as error:
                raise MalformedField(("nodes", index, *error.path), error.problem) from None
        self.remembered += read_seen(obj, "remembered")
        namespaces = mapping(obj, "namespaces", ())
        self.namespaces.update({name: text_map(namespaces, name, ("namespaces",)) for name in namespaces})
        lists = {
            "autoscalers": self.autoscalers,
            "startupTaints": self.startup_taints,
            "draResources": self.dra_resources,
        }
        for key, names in lists.items():
            names.update(as_text(item, (key,)) for item in sequence(obj, key, ()))
        self.own_namespace = text(obj, "webhookNamespace", ()) or self.own_namespace

    def to_json(self) -> Json:
        return {
            "apiVersion": API_VERSION,
            "kind": KIND,
            "webhookNamespace": self.own_namespace,
            "autoscalers": sorted(self.autoscalers),
            "startupTaints": sorted(self.startup_taints),
            "draResources": sorted(self.dra_resources),
            "namespaces": dict(sorted(self.namespaces.items())),
            "nodes": [node_to_json(self.nodes[name]) for name in sorted(self.nodes)],
            "remembered": [seen_to_json(seen) for seen in self.departed()],
        }

    def departed(self) -> list[Seen]:
        """The remembered nodes that are not there now as they were."""
        return [seen for seen in self.remembered if self.nodes.get(seen.node.name) != seen.node]


def namespace_labels(obj: Json) -> dict[str, str]:
    return text_map(mapping(obj, "metadata", ()), "labels", ("metadata",))


def startup_taints(node_pool: Json) -> frozenset[str]:
    taints = dig(node_pool, "spec", "template", "spec", "startupTaints")
    return frozenset(text_at(taint, "key") for taint in taints) if isinstance(taints, list) else frozenset()


def served_resources(device_class: Json) -> frozenset[str]:
    return frozenset(filter(None, [text_at(device_class, "spec", "extendedResourceName")]))


def load_snapshot(path: str) -> Snapshot:
    return snapshot_of(read_all(path, MAX_DUMP_BYTES, dump=True))


def snapshot_of(documents: Iterable[Document]) -> Snapshot:
    snapshot, useful, other = Snapshot(), False, None
    for document in documents:
        try:
            useful = snapshot.add(document.value) or useful
        except MalformedField as error:
            raise document.error(error.path, str(error)) from None
        other = other or document
    if other and not useful:
        cause = "there are no Nodes here. Give what `kubectl get nodes -o yaml` or `gpu-policy fleet -o yaml` prints"
        raise InputError(other.file, other.line, cause)
    return snapshot
