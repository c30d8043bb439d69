"""Fetches objects that are named as kubectl names them, such as pod/train, and what the cluster says of them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import click

from webhook.cli.options import FleetSource
from webhook.cli.pods_option import diagnoser_for, load_census, may_list
from webhook.cli.reports.text import echo_errors, errors_json, finding_lines
from webhook.cli.results import Report, Result, judge_documents, judge_paths
from webhook.cli.terminal import STATE_COLOURS, echo_json, echo_sections, note, paint, wrapped
from webhook.engine.engine import Engine
from webhook.files.document import Document, InputError
from webhook.kube.fields import Json, dig
from webhook.running.census import Backlog, Census
from webhook.running.owners import Ref, is_pod, ref_of
from webhook.running.pending.diagnosis import Diagnosis
from webhook.running.states import State, merged, state_of, troubles_of
from webhook.running.usage import has_finished
from webhook.running.workloads import may_start_pods
from webhook.text import counted, listed, printable, quote, shorten
from webhook.workloads.kinds import KINDS
from webhook.workloads.templates import MANAGED_ELSEWHERE
from webhook.workloads.workload import is_suspended

# kubectl's short names for the built-in kinds. Those of other kinds are known only to a cluster.
_SHORT_NAMES = {
    "po": "pod",
    "rc": "replicationcontroller",
    "deploy": "deployment",
    "rs": "replicaset",
    "sts": "statefulset",
    "ds": "daemonset",
    "cj": "cronjob",
}
_KIND_NAMES = {"pod", *(name.lower() for _, name in KINDS)}
_MOST_STATES = 10


@dataclass(slots=True)
class _LiveDocument(Document):
    """A stored object, ready to be judged as if it were new, with what the cluster says of it."""

    states: list[State] = field(default_factory=list)
    diagnosis: Diagnosis | None = None
    standing: str = ""  # how it fares, in a sentence, if it has no diagnosis


class Subjects:
    """Holds what `explain` is asked about: files, or objects of the cluster or of a dump."""

    def __init__(self, paths: Sequence[str], source: FleetSource, namespace: str | None, pods: str | None) -> None:
        self._paths, self._source, self._pods = paths, source, pods
        self.names = named = [path for path in paths if _is_name(path, source)]
        if named and (len(named) < len(paths) or (source.nodes and not pods)):
            problem = "a live object goes with no files, and with --nodes only if it is in --pods"
            raise click.UsageError(f"{printable(named[0])} is no file, and {problem}")
        source.cluster = source.cluster or bool(named and not pods)
        self._namespace = source.namespace(namespace)
        self._live: list[_LiveDocument] = []

    def read_live(self, engine: Engine) -> Census | None:
        """Fetches and diagnoses the named objects. Returns the census, or None if no pods may be listed."""
        found = {} if self._pods else {name: self._fetch(name, engine) for name in self.names}
        states: dict[Ref, State] = {}

        def watch(document: Document) -> None:
            ref = ref_of(document.value, "default")
            if ref.namespace == self._namespace:
                if is_pod(ref) and not has_finished(document.value):
                    states[ref] = state_of(document.value)
                for name in self.names:
                    if _names(name, ref):
                        found.setdefault(name, document.value)

        census = None
        if self._pods or may_list(self._source, "pods", self._namespace):
            census = load_census(self._source, engine, self._pods, self._namespace, watch)
        else:
            note("you may not list pods, so why they wait is not known")
        if missing := [name for name in self.names if name not in found]:
            raise InputError(str(self._pods), None, f"there is no {missing[0]} in namespace {self._namespace}")
        self._live = [_as_new(name, found[name]) for name in self.names]
        diagnoser = diagnoser_for(self._source, census) if census else None
        for document, name in zip(self._live, self.names, strict=True):
            obj, ref = found[name], ref_of(found[name], self._namespace)
            below = [state for pod, state in states.items() if census and ref in census.owners.chain(pod)]
            document.states = [state_of(obj)] if is_pod(ref) else [*troubles_of(obj), *merged(below)]
            if census and diagnoser:
                diagnosis = diagnoser.diagnose(census.owners.top(ref), _backlog_under(ref, census))
                document.diagnosis = diagnosis and diagnosis._replace(owner=ref)
                document.standing = _standing(ref, obj, below, census)
        return census

    def _fetch(self, named: str, engine: Engine) -> Json:
        from webhook.cluster.api import ApiError  # both are slow to import
        from webhook.cluster.listing import Lister, workload_resources

        (kind, _, name), kinds = named.partition("/"), workload_resources([engine.policy])
        kinds[""].insert(0, "pods")
        try:
            if obj := Lister(self._source.api, note, self._namespace).named(kind, name, kinds):
                return obj
        except ApiError as error:
            if error.status != 404:
                raise
            problem = f"not found in namespace {printable(self._namespace)}. For another, give --namespace"
            raise InputError(named, None, problem) from None
        raise InputError(named, None, f"there is no such file, and the cluster has no workloads of kind {quote(kind)}")

    def judge(self, engine: Engine) -> Report:
        if self._live:
            return judge_documents(engine, self._live, self._namespace)
        return judge_paths(engine, self._paths, self._namespace)

    def opening(self) -> Iterator[str]:
        """Yields, for each live object, its state and cause in the words of `pending`."""
        for each in self._live:
            if each.diagnosis:
                state, sentence = each.diagnosis.cause.state, printable(each.diagnosis.sentence)
                for number, line in enumerate(wrapped(sentence)):
                    yield line if number else line.replace(f" {state} ", f" {paint(state, STATE_COLOURS[state])} ", 1)
            elif each.standing:
                yield from wrapped(printable(each.standing))

    def pending_json(self) -> Json:
        """Returns the JSON key `pending`, with the entries of that command, or an empty mapping for files."""
        entries = [each.diagnosis.to_json() for each in self._live if each.diagnosis]
        return {"pending": entries} if self._live else {}

    def explain_by_webhook(self, engine: Engine, output: str) -> int:
        """Prints the webhook's verdicts and the objects' states, and returns the exit status."""
        from webhook.cli.server_results import judge_on_server  # slow to import

        note("you may not list nodes, so this is the webhook's verdict, with no nodes shown")
        report = judge_on_server(self._source.api, engine, self._live, self._namespace)
        echo_errors(report.errors)
        if output == "json":
            results = [{**result.to_json(), "nodes": [], **state_json(result.document)} for result in report.results]
            echo_json({**self.pending_json(), "results": results, "errors": errors_json(report.errors)})
            return report.exit_status()
        sections = [list(self.opening())]
        verdicts = {id(result.document): list(_verdict_lines(result)) for result in report.results}
        for each in self._live:  # the scheduler's word is of use even where the webhook gave none
            lines = [*verdicts.get(id(each), [printable(each.file)]), *(f"  {line}" for line in state_lines(each))]
            sections.append([part for line in lines for part in wrapped(line)])
        echo_sections(sections)
        return report.exit_status()


def outcome(result: Result) -> str:
    """Returns "admitted" or "denied", in colour. Of a live object it says that this is about a new copy."""
    word = paint("admitted", "green") if result.verdict.allowed else paint("denied", "red")
    return f"a new copy would be {word}" if isinstance(result.document, _LiveDocument) else word


def _verdict_lines(result: Result) -> Iterator[str]:
    verdict = result.verdict
    yield f"{printable(result.template.title)}: {outcome(result)}"
    if verdict.fit and verdict.fit.verdict == "fits":
        yield "  It fits a node, when that node is empty."
    elif not (verdict.checked or verdict.findings):
        yield "  No rule applies: it asks for no GPU, or its namespace is exempt."
    yield from (f"  {line}" for line in finding_lines(result))


def state_lines(document: Document) -> Iterator[str]:
    """Yields what the cluster says of a live object and its pods. A document from a file yields nothing."""
    states = document.states if isinstance(document, _LiveDocument) else ()
    for reason, message, pods in states[:_MOST_STATES]:
        subject = f"{'Pods' if len(pods) > 1 else 'Pod'} {listed(pods, 3)}: " if pods else ""
        yield printable(f"{subject}{reason}: {shorten(message, 2000)}")
    if len(states) > _MOST_STATES:
        yield f"and {len(states) - _MOST_STATES:,} more"


def state_json(document: Document) -> Json:
    """Returns the JSON key `states` for a live object, or an empty mapping for a document from a file."""
    return {"states": [state._asdict() for state in document.states]} if isinstance(document, _LiveDocument) else {}


def _kind_name(spelling: str) -> str:
    """Returns the singular, in lower case, of a kind as it is written for kubectl, without any group."""
    word = spelling.lower().partition(".")[0]
    return _SHORT_NAMES.get(word) or word.removesuffix("s")


def _is_name(path: str, source: FleetSource) -> bool:
    """Returns whether the path names a live object, such as pod/train.

    A file that exists comes first, and a mistyped file's name is still reported as one.
    """
    kind, _, name = path.partition("/")
    if not name or "/" in name or name.endswith((".yaml", ".yml", ".json")) or os.path.lexists(path):
        return False
    # A short name, or a kind that the policy adds, can only be told from a folder by asking the cluster.
    return _kind_name(kind) in _KIND_NAMES or (kind[:1].isalpha() and not (source.nodes or os.path.lexists(kind)))


def _names(named: str, ref: Ref) -> bool:
    """Returns whether a name such as job.batch/train stands for the object."""
    kind, _, name = named.partition("/")
    return name == ref.name and _kind_name(kind) == ref.kind.lower() and kind.partition(".")[2] in ("", ref.group)


def _as_new(named: str, obj: Json) -> _LiveDocument:
    """Returns the object without what the cluster has added that would change its verdict."""
    metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    if not is_pod(ref_of(obj, "")):
        metadata.pop("ownerReferences", None)  # or it would be left to its owner, such as a CronJob
    elif isinstance(spec := obj.get("spec"), dict):  # the node is the scheduler's choice, not the author's
        obj = obj | {"spec": {key: value for key, value in spec.items() if key != "nodeName"}}
    return _LiveDocument(named, 0, obj | {"metadata": metadata}, lambda _: 0)


def _backlog_under(ref: Ref, census: Census) -> Backlog:
    """Returns the part of its top owner's backlog that belongs to the object."""
    chain, whole = census.owners.chain, census.backlogs().get(census.owners.top(ref), Backlog())
    return Backlog(
        {pod: obj for pod, obj in whole.pods.items() if ref in chain(pod)},
        [shortfall for shortfall in whole.shortfalls if ref in chain(shortfall.ref)],
        [held for held in whole.held if any(ref in chain(each) or each in chain(ref) for each in held.owners)],
    )


def _standing(ref: Ref, obj: Json, pods: Sequence[State], census: Census) -> str:
    """Returns a sentence on an object that `pending` does not list."""
    if has_finished(obj) or not may_start_pods(obj):
        return f"{ref.title} has ended."
    templates = census.workloads[ref].templates if ref in census.workloads else ()
    if not pods and any(template.dormant == MANAGED_ELSEWHERE for template in templates):
        return f"{ref.title} is left to the controller in its managedBy, which may run it in another cluster."
    waiting = [pod for pod in census.waiting if ref in census.owners.chain(pod)]
    if any(map(census.runs_elsewhere, (ref, *waiting))):
        return f"{ref.title} has been sent to another cluster by MultiKueue."
    if waiting:
        return f"{ref.title} waits for a node, but asks for no GPU."
    if is_pod(ref):
        node = dig(obj, "spec", "nodeName")
        return f"{ref.title} is bound to node {node}." if node else f"{ref.title} is being deleted."
    if is_suspended(obj) and not pods:
        return f"{ref.title} is suspended by its own spec, and no queue holds it. Set suspend to false to run it."
    return f"{ref.title} has {counted(len(pods), 'pod')}, and none waits for a node."
