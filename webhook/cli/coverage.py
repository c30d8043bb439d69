"""Says what a run of `check` did not judge, so that silence is never taken for a pass."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from webhook.cli.applied import with_lines
from webhook.cli.inputs import Inputs
from webhook.cli.mentions import GpuMentions
from webhook.cli.results import Note, Place, Report, Result
from webhook.engine.claims.pod_claims import read_claims
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.engine.modes import apply_mode
from webhook.engine.verdict import Verdict
from webhook.files.document import Document, InputError
from webhook.files.folders import absolute, shown
from webhook.files.kustomize import Kustomization
from webhook.files.reader import STDIN
from webhook.kube.fields import FieldPath, Json, text_at
from webhook.policy.policy import Policy
from webhook.text import counted, listed
from webhook.workloads.identity import group_of
from webhook.workloads.kinds import KINDS
from webhook.workloads.workload import Workload


class Coverage:
    """Watches the input on its way to be judged, and then adds to the report what got no verdict."""

    def __init__(self, inputs: Inputs, engine: Engine) -> None:
        self._inputs, self._engine = inputs, engine
        self._mentions = GpuMentions(engine.policy.resources)
        self._asking: list[Document] = []  # the objects that may ask for a GPU
        self._files_with_content: set[str] = set()
        self._spoken_for: set[str] = set()  # the files that a warning on a chart or a kustomization stands for

    def watch(self, items: Iterable[Document | InputError]) -> Iterator[Document | InputError]:
        """Yields the items as they are."""
        for item in items:
            self._files_with_content.add(item.file)
            # A workload stays in memory anyway, and nearly always gets a verdict, which makes the search needless.
            if isinstance(item, Document) and (_is_workload(item.value) or self._mentions.field_in(item.value)):
                self._asking.append(item)
            yield item

    def complete(self, report: Report) -> None:
        """Adds the warnings, the notes and the summary's lines on what was not judged."""
        inputs = self._inputs
        unrendered = [] if inputs.selection.render else inputs.kustomizations
        overlays = [result for top in unrendered for result in self._on_kustomization(top)]
        report.results += (*overlays, *self._on_charts(), *self._on_templates())
        report.files, report.skipped = inputs.files, inputs.skipped
        report.remarks = list(_remarks(inputs, len(overlays)))
        if self._engine.policy.checks.get("not-evaluated") == "ignore":
            return
        remote = [each for top in unrendered for each in top.with_included() if each.remote_key]
        places = [(each.document.file, each.document.line_of((each.remote_key,))) for each in remote]
        report.add_note(Note("remote bases and charts are not checked without --render", places))
        unjudged = "a GPU seems to be asked for outside any pod spec that can be read, so that is not checked"
        report.add_note(Note(unjudged, self._without_pod_spec(report), is_gap=True))
        report.add_note(Note("there is no object here, so nothing was checked", self._empty(), is_gap=True))

    def _on_kustomization(self, top: Kustomization) -> Iterator[Result]:
        """Yields a warning if it makes something other than the checked files, and a GPU may be among what it reads."""
        parts = top.with_included()
        files = {file for each in parts for file in (absolute(each.document.file), *each.files)}
        if any(each.changing_key for each in parts) and any(map(self._mentions.in_manifests, files)):
            self._spoken_for |= files
            key = top.changing_key or ("bases" if "bases" in top.document.value else "resources")
            fix = f"Render it first: kubectl kustomize {_argument(top.folder)} | gpu-policy check -"
            lines = ("what Kustomize makes of this is not checked", fix)
            yield from self._warning(top.document, "Kustomization", top.folder, (key,), lines)

    def _on_charts(self) -> Iterator[Result]:
        """Yields one warning for each chart that is not rendered, and whose templates or values mention a GPU."""
        if self._inputs.selection.render:
            return
        for chart, files in self._inputs.charts.items():
            templates_first = sorted(files, key=lambda file: (file not in self._inputs.skipped, len(Path(file).parts)))
            if mention := next(self._first_mentions(templates_first), None):
                self._spoken_for.update(map(absolute, files))
                fix = f"Render it first: helm template {_argument(shown(chart))} | gpu-policy check -"
                lines = ("it mentions a GPU, and what Helm makes of it is not checked", fix)
                yield from self._warning(mention, "Chart", shown(chart), (), lines)

    def _on_templates(self) -> Iterator[Result]:
        """Yields a warning for each template outside a chart that mentions a GPU."""
        lines = (
            "it mentions a GPU, and is not checked until it is filled in",
            "Pipe the result to `gpu-policy check -`, or leave the file out with --exclude.",
        )
        files = (file for file, reason in self._inputs.skipped.items() if reason == "template")
        for mention in self._first_mentions(files):
            yield from self._warning(mention, "Template", mention.file, (), lines)

    def _first_mentions(self, files: Iterable[str]) -> Iterator[Document]:
        """Yields an empty document for each file that mentions a GPU, at the first line that does."""
        for file in files:
            if line := self._mentions.line_in(file):
                yield _document_at(file, line)

    def _warning(
        self, document: Document, kind: str, name: str, field: FieldPath, lines: tuple[str, ...]
    ) -> Iterator[Result]:
        """Yields a result with `not-evaluated`, unless the policy ignores that. It is about no pod spec."""
        workload = Workload(document.value, kind, "", name)
        template = workload.template_at(())
        if findings := apply_mode([Finding("not-evaluated", field, lines)], self._engine.policy):
            yield Result(document, workload, template, Verdict(findings, template=template), self._engine)

    def _without_pod_spec(self, report: Report) -> list[Place]:
        """Returns the first place in each file where something that got no verdict seems to ask for a GPU."""
        judged, broken = {id(result.document) for result in report.results}, {error.file for error in report.errors}
        lines: dict[str, int] = {}
        for document in self._asking:
            file = document.file
            if id(document) in judged or file in broken or file in lines:
                continue
            field = self._mentions.field_in(document.value)
            if field and absolute(file) not in self._spoken_for and not self._inputs.is_applied_values(file):
                lines[file] = document.line_of(field)
        others = (file for file, reason in self._inputs.skipped.items() if reason == "not-a-manifest")
        return [*lines.items(), *((mention.file, mention.line) for mention in self._first_mentions(others))]

    def _empty(self) -> list[Place]:
        """Returns all paths if none had content, or standard input if it was empty, as after a failed render."""
        inputs = self._inputs
        if not (self._files_with_content or inputs.skipped or inputs.rendered):
            return [(path, 1) for path in inputs.selection.paths]
        return [(STDIN, 1)] if STDIN in inputs.selection.paths and STDIN not in self._files_with_content else []


