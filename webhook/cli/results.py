"""Verdicts for the pod specs in users' files."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from webhook.engine.engine import Engine, Verdict
from webhook.engine.findings import Finding
from webhook.files.document import Document, InputError
from webhook.files.kustomize import Patches
from webhook.files.reader import expand, read_objects
from webhook.fleet.snapshot import namespace_labels
from webhook.kube.fields import Json, MalformedField, dotted, text_at
from webhook.workloads.templates import Template, find_templates


@dataclass(slots=True)
class Result:
    document: Document
    template: Template
    verdict: Verdict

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
            "kind": template.kind,
            "namespace": template.namespace,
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
    """A Namespace among the documents gives its labels, wherever it stands."""
    report, namespaces, patches = Report(), dict(engine.fleet.snapshot.namespaces), Patches()
    found: list[tuple[Document, Template]] = []
    for item in items:
        if isinstance(item, InputError):
            report.errors.append(item)
        elif item.value.get("kind") == "Namespace":
            name = text_at(item.value, "metadata", "name")
            try:
                namespaces[name] = namespaces.get(name, {}) | namespace_labels(item.value)  # as `kubectl apply` merges
            except MalformedField as error:
                report.errors.append(item.error(error.path, str(error)))
        else:
            found += ((item, template) for template in find_templates(item.value, namespace, item.file in patches))
    report.results = list(_results(engine, watch(found, "judging"), namespaces))
    return report


def _results(
    engine: Engine, found: Iterable[tuple[Document, Template]], namespaces: dict[str, dict[str, str]]
) -> Iterator[Result]:
    for document, template in found:
        verdict = engine.judge(template, namespaces.get(template.namespace))
        if verdict.pod or verdict.findings or not template.resources_only:
            yield Result(document, template, verdict)
