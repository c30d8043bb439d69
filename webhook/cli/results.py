"""Judges the pod specs in users' files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.cli.applied import Applied
from webhook.cli.inputs import Inputs, Selection
from webhook.cli.terminal import progress
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.engine.workload.defaults import with_runtime
from webhook.files.document import Document, InputError
from webhook.files.kustomize import Patches
from webhook.kube.fields import Json, MalformedField, dotted
from webhook.text import listed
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


Place = tuple[str, int]  # a file and a line


class Note(NamedTuple):
    """A remark on the input that is no finding on a pod spec."""

    message: str
    places: Sequence[Place]
    is_gap: bool = False  # a GPU request may have gone unchecked, so it fails --strict


@dataclass(slots=True)
class Report:
    results: list[Result] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    files: int = 0
    notes: list[Note] = field(default_factory=list)
    skipped: Mapping[str, str] = field(default_factory=dict)  # the reason for each file or folder
    remarks: list[str] = field(default_factory=list)  # the summary's lines after its first

    def add_note(self, note: Note) -> None:
        """Adds the note, with each of its places once, unless it has none."""
        if note.places:
            self.notes.append(note._replace(places=list(dict.fromkeys(note.places))))

    def exit_status(self, strict: bool = False) -> int:
        """Returns 2 if some input could not be read, 1 if a finding or a gap fails the check, and otherwise 0."""
        if self.errors:
            return 2
        has_gap = any(note.is_gap for note in self.notes)
        return int((strict and has_gap) or any(result.failing(strict) for result in self.results))


def judge_paths(engine: Engine, paths: Iterable[str], namespace: str) -> Report:
    """Returns the verdicts for all pod specs in these files and folders."""
    inputs = Inputs(Selection(list(paths)))
    report = judge_documents(engine, inputs.read(namespace), namespace, show_progress=True)
    report.files = inputs.files
    return report


def judge_documents(
    engine: Engine, items: Iterable[Document | InputError], namespace: str, show_progress: bool = False
) -> Report:
    """Returns the verdicts for the pod specs among the documents.

    A Namespace or an object of a source among them counts as applied, wherever it stands.
    """
    report, applied, patches = Report(), Applied(engine, namespace), Patches()
    found: list[tuple[Document, Workload]] = []
    for item in progress(items, "reading") if show_progress else items:
        if isinstance(item, InputError):
            report.errors.append(item)
            continue
        is_patch = item.file in patches
        try:
            applied.add(item, is_patch)
        except MalformedField as error:
            report.errors.append(item.error(error.path, str(error)))
        workload = read_workload(item.value, namespace, is_patch)
        if workload.is_judged:
            found.append((item, workload))
    for document, workload in progress(found, "judging") if show_progress else found:
        judge, verdicts = applied.judge(workload)
        whole = with_runtime(workload, judge.fleet.snapshot)
        for verdict in verdicts:
            if verdict.template and verdict.is_reported:
                report.results.append(Result(document, whole, verdict.template, verdict, judge))
    if applied.met:
        titles = listed((definition.title for definition in applied.met), 3)
        message = f"the input has different versions of {titles}; only what every version would refuse is refused"
        report.add_note(Note(message, [(each.file, each.line) for met in applied.met for each in met.versions]))
    return report