def note_unknown_claims(report: Report) -> None:
    """Notes the pods that passed as ordinary ones only because what they claim is not known."""
    places = []
    for result in report.results:
        engine, template = result.engine, result.template
        if result.verdict.checked or result.verdict.findings or not template.spec.get("resourceClaims"):
            continue
        if template.namespace in engine.exempt or engine.policy.checks.get("not-evaluated") == "ignore":
            continue
        claims, classes = read_claims(engine.read(template), engine.fleet), engine.fleet.devices.classes.named
        wanted = (each.device_class for named in claims.named for each in named.claim.alternatives) if claims else ()
        if claims and (claims.absent or any(name not in classes for name in wanted)):
            places.append((result.document.file, result.document.line_of((*template.path, "resourceClaims"))))
    message = "a pod's DRA claim or its class is in neither the input nor the fleet, so its devices are not checked"
    report.add_note(Note(message, places, is_gap=True))


def explain_unregistered_kinds(report: Report, policy: Policy) -> None:
    """Adds to each refusal of a kind that the webhook is not called for that a cluster would refuse only its pods."""
    for result in report.results:
        group, kind, verdict = group_of(result.document.value), result.template.kind, result.verdict
        is_custom = bool(kind) and "." in group  # in Kubernetes' own groups, a workload that we do not know is a typo
        if verdict.allowed or not is_custom or _is_registered(group, kind, policy):
            continue
        line = (
            f"The webhook is not called for kind {kind}, so a cluster would store this and refuse only its pods. "
            "The policy's `workloads` can add the kind."
        )
        verdict.findings = [with_lines(f, [line], policy) if f.severity == "error" else f for f in verdict.findings]


def _is_workload(obj: Json) -> bool:
    """Returns whether the object is a Pod, or of a kind that we know to make pods."""
    return obj.get("kind") == "Pod" or (group_of(obj), text_at(obj, "kind")) in KINDS


def _is_registered(group: str, kind: str, policy: Policy) -> bool:
    """Returns whether the webhook is called for a kind. The policy names resources, which are its usual plurals."""
    name = kind.lower()
    plurals = (name, f"{name}s", f"{name}es", f"{name[:-1]}ies")
    is_added = any(each.group == group and each.resource in plurals for each in policy.source.workloads)
    return is_added or (group, kind) in KINDS


def _remarks(inputs: Inputs, overlays: int) -> Iterator[str]:
    """Yields the summary's lines on what was rendered or skipped, and on how to check the rest."""
    selection, counts = inputs.selection, Counter(inputs.skipped.values())
    if selection.render:
        charts = sum(isinstance(each, str) for each in inputs.rendered)
        yield f"Rendered {counted(charts, 'chart')} and {counted(len(inputs.rendered) - charts, 'kustomization')}."
    parts = (
        (counts["chart-template"], "template", f" of {counted(len(inputs.charts), 'Helm chart')}"),
        (counts["template"], "template", " outside any chart"),
        (counts["not-a-manifest"], "file", " of other data"),
        (counts["excluded"], "excluded path", ""),
    )
    if inputs.skipped:
        yield f"Skipped {listed(counted(count, noun) + rest for count, noun, rest in parts if count)}."
    if counts["chart-template"] or overlays:
        excluded = (shlex.quote(f"--exclude={pattern}") for pattern in selection.exclude)
        paths = map(_argument, selection.paths) if len(selection.paths) <= 5 else ["PATH..."]
        command = " ".join(["gpu-policy check", *paths, *excluded, "--render"])
        yield f"To check what Helm and Kustomize make too: {command}"


def _argument(path: str) -> str:
    """Returns a path as a shell takes it, and so that no program reads it as a flag."""
    return shlex.quote(f"./{Path(path)}" if path.startswith("-") and path != STDIN else path)


def _document_at(file: str, line: int) -> Document:
    return Document(file, line, {}, lambda _: line)
