"""Finds who is behind a pod: the chain of controllers up to the one that a person made."""

from typing import NamedTuple

from webhook.kube.fields import Json, text_at
from webhook.workloads.identity import controller_of, group_of, title_of

# These kinds name their ReplicaSets after themselves and a hash. The pods carry that hash under this label.
_HASH_LABELS = {"pod-template-hash": ("Deployment", "apps"), "rollouts-pod-template-hash": ("Rollout", "argoproj.io")}


class Ref(NamedTuple):
    """Identifies one object in a cluster."""

    namespace: str
    kind: str
    name: str
    group: str = ""

    @property
    def title(self) -> str:
        return title_of(self.kind, self.namespace, self.name)

    def to_json(self) -> Json:
        return {"kind": self.kind, "namespace": self.namespace, "name": self.name}


def ref_of(obj: Json, default_namespace: str) -> Ref:
    """Returns the object's Ref. One that has no name goes by its generateName."""
    metadata = obj.get("metadata")
    name = text_at(metadata, "name") or text_at(metadata, "generateName")
    return Ref(text_at(metadata, "namespace") or default_namespace, text_at(obj, "kind"), name, group_of(obj))


def is_pod(ref: Ref) -> bool:
    return ref.kind == "Pod" and not ref.group


class Owners:
    """Knows the controller of each object that has been added."""

    def __init__(self) -> None:
        self._parents: dict[Ref, Ref] = {}

    def add(self, ref: Ref, obj: Json) -> None:
        """Records the object's controller, if it has one. An unknown ReplicaSet's own is inferred from its name."""
        controller = controller_of(obj.get("metadata"))
        if controller is None or controller.get("kind") == "Node":  # a static pod is its own workload
            return
        parent = Ref(ref.namespace, text_at(controller, "kind"), text_at(controller, "name"), group_of(controller))
        self._parents[ref] = parent
        if parent.kind == "ReplicaSet" and parent not in self._parents:  # a dump of pods holds no ReplicaSets
            for label, (kind, group) in _HASH_LABELS.items():
                name, _, suffix = parent.name.rpartition("-")
                if name and suffix == text_at(obj, "metadata", "labels", label):
                    self._parents[parent] = Ref(ref.namespace, kind, name, group)

    def top(self, ref: Ref) -> Ref:
        """Returns the object's top owner, which is the object itself if it has no controller."""
        return self.chain(ref)[-1]

    def chain(self, ref: Ref) -> list[Ref]:
        """Returns the object and its controllers in order, with its top owner last."""
        found = [ref]
        while (parent := self._parents.get(found[-1])) and parent not in found:
            found.append(parent)
        return found
