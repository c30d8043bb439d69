"""Applies the Namespaces, quotas, queues and claims in the input to the fleet, whatever their order.

A repository often defines one of them twice, as for staging and for production. Nothing says which version a workload
will meet, so it is refused only if every version would refuse it.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from webhook.engine.claims.pod_claims import is_claim, with_applied_claims
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.files.document import Document
from webhook.files.folders import absolute
from webhook.fleet.snapshot import collection_of, namespace_labels
from webhook.kube.fields import Json, MalformedField, text_at
from webhook.policy.policy import Policy
from webhook.sources import SOURCES
from webhook.text import listed, nearest, quote
from webhook.workloads.identity import group_of, title_of
from webhook.workloads.workload import Workload

_FEW_COMBINATIONS = 32  # past this, only those of versions that lie near each other are tried
_MOST_COMBINATIONS = 100
_MOST_TO_BLAME = 16  # objects that are tried as the cause of a refusal
_KINDS = [("", "Namespace"), *((each.group, each.kind) for source in SOURCES for each in source.collections)]
_KIND_NAMES = frozenset(kind for _, kind in _KINDS)


@dataclass(eq=False)
class Definition:
    """An object of the input, with one document for each different version of it."""

    title: str
    namespace: str  # the only one whose workloads it concerns, or "" for all
    versions: list[Document]
    meanings: list[Any]  # what we read of each version

    @property
    def places(self) -> str:
        return listed((f"{version.file}:{version.line}" for version in self.versions), 3)


class _Cluster(NamedTuple):
    """The cluster as it would be with one version of each object."""

    engine: Engine
    namespaces: dict[str, dict[str, str]]


# For some objects, the index of the version to apply, or None to leave the object out. The others get their first.
_Choice = frozenset[tuple[Definition, int | None]]


class Applied:
    """Takes all the input's objects with `add`, and then judges workloads."""

    def __init__(self, engine: Engine, namespace: str) -> None:
        self._engine, self._namespace = engine, namespace
        self._definitions: dict[tuple[str, str], Definition] = {}
        self._namespace_patches: list[Document] = []
        self._conflicts: dict[str, list[Definition]] | None = None  # by namespace
        self._cluster = lru_cache(maxsize=256)(self._build)
        self._choices = lru_cache(maxsize=None)(self._find_choices)
        self.met: dict[Definition, None] = {}  # the objects with several versions that a GPU workload may depend on

    def add(self, document: Document, is_patch: bool) -> None:
        """Takes in the object if it is of a kind that verdicts depend on. Raises MalformedField."""
        obj, fleet = document.value, self._engine.fleet
        name = text_at(obj, "metadata", "name")
        if obj.get("kind") == "Namespace":
            labels = namespace_labels(obj)
            if is_patch:
                self._namespace_patches.append(document)
            else:
                self._define(document, f"Namespace {name}", name, labels)
        elif is_patch:
            return
        elif not (collection := collection_of(obj) if text_at(obj, "kind") in _KIND_NAMES else None):
            _refuse_mistyped_kind(obj)
        elif not any(collection in s.collections for s in SOURCES if s.name in fleet.snapshot.ignored):
            kept = collection.keep(obj, self._namespace)
            meaning, namespace = collection.read(kept), text_at(kept, "metadata", "namespace")
            if fleet.given or is_claim(obj):  # without a fleet, only what a pod asks for is judged
                self._define(document, title_of(collection.kind, namespace, name), namespace, meaning)

    def _define(self, document: Document, title: str, namespace: str, meaning: Any) -> None:
        key = (group_of(document.value), title)
        definition = self._definitions.setdefault(key, Definition(title, namespace, [], []))
        definition.versions.append(document)
        definition.meanings.append(meaning)

    def judge(self, workload: Workload) -> tuple[Engine, list[Verdict]]:
        """Returns the mildest verdicts that any versions of the objects give, with the engine that gave them."""
        conflicts = self._conflicts_in(workload.namespace)
        if not conflicts:
            return self._judge_in(frozenset(), workload)
        best: tuple[tuple[int, int], _Choice, Engine, list[Verdict]] | None = None
        for choice in self._choices(conflicts):
            engine, verdicts = self._judge_in(choice, workload)
            if best is None or _gravity(verdicts) < best[0]:
                best = _gravity(verdicts), choice, engine, verdicts
            if best[0] == (0, 0):
                break
        assert best is not None
        _, choice, engine, verdicts = best
        if any(verdict.checked for verdict in verdicts):
            self.met.update(dict.fromkeys(conflicts))
        if not all(verdict.allowed for verdict in verdicts):
            self._name_files(workload, verdicts, choice)
        return engine, verdicts

    def _judge_in(self, choice: _Choice, workload: Workload) -> tuple[Engine, list[Verdict]]:
        engine, namespaces = self._cluster(frozenset(pair for pair in choice if pair[1] != 0))
        return engine, engine.judge_workload(workload, namespaces)

    def _name_files(self, workload: Workload, verdicts: list[Verdict], choice: _Choice) -> None:
        """Adds to each error the files of the objects without which it would not be there."""
        errors = [[f for f in verdict.findings if f.severity == "error"] for verdict in verdicts]
        added: dict[Finding, list[str]] = {}
        for definition, index in sorted(choice, key=lambda pair: pair[0].title)[:_MOST_TO_BLAME]:
            _, without = self._judge_in(choice - {(definition, index)} | {(definition, None)}, workload)
            remaining = {finding for verdict in without for finding in verdict.findings}
            version = definition.versions[index or 0]
            line = (
                f"This is by {definition.title} at {version.file}:{version.line}. "
                f"No version of it would admit the workload: {definition.places}."
            )
            for error in set(itertools.chain(*errors)) - remaining:
                added.setdefault(error, []).append(line)
        for verdict in verdicts:
            verdict.findings = [with_lines(f, added.get(f, ()), self._engine.policy) for f in verdict.findings]

    def _conflicts_in(self, namespace: str) -> tuple[Definition, ...]:
        """Returns the objects with several versions that concern a namespace's workloads."""
        if self._conflicts is None:
            self._conflicts = {}
            for _, definition in sorted(self._definitions.items()):
                _keep_distinct_versions(definition)
                if len(definition.versions) > 1:
                    self._conflicts.setdefault(definition.namespace, []).append(definition)
        return tuple(each for key in dict.fromkeys((namespace, "")) for each in self._conflicts.get(key, ()))

    def _find_choices(self, conflicts: Sequence[Definition]) -> list[_Choice]:
        """Returns the combinations of versions to try.

        Past the limit, the last one leaves the objects out. They then refuse nothing, as nothing has been proved.
        """
        indexes = [range(len(each.versions)) for each in conflicts]
        few = math.prod(map(len, indexes)) <= _FEW_COMBINATIONS
        choices: dict[_Choice, None] = {}
        for combination in itertools.product(*indexes) if few else _combinations_by_folder(conflicts):
            choices[frozenset(zip(conflicts, combination, strict=True))] = None
            if len(choices) > _MOST_COMBINATIONS:
                return [*choices, frozenset((each, None) for each in conflicts)]
        return list(choices)

    def _build(self, choice: _Choice) -> _Cluster:
        engine, chosen = self._engine, dict(choice)
        indexes = ((definition, chosen.get(definition, 0)) for _, definition in sorted(self._definitions.items()))
        documents = [definition.versions[index] for definition, index in indexes if index is not None]
        namespaces, objects = dict(engine.fleet.snapshot.namespaces), []
        for document in (*documents, *sorted(self._namespace_patches, key=_place)):
            if document.value.get("kind") == "Namespace":
                name = text_at(document.value, "metadata", "name")
                namespaces[name] = namespaces.get(name, {}) | namespace_labels(
                    document.value
                )  # as `kubectl apply` does
            else:
                objects.append(document.value)
        if objects and engine.fleet.given:
            snapshot = engine.fleet.snapshot.copy()
            for obj in objects:
                snapshot.apply(obj, self._namespace)
            engine = engine.with_snapshot(snapshot)
        elif objects:
            engine = engine.with_fleet(with_applied_claims(engine.fleet, objects, self._namespace))
        return _Cluster(engine, namespaces)


