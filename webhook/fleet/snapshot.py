"""Holds everything that the webhook knows of a cluster, and reads it from the files that `--nodes` names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from webhook.autoscalers.karpenter.labels import KARPENTER
from webhook.autoscalers.signs import CLUSTER_AUTOSCALER
from webhook.files.document import MAX_DUMP_BYTES, Document, InputError
from webhook.files.reader import read_all
from webhook.fleet.remembered import Seen, as_remembered, read_seen, seen_to_json
from webhook.kube.fields import (
    FieldPath,
    Json,
    MalformedField,
    as_text,
    dig,
    mapping,
    mappings,
    sequence,
    text,
    text_at,
    text_map,
)
from webhook.kube.node import Node, node_to_json, read_node
from webhook.policy.policy import OWN_NAMESPACE
from webhook.sources import SOURCES
from webhook.sources.cluster_autoscaler import STATUS, shows_autoscaler
from webhook.sources.dra import DEVICE_CLASSES
from webhook.sources.karpenter import NODE_POOLS
from webhook.sources.source import Collection, key_of
from webhook.text import nearest, quote, suggestion
from webhook.workloads.identity import group_of

API_VERSION, KIND = "gpu-policy/v1", "FleetSnapshot"
REMEMBERED_SHAPES = "remembered-shapes"  # this is not a source, but its ConfigMap can fail as a source does

TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"  # in UTC, so times compare as text
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", re.ASCII)

T = TypeVar("T")
_SOURCE_OF = {collection: source for source in SOURCES for collection in source.collections}
_SUPPLIERS = {REMEMBERED_SHAPES, *(source.name for source in SOURCES if source.supplies_nodes)}
_KINDS = [("", "Node"), ("", "Namespace"), *((collection.group, collection.kind) for collection in _SOURCE_OF)]
_OPTIONAL_FIELDS = ("takenAt", "sources", "policy")  # a file leaves these out when they are empty
_NOTHING: Mapping[str, Any] = {}


@dataclass(slots=True)
class Snapshot:
    """A cluster's nodes, namespaces and other objects at one moment, with what could not be read."""

    nodes: dict[str, Node] = field(default_factory=dict)
    remembered: list[Seen] = field(default_factory=list)
    namespaces: dict[str, dict[str, str]] = field(default_factory=dict)
    autoscalers: set[str] = field(default_factory=set)
    startup_taints: set[str] = field(default_factory=set)  # keys that Karpenter's NodePools call transient
    dra_resources: set[str] = field(default_factory=set)  # extended resources that a DeviceClass serves
    own_namespace: str = OWN_NAMESPACE
    taken_at: str = field(default="", compare=False)  # set only for a snapshot that is written to a file
    policy_text: str = ""  # likewise, with `fleet --with-policy`
    stale: bool = False  # the API server has been out of reach for too long
    failing: set[str] = field(default_factory=set)  # sources that may have objects which we cannot see
    ignored: frozenset[str] = frozenset()  # the sources that the policy says not to read
    known: set[Collection[Any]] = field(default_factory=set)  # the kinds that have been listed; see `knows`
    # For a known kind, the namespaces with an object that `values` lacks, because it is malformed or past a limit.
    unread_namespaces: dict[Collection[Any], frozenset[str]] = field(default_factory=dict)
    outdated: frozenset[Collection[Any]] = frozenset()  # kinds that an older release's snapshot has only in part
    values: dict[Collection[Any], Any] = field(default_factory=dict)  # see `objects`
    # What the values were read from, for `to_json`. The server, which writes no snapshot, keeps none.
    kept: dict[Collection[Any], dict[str, Json]] = field(default_factory=dict)
    unstored: set[tuple[Collection[Any], str]] = field(default_factory=set)  # applied in a file, not in the cluster

    def objects(self, collection: Collection[T]) -> Mapping[str, T]:
        """Returns the objects of a kind, by "namespace/name" or "name".

        In the server it is the same mapping until one of them changes.
        """
        found: Mapping[str, T] = self.values.get(collection, _NOTHING)
        return found

    def knows(self, collection: Collection[Any]) -> bool:
        """Returns whether `objects` has all that there are. It has not if the kind is absent, ignored or failing."""
        return collection in self.known and _SOURCE_OF[collection].name not in self.failing

    def has_unread(self, collection: Collection[Any], namespace: str) -> bool:
        """Returns whether the namespace has an object of this kind that `objects` lacks, because it cannot be read."""
        return namespace in self.unread_namespaces.get(collection, ())

    def lacks(self, collection: Collection[Any], key: str) -> bool:
        """Returns whether the cluster is known to have no object of this kind under the key."""
        is_listed = self.knows(collection) and collection not in self.outdated
        return (
            is_listed and key not in self.objects(collection) and not self.has_unread(collection, key.partition("/")[0])
        )

    def has_all_fields(self, collection: Collection[Any], key: str) -> bool:
        """Returns whether a field that the object lacks is really unset, and not left out by an older snapshot."""
        return collection not in self.outdated or (collection, key) in self.unstored

    @property
    def unread_suppliers(self) -> list[str]:
        """Returns the failing sources that might have given a pod somewhere to run."""
        return sorted(self.failing & _SUPPLIERS)

    def add(self, obj: Json) -> bool:
        """Takes in what an object says about the fleet, and returns whether it says anything."""
        kind, name = obj.get("kind"), text_at(obj, "metadata", "name")
        if kind == "Node" and not group_of(obj):
            self.nodes[name or f"node-{len(self.nodes) + 1}"] = read_node(obj)
        elif kind == "Namespace":
            self.namespaces[name] = namespace_labels(obj)
        elif kind == KIND:
            self._add_snapshot(obj)
        elif collection := self.apply(obj, "kube-system" if STATUS.holds(obj) else "default", stored=True):
            self.known.add(collection)
        else:
            return False
        return True

    def apply(self, obj: Json, namespace: str = "default", stored: bool = False) -> Collection[Any] | None:
        """Takes in one object, as kubectl would apply it, and returns its collection, or None if it is not read.

        One object tells nothing of the others of its kind. `stored` says that the cluster already has it.
        """
        collection = collection_of(obj)
        if not collection or _SOURCE_OF[collection].name in self.ignored:
            return None
        kept = collection.keep(obj, namespace)
        key, value = key_of(kept), collection.read(kept)
        if not stored:
            self.unstored.add((collection, key))
        if value is None:
            for held in (self.values, self.kept):
                held.get(collection, {}).pop(key, None)
        else:
            self.values.setdefault(collection, {})[key] = value
            self.kept.setdefault(collection, {})[key] = kept
            self._summarize(collection, {key: value})
        return collection

    def set_objects(self, collection: Collection[T], objects: Mapping[str, T]) -> None:
        """Takes in all the objects of a kind. It keeps that very mapping, so caches can compare it by identity."""
        self.known.add(collection)
        if objects:
            self.values[collection] = objects
        self._summarize(collection, objects)

    def _summarize(self, collection: Collection[Any], objects: Mapping[str, Any]) -> None:
        """Fills the fields that a FleetSnapshot may have without the objects behind them."""
        if collection is NODE_POOLS:
            for pool in objects.values():
                self.autoscalers.add(KARPENTER)
                self.startup_taints.update(pool.startup_taints)
        elif collection is STATUS and shows_autoscaler(objects):
            self.autoscalers.add(CLUSTER_AUTOSCALER)
        elif collection is DEVICE_CLASSES:
            self.dra_resources.update(filter(None, (each.extended_resource for each in objects.values())))

    def copy(self) -> "Snapshot":
        """Returns a copy that can be added to. The objects themselves are shared."""
        plain = ("nodes", "remembered", "namespaces", "autoscalers", "startup_taints", "dra_resources", "failing")
        return replace(
            self,
            **{name: getattr(self, name).copy() for name in (*plain, "known", "unread_namespaces", "unstored")},
            values={collection: dict(objects) for collection, objects in self.values.items()},
            kept={collection: dict(objects) for collection, objects in self.kept.items()},
        )

    def without(self, sources: Iterable[str]) -> "Snapshot":
        """Returns the snapshot as a policy with these `ignoreSources` sees it. It shares data, so do not add to it."""
        ignored = self.ignored.union(sources)
        if ignored == self.ignored:
            return self
        left = {collection for collection, source in _SOURCE_OF.items() if source.name not in ignored}
        return replace(
            self,
            ignored=ignored,
            failing=self.failing - ignored,
            known=self.known & left,
            unread_namespaces={kind: names for kind, names in self.unread_namespaces.items() if kind in left},
            values={collection: objects for collection, objects in self.values.items() if collection in left},
            kept={collection: objects for collection, objects in self.kept.items() if collection in left},
        )

    def _add_snapshot(self, obj: Json) -> None:
        """Takes in a FleetSnapshot, as `to_json` writes it."""
        if obj.get("apiVersion") != API_VERSION:
            problem = f"is {quote(obj.get('apiVersion'))}, but this release reads {API_VERSION}"
            raise MalformedField(("apiVersion",), problem)
        _check_keys(obj, [*Snapshot().to_json(), *_OPTIONAL_FIELDS], (), f"a field of a {KIND}")
        self._add_all(obj, "nodes", (), {"kind": "Node"})
        self._add_sources(mapping(obj, "sources", ()))
        self.remembered += read_seen(obj, "remembered")
        namespaces = mapping(obj, "namespaces", ())
        self.namespaces.update({name: text_map(namespaces, name, ("namespaces",)) for name in namespaces})
        self.autoscalers.update(_texts(obj, "autoscalers", ()))
        self.startup_taints.update(_texts(obj, "startupTaints", ()))
        self.dra_resources.update(_texts(obj, "draResources", ()))
        self.own_namespace = text(obj, "webhookNamespace", ()) or self.own_namespace
        self.policy_text = text(obj, "policy", ()) or self.policy_text
        if taken_at := text(obj, "takenAt", ()):
            if not _TIME.fullmatch(taken_at):
                raise MalformedField(("takenAt",), f"is {quote(taken_at)}, not a time such as 2027-03-01T12:00:00Z")
            self.taken_at = min(taken_at, self.taken_at or taken_at)

    def _add_sources(self, sources: Json) -> None:
        """Takes in the field `sources` of a FleetSnapshot."""
        _check_keys(
            sources, ["failing", "objects", "revisions", "unreadNamespaces"], ("sources",), f"a field of a {KIND}"
        )
        failing = _texts(sources, "failing", ("sources",))
        _check_keys(failing, [*_SUPPLIERS, *(source.name for source in SOURCES)], ("sources", "failing"), "a source")
        self.failing.update(set(failing) - self.ignored)
        lists, path = mapping(sources, "objects", ("sources",)), ("sources", "objects")
        unread, unread_path = mapping(sources, "unreadNamespaces", ("sources",)), ("sources", "unreadNamespaces")
        for titles, at in ((lists, path), (unread, unread_path)):
            _check_keys(titles, [collection.title for collection in _SOURCE_OF], at, "a kind that this release reads")
        for collection, source in _SOURCE_OF.items():
            if collection.title in lists and source.name not in self.ignored:
                self.known.add(collection)
                if collection.revision > 1 and dig(sources, "revisions", collection.title) != collection.revision:
                    self.outdated |= {collection}
                self._add_all(lists, collection.title, path, {"kind": collection.kind})
                if names := sequence(unread, collection.title, unread_path):
                    self.unread_namespaces[collection] = frozenset(as_text(name, unread_path) for name in names)

    def _add_all(self, parent: Json, key: str, path: FieldPath, implied: Json) -> None:
        """Takes in each item of the list `parent[key]`, with the `implied` fields set on it."""
        for index, item in enumerate(mappings(parent, key, path)):
            try:
                if not self.add(item | implied):
                    raise MalformedField((), f"is not one of {key}")
            except MalformedField as error:
                raise MalformedField((*path, key, index, *error.path), error.problem) from None

    def to_json(self) -> Json:
        """Returns the snapshot as a FleetSnapshot, which `add` reads back."""
        kept = {collection.title: self.kept.get(collection, {}) for collection in _SOURCE_OF if self.knows(collection)}
        lists = {title: [objects[key] for key in sorted(objects)] for title, objects in kept.items()}
        namespaces = self.unread_namespaces
        unread = {kind.title: sorted(namespaces[kind]) for kind in _SOURCE_OF if kind in namespaces}
        current = (kind for kind in _SOURCE_OF if kind.title in lists and kind not in self.outdated)
        revisions = {kind.title: kind.revision for kind in current if kind.revision > 1}
        parts = {"failing": sorted(self.failing), "objects": lists, "revisions": revisions, "unreadNamespaces": unread}
        fields = {
            "apiVersion": API_VERSION,
            "kind": KIND,
            "takenAt": self.taken_at,
            "webhookNamespace": self.own_namespace,
            "autoscalers": sorted(self.autoscalers),
            "startupTaints": sorted(self.startup_taints),
            "draResources": sorted(self.dra_resources),
            "namespaces": dict(sorted(self.namespaces.items())),
            "nodes": [node_to_json(self.nodes[name]) for name in sorted(self.nodes)],
            "remembered": [seen_to_json(seen) for seen in self.departed()],
            "sources": {key: value for key, value in parts.items() if value},
            "policy": self.policy_text,
        }
        return {key: value for key, value in fields.items() if value or key not in _OPTIONAL_FIELDS}

    def departed(self) -> list[Seen]:
        """Returns the remembered nodes that are gone or have changed."""
        pairs = ((seen, self.nodes.get(seen.node.name)) for seen in self.remembered)
        return [seen for seen, live in pairs if not live or as_remembered(live) != as_remembered(seen.node)]


