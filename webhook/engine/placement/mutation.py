"""Collects what is added to one pod, and writes the RFC 6902 patch that says so.

Additions only ever narrow, and nothing is added that follows from what the pod already says.
"""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

import orjson

from webhook.fleet.filters.filter import Addition
from webhook.kube.fields import FieldPath, Json, dig
from webhook.kube.pod import PREFERRED, REQUIRED, Constraints
from webhook.kube.selectors import NODE_NAME, Clause, Term, contradicts, implies, list_name, term_to_json
from webhook.kube.taints import Toleration
from webhook.workloads.limits import MOST_BYTES, MOST_TERMS, excess_of
from webhook.workloads.metadata import APPLIED, PACK
from webhook.workloads.pod import Pod
from webhook.workloads.pod_affinity import PREFERRED_PODS, packing_term
from webhook.workloads.templates import Template

_TERMS = ("spec", *REQUIRED, "nodeSelectorTerms")
_NO_NOTES: Mapping[str, str] = {}


class Mutation:
    """The additions to one pod. `constraints` are the pod's own with the additions, and `original` is without them."""

    def __init__(self, pod: Pod) -> None:
        self.pod, self.original = pod, pod.constraints
        self.constraints = pod.constraints
        # For each term of `constraints`, this has the position of the pod's own term that it grew from, if any.
        self.origins: list[int | None] = [*range(len(pod.constraints.terms or ()))]
        self.preferences: list[tuple[int, Term]] = []
        self.fields: dict[str, str | int] = {}
        self.annotations: dict[str, str] = {}
        self.labels: dict[str, str] = {}
        self.pod_preferences: list[Json] = []
        self.additions: list[Addition] = []
        self._size = pod.size

    def trial(self) -> "Mutation":
        """Returns a copy on which to try more tolerations and requirements."""
        other = copy(self)
        other.additions = [*self.additions]
        return other

    @property
    def excess(self) -> str:
        """Returns the limit that the patched pod would be past, in words, or "" if there is none."""
        if not self.additions:
            return ""
        selector, terms, tolerations, _ = self.constraints
        every = (*(terms or ()), *self.pod.preferences, *(term for _, term in self.preferences))
        return excess_of(len(every), len(selector) + len(tolerations) + sum(map(len, every)), 0, self._size)

    @property
    def rule_names(self) -> list[str]:
        """Returns the names of the rules that the additions come from, each once."""
        return list(dict.fromkeys(rule for addition in self.additions for rule in addition.rules))

    def tolerate(self, tolerations: Iterable[Toleration], rules: tuple[str, ...] = ()) -> None:
        """Adds those of the tolerations that the pod's own do not cover.

        `rules` are the names of those that call for them.
        """
        for wanted in tolerations:
            have = self.constraints.tolerations
            if wanted not in have and not any(each.covers(wanted) for each in have if each.key in ("", wanted.key)):
                self.constraints = self.constraints._replace(tolerations=(*have, wanted))
                self.additions.append(Addition("toleration", wanted, rules))

    def require(self, clause: Clause, rules: tuple[str, ...] = ()) -> None:
        """Makes one of the clause's terms hold on every node that the pod can reach."""
        selector, terms, tolerations, node_name = self.constraints
        if node_name or len(terms or ()) > MOST_TERMS or self._size >= MOST_BYTES:
            return
        # Only what the pod says of the clause's own keys matters, and most terms say the same: nothing.
        keys = {requirement.key for option in clause for requirement in option}
        selected = tuple([r for r in selector if r.key in keys])
        said: list[Term | None] = [()]  # None stands for an empty term, which matches no node
        if terms is not None:
            said = [tuple({r: 0 for r in term if r.key in keys}) if term else None for term in terms]
        missing = {own: _missing(selected + own, clause) for own in said if own is not None}
        if not any(missing.values()):
            return
        if self._fits_selector(clause):
            self.constraints = Constraints(selector + clause[0], terms, tolerations)
            self.additions.append(Addition("nodeSelector", clause, rules))
        else:
            self._multiply([() if own is None else missing[own] for own in said])
            self.additions.append(Addition("affinity", clause, rules))

    def _multiply(self, extras: list[Clause]) -> None:
        """Replaces each term by one copy for each of its extras. It stops at a limit, and `excess` then says so."""
        own = self.constraints.terms
        terms: list[Term] = []
        origins: list[int | None] = []
        for origin, term, options in zip(self.origins or [None], own or [()], extras, strict=True):
            terms += [term + option for option in options] or [term]
            origins += [origin] * (len(options) or 1)
            if own and options:
                self._size += sum(map(term_size, options))
                if len(options) > 1:
                    self._size += term_size(term) * (len(options) - 1)
            if len(terms) > MOST_TERMS or self._size >= MOST_BYTES:
                break
        self.constraints, self.origins = self.constraints._replace(terms=tuple(terms)), origins

    def _fits_selector(self, clause: Clause) -> bool:
        """Returns whether the clause can be written as one new entry of the nodeSelector."""
        if len(clause) != 1 or len(clause[0]) != 1:
            return False
        key, operator, values = clause[0][0]
        # Kueue must still add its own selector to a gated pod, and fails on a key that is taken.
        free = key != NODE_NAME and not self.pod.gated and all(have.key != key for have in self.constraints.selector)
        return operator == "In" and len(values) == 1 and free

    def prefer(self, preferences: Iterable[tuple[int, Term]], rules: tuple[str, ...]) -> None:
        """Adds the weighted terms that the pod does not prefer already. A pod with a nodeName gets none."""
        have = {*self.pod.preferences}
        for weight, term in preferences:
            if term not in have and not self.original.node_name:
                self.preferences.append((weight, term))
                self.additions.append(Addition("preference", (term,), rules))

    def pack(self, all_namespaces: bool, rule: str) -> None:
        """Adds the label that packed pods share and the preference for their nodes, unless the pod has them."""
        if PACK not in self.pod.labels:
            self.labels[PACK] = "true"
            self.additions.append(Addition("label", f"{PACK}=true", (rule,)))
        if not self.pod.pod_affinity.is_packed:
            self.pod_preferences.append(packing_term(all_namespaces))
            whose = "any namespace" if all_namespaces else "its own namespace"
            self.additions.append(Addition("podAffinity", f"to nodes with packed pods of {whose}", (rule,)))

    def set_field(self, name: str, value: str | int, rule: str) -> None:
        self.fields[name] = value
        self.additions.append(Addition(name, value, (rule,)))

    def annotate(self, key: str, value: str, rule: str) -> None:
        """Adds an annotation, unless the pod or an earlier rule has set its key."""
        if key not in self.annotations and key not in self.pod.annotations:
            self.annotations[key] = value
            self.additions.append(Addition("annotation", f"{key}={value}", (rule,)))