def with_lines(finding: Finding, lines: Sequence[str], policy: Policy) -> Finding:
    """Returns an error with more lines. The policy's `help` stays the last."""
    end = len(finding.lines) - (finding.lines[-1] == policy.source.help)
    return finding._replace(lines=(*finding.lines[:end], *lines, *finding.lines[end:]))


def _place(document: Document) -> tuple[str, int]:
    return absolute(document.file), document.line


def _keep_distinct_versions(definition: Definition) -> None:
    """Sorts the versions by their files, and drops those that mean the same as an earlier one."""
    pairs = sorted(zip(definition.versions, definition.meanings, strict=True), key=lambda pair: _place(pair[0]))
    definition.versions, definition.meanings = [], []
    for version, meaning in pairs:
        if meaning not in definition.meanings:
            definition.versions.append(version)
            definition.meanings.append(meaning)


def _combinations_by_folder(conflicts: Sequence[Definition]) -> Iterator[list[int]]:
    """Yields for each version the indexes of itself and of the other objects' versions that lie nearest to it."""
    paths = [[Path(absolute(version.file)).parts for version in each.versions] for each in conflicts]

    @cache
    def nearest_to(path: tuple[str, ...]) -> list[int]:
        shared = ([_shared_steps(path, other) for other in versions] for versions in paths)
        return [lengths.index(max(lengths)) for lengths in shared]

    for position, versions in enumerate(paths):
        for index, path in enumerate(versions):
            yield [*nearest_to(path)[:position], index, *nearest_to(path)[position + 1 :]]


def _shared_steps(path: Sequence[str], other: Sequence[str]) -> int:
    """Returns how many folders two paths have in common."""
    return next((index for index, (a, b) in enumerate(zip(path, other, strict=False)) if a != b), len(path))


def _gravity(verdicts: Iterable[Verdict]) -> tuple[int, int]:
    """Returns how many errors the verdicts have, and how many warnings."""
    severities = [finding.severity for verdict in verdicts for finding in verdict.findings]
    return severities.count("error"), severities.count("warning")


def _refuse_mistyped_kind(obj: Json) -> None:
    """Raises MalformedField if the kind is a slip for one that we read. kubectl would refuse the object too."""
    kind = text_at(obj, "kind")
    if kind and "apiVersion" in obj and (meant := _kind_meant(group_of(obj), kind)):
        raise MalformedField(("kind",), f"is {quote(kind)}. Did you mean {meant}?")


@lru_cache(maxsize=1024)
def _kind_meant(group: str, kind: str) -> str:
    """Returns the kind that this one misspells, or "". Real kinds come as near as ResourceClass and ResourceClaim."""
    kinds = [known for of, known in _KINDS if of == group]
    return "" if kind in kinds else next(iter(nearest(kind, kinds, cutoff=0.88)), "")