def namespace_labels(obj: Json) -> dict[str, str]:
    return text_map(mapping(obj, "metadata", ()), "labels", ("metadata",))


def collection_of(obj: Json) -> Collection[Any] | None:
    """Returns the collection that the object belongs to, or None if no source reads it."""
    return next((collection for collection in _SOURCE_OF if collection.holds(obj)), None)


def _texts(parent: Json, key: str, path: FieldPath) -> list[str]:
    return [as_text(item, (*path, key)) for item in sequence(parent, key, path)]


def _check_keys(keys: Iterable[str], allowed: list[str], path: FieldPath, what: str) -> None:
    """Raises MalformedField for a key that is not allowed. `what` says what such a key should have been."""
    for key in keys:
        if key not in allowed:
            raise MalformedField((*path, key), f"is not {what}. {suggestion(key, allowed)}")


def _refuse_mistyped_kind(obj: Json) -> None:
    """Raises MalformedField if the object's kind is missing, or is a near miss for one that we read.

    Other kinds are passed over. But without one of its nodes or pools, the fleet would refuse pods that can run.
    """
    kind, group = text_at(obj, "kind"), group_of(obj)
    if not kind and "apiVersion" in obj:
        raise MalformedField(("kind",), "is missing")
    kinds = [known for of, known in _KINDS if of == group]
    swapped = [known for known in kinds if sorted(known.lower()) == sorted(kind.lower())]
    if kind.removesuffix("List") not in kinds and (meant := swapped or nearest(kind, kinds, cutoff=0.85)):
        raise MalformedField(("kind",), f"is {quote(kind)}. Did you mean {meant[0]}?")


def load_snapshot(path: str, ignored: Iterable[str] = ()) -> Snapshot:
    return snapshot_of(read_all(path, MAX_DUMP_BYTES, dump=True), ignored)


def snapshot_of(documents: Iterable[Document], ignored: Iterable[str] = ()) -> Snapshot:
    """Returns the snapshot that the documents describe. Raises InputError if one is malformed or all are useless."""
    snapshot, useful, other = Snapshot(ignored=frozenset(ignored)), False, None
    for document in documents:
        try:
            added, collection = snapshot.add(document.value), collection_of(document.value)
            if not added:
                _refuse_mistyped_kind(document.value)
        except MalformedField as error:
            raise document.error(error.path, str(error)) from None
        # A folder of manifests that was given by mistake may well hold a quota or a DaemonSet.
        useful = useful or (_SOURCE_OF[collection].supplies_nodes if collection else added)
        other = other or document
    if other and not useful:
        cause = "there are no Nodes here. Give what `kubectl get nodes -o yaml` or `gpu-policy fleet -o yaml` prints"
        raise InputError(other.file, other.line, cause)
    return snapshot
