"""Verdicts for the pod specs in users' files."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.engine.workload.defaults import with_runtime
from webhook.files.document import Document, InputError
from webhook.files.kustomize import Patches
from webhook.files.reader import expand, read_objects
from webhook.fleet.snapshot import namespace_labels
from webhook.kube.fields import Json, MalformedField, dotted, text_at
from webhook.workloads.templates import Template
from webhook.workloads.workload import Workload, read_workload


@dataclass(slots=True)
class Result:
    document: Document
    workload: Workload
    template: Template
    verdict: Verdict
    engine: Engine  # with the objects of the input applied

    def line_of(self, finding: Finding) -> int:
        return self.document.line_of(finding.culprit or finding.field)

    def failing(self, strict: bool = False) -> list[Finding]:
        """The findings that make `check` fail."""
        severities = ("error", "warning") if strict else ("error",)
        return [finding for finding in self.verdict.findings if finding.severity in severities]

    def to_json(self) -> Json:
        template, verdict = self.template, self.verdict
        return {
            "file": self.document.file,
            "line": self.document.line,
            **({"template": self.document.rendered_from} if self.document.rendered_from else {}),
            "kind": template.kind,
            "namespace": template.stored_in or template.namespace,
            "name": template.name,
            "path": dotted(template.path),
            "allowed": verdict.allowed,
            "fit": verdict.fit.verdict if verdict.fit else None,
            "patch": verdict.patch,
            "findings": [{**finding.to_json(), "line": self.line_of(finding)} for finding in verdict.findings],
        }


@dataclass(slots=True)
class Report:
    results: list[Result] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    files: int = 0

    def exit_status(self, strict: bool = False) -> int:
        return 2 if self.errors else int(any(result.failing(strict) for result in self.results))


def judge_paths(
    engine: Engine,
    paths: Iterable[str],
    namespace: str,
    watch: Callable[[Iterable[Any], str], Iterable[Any]] = lambda items, _: items,
) -> Report:
    """`watch` may show progress."""
    files = list(expand(paths))
    report = judge_documents(
        engine, watch((item for file in files for item in read_objects(file)), "reading"), namespace, watch
    )
    report.files = len(files)
    return report


def judge_documents(
    engine: Engine,
    items: Iterable[Document | InputError],
    namespace: str,
    watch: Callable[[Iterable[Any], str], Iterable[Any]] = lambda items, _: items,
) -> Report:
    """A Namespace or an object of a source among the documents counts as applied, wherever it stands."""
    report, namespaces, patches = Report(), dict(engine.fleet.snapshot.namespaces), Patches()
    snapshot = engine.fleet.snapshot.copy()
    found: list[tuple[Document, Workload]] = []
    applied = False
    for item in items:
        if isinstance(item, InputError):
            report.errors.append(item)
            continue
        try:
            if item.value.get("kind") == "Namespace":
                name = text_at(item.value, "metadata", "name")
                namespaces[name] = namespaces.get(name, {}) | namespace_labels(item.value)  # as `kubectl apply` merges
                continue
            applied = bool(item.file not in patches and snapshot.apply(item.value, namespace)) or applied
        except MalformedField as error:
            report.errors.append(item.error(error.path, str(error)))
        workload = read_workload(item.value, namespace, item.file in patches)
        found += [(item, workload)] if workload.is_judged else []
    if applied and engine.fleet.given:
        engine = engine.with_snapshot(snapshot)
    report.results = list(_results(engine, watch(found, "judging"), namespaces))
    return report


def _results(
    engine: Engine, found: Iterable[tuple[Document, Workload]], namespaces: dict[str, dict[str, str]]
) -> Iterator[Result]:
    for document, workload in found:
        whole = with_runtime(workload, engine.fleet.snapshot)
        for verdict in engine.judge_workload(workload, namespaces):
            template = verdict.template
            if template and verdict.is_reported:
                yield Result(document, whole, template, verdict, engine)
