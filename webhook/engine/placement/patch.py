"""Writes a mutation as an RFC 6902 patch of additions, without copying or comparing the pod."""

from typing import Any

import orjson

from webhook.engine.placement.mutation import Mutation
from webhook.kube.fields import FieldPath, Json, dig
from webhook.kube.pod import PREFERRED, REQUIRED
from webhook.kube.selectors import list_name, term_to_json
from webhook.workloads.annotations import APPLIED
from webhook.workloads.templates import Template

_TERMS = ("spec", *REQUIRED, "nodeSelectorTerms")


class _Patch:
    def __init__(self, pod: Json) -> None:
        self.operations: list[Json] = []
        self._pod = pod
        self._made: dict[FieldPath, Any] = {}  # what earlier operations add, which later ones fill in place

    def add(self, path: FieldPath, value: Any) -> None:
        """Makes whatever is missing or null on the way. A last step of "-" appends."""
        parent: Any = self._pod
        ours = False
        for depth, step in enumerate(path[:-1], start=1):
            child = parent[step] if isinstance(step, int) else parent.get(step)
            if child is None:
                child = self._made.get(path[:depth])
                if child is None:
                    child = self._made[path[:depth]] = [] if path[depth] == "-" else {}
                    self._put(parent, path[:depth], child, ours)
                ours = True
            parent = child
        self._put(parent, path, value, ours)

    def _put(self, parent: Any, path: FieldPath, value: Any, ours: bool) -> None:
        if not ours:
            pointer = "".join(["/" + str(step).replace("~", "~0").replace("/", "~1") for step in path])
            self.operations.append({"op": "add", "path": pointer, "value": value})
        elif isinstance(parent, list):
            parent.append(value)
        else:
            parent[path[-1]] = value


def write_patch(mutation: Mutation, template: Template) -> list[Json]:
    if not mutation.additions:
        return []
    patch, original = _Patch(template.as_pod()), mutation.original
    for toleration in mutation.constraints.tolerations[len(original.tolerations) :]:
        patch.add(("spec", "tolerations", "-"), toleration.to_json())
    for requirement in mutation.constraints.selector[len(original.selector) :]:
        patch.add(("spec", "nodeSelector", requirement.key), requirement.values[0])
    _write_terms(patch, mutation, dig(template.spec, *_TERMS[1:]))
    for weight, term in mutation.preferences:
        patch.add(("spec", *PREFERRED, "-"), {"weight": weight, "preference": term_to_json(term)})
    for name, value in mutation.fields.items():
        patch.add(("spec", name), value)
    record = {
        "added": list(dict.fromkeys(addition.field for addition in mutation.additions)),
        "rules": list(dict.fromkeys(rule for addition in mutation.additions for rule in addition.rules)),
    }
    for key, value in {**mutation.annotations, APPLIED: orjson.dumps(record).decode()}.items():
        patch.add(("metadata", "annotations", key), value)
    return patch.operations


def _write_terms(patch: _Patch, mutation: Mutation, written: Any) -> None:
    """A term of the pod's grows in place. Where it was multiplied, its copies go to the end."""
    own, grown = mutation.original.terms or (), set()
    for origin, term in zip(mutation.origins, mutation.constraints.terms or (), strict=True):
        if origin is None:
            patch.add((*_TERMS, "-"), term_to_json(term))
            continue
        extra = term[len(own[origin]) :]
        if origin in grown:
            lists = {name: [*(written[origin].get(name) or ()), *items] for name, items in term_to_json(extra).items()}
            patch.add((*_TERMS, "-"), {**written[origin], **lists})
        else:
            grown.add(origin)
            for requirement in extra:
                patch.add((*_TERMS, origin, list_name(requirement), "-"), requirement.to_json())
