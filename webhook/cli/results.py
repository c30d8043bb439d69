"""Judges the pod specs in users' files."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from webhook.cli.terminal import progress
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.engine.modes import apply_mode
from webhook.engine.verdict import Verdict
from webhook.engine.workload.defaults import with_runtime
from webhook.files.document import Document, InputError
from webhook.files.kustomize import Patches, unrendered
from webhook.files.reader import expand, read_objects
from webhook.fleet.snapshot import namespace_labels
from webhook.kube.fields import Json, MalformedField, dotted, text_at
from webhook.workloads.templates import Template
from webhook.workloads.workload import Workload, read_workload


@dataclass(slots=True)
class Result:
    """The verdict on one pod spec, with the place in the input that it came from."""

    document: Document
    workload: Workload
    template: Template
    verdict: Verdict
    engine: Engine  # with the objects of the input applied

    def line_of(self, finding: Finding) -> int:
        """Returns the line of the field that is at fault, or 0 for a live object."""
        return self.document.line_of(finding.culprit or finding.field)

    def failing(self, strict: bool = False) -> list[Finding]:
        """Returns the findings that make `check` fail."""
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
        """Returns 2 if some input could not be read, 1 if a finding fails the check, and otherwise 0."""
        return 2 if self.errors else int(any(result.failing(strict) for result in self.results))


def judge_paths(engine: Engine, paths: Iterable[str], namespace: str) -> Report:
    """Returns the verdicts for all pod specs in these files and folders."""
    files = list(expand(paths))
    report = judge_documents(engine, read_files(files), namespace, show_progress=True)
    report.files = len(files)
    return report


def read_files(files: Iterable[str]) -> Iterator[Document | InputError]:
    """Yields the objects in the files, and an error for each that cannot be read. It shows progress meanwhile."""
    return progress((item for file in files for item in read_objects(file)), "reading")


def judge_documents(
    engine: Engine, items: Iterable[Document | InputError], namespace: str, show_progress: bool = False
) -> Report:
    """Returns the verdicts for the pod specs among the documents.

    A Namespace or an object of a source among them counts as applied, wherever it stands.
    """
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
            if item.file not in patches and snapshot.apply(item.value, namespace):
                applied = True
        except MalformedField as error:
            report.errors.append(item.error(error.path, str(error)))
        workload = read_workload(item.value, namespace, item.file in patches)
        if workload.is_judged:
            found.append((item, workload))
    if applied and engine.fleet.given:
        engine = engine.with_snapshot(snapshot)
    workloads = progress(found, "judging") if show_progress else found
    for document, workload in workloads:
        whole = with_runtime(workload, engine.fleet.snapshot)
        for verdict in engine.judge_workload(workload, namespaces):
            if verdict.template and verdict.is_reported:
                report.results.append(Result(document, whole, verdict.template, verdict, engine))
    return report


def overlay_results(engine: Engine, paths: Iterable[str]) -> Iterator[Result]:
    """Yields a result for each place where a kustomization makes something other than the files that were checked.

    The path of its template is empty, since it is about no pod spec.
    """
    for document, key in unrendered(paths):
        folder = str(Path(document.file).parent)
        argument = f"./{folder}" if folder.startswith("-") else folder  # or kubectl would read it as a flag
        render = f"kubectl kustomize {shlex.quote(argument)} | gpu-policy check -"
        lines = ("what Kustomize makes of this is not checked", f"Render it first: {render}")
        workload = Workload(document.value, "Kustomization", "", folder)
        template = workload.template_at(())
        if findings := apply_mode([Finding("not-evaluated", (key,), lines)], engine.policy):
            yield Result(document, workload, template, Verdict(findings, template=template), engine)