def _missing(known: Term, clause: Clause) -> Clause:
    """Returns what to add to the known requirements for each option of the clause, or () if it holds already."""
    if not known:
        return clause
    if known in clause or any(implies(known, option) for option in clause):
        return ()
    # A term that contradicts every option stays, with one of them, and matches no node.
    options = [option for option in clause if not contradicts(known, option)] or clause[:1]
    return tuple(tuple(r for r in option if not implies(known, (r,))) for option in options)


def term_size(term: Term) -> int:
    """Returns a lower bound on the term's size, in bytes of JSON."""
    return sum(24 + len(key) + len(operator) + len("".join(values)) + 3 * len(values) for key, operator, values in term)


class _Patch:
    """Collects the "add" operations of a patch, without changing the pod."""

    def __init__(self, pod: Json) -> None:
        self.operations: list[Json] = []
        self._pod = pod
        self._made: dict[FieldPath, Any] = {}  # what earlier operations add, which later ones fill in place

    def add(self, path: FieldPath, value: Any) -> None:
        """Adds a value at a path, and makes whatever is missing or null on the way. A last step of "-" appends."""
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
        """Adds an operation. If the parent is `ours`, made by an earlier operation, it is filled in place instead."""
        if not ours:
            pointer = "".join(["/" + str(step).replace("~", "~0").replace("/", "~1") for step in path])
            self.operations.append({"op": "add", "path": pointer, "value": value})
        elif isinstance(parent, list):
            parent.append(value)
        else:
            parent[path[-1]] = value


def write_patch(mutation: Mutation, template: Template, notes: Mapping[str, str] = _NO_NOTES) -> list[Json]:
    """Returns the patch that makes the additions. `notes` are annotations to write that do not count as additions."""
    if not (mutation.additions or notes):
        return []
    patch = _Patch(template.as_pod())
    if mutation.additions:
        _write_additions(patch, mutation, template)
    for key, value in notes.items():
        patch.add(("metadata", "annotations", key), value)
    return patch.operations


def _write_additions(patch: _Patch, mutation: Mutation, template: Template) -> None:
    """Adds the additions to the patch, and records them in the annotation gpu-policy/applied."""
    original = mutation.original
    for toleration in mutation.constraints.tolerations[len(original.tolerations) :]:
        patch.add(("spec", "tolerations", "-"), toleration.to_json())
    for requirement in mutation.constraints.selector[len(original.selector) :]:
        patch.add(("spec", "nodeSelector", requirement.key), requirement.values[0])
    _write_terms(patch, mutation, dig(template.spec, *_TERMS[1:]))
    for weight, term in mutation.preferences:
        patch.add(("spec", *PREFERRED, "-"), {"weight": weight, "preference": term_to_json(term)})
    for preference in mutation.pod_preferences:
        patch.add(("spec", *PREFERRED_PODS, "-"), preference)
    for key, label in mutation.labels.items():
        patch.add(("metadata", "labels", key), label)
    for name, value in mutation.fields.items():
        patch.add(("spec", name), value)
    fields = list(dict.fromkeys(addition.field for addition in mutation.additions))
    record = {"added": fields, "rules": mutation.rule_names}
    for key, value in {**mutation.annotations, APPLIED: orjson.dumps(record).decode()}.items():
        patch.add(("metadata", "annotations", key), value)


def _write_terms(patch: _Patch, mutation: Mutation, written: Any) -> None:
    """Adds the required node affinity to the patch.

    `written` is the JSON of the pod's own terms. A term of the pod's grows in place. Where it was multiplied, its
    copies go to the end.
    """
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
