"""Fetches objects that are named as kubectl names them, such as pod/train, and what the cluster says of them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import quote

import click

from webhook.cli.options import FleetSource
from webhook.cli.reports.text import echo_errors, errors_json, finding_lines
from webhook.cli.results import Report, Result, judge_documents, judge_paths
from webhook.cli.terminal import echo_json, echo_sections, note, paint
from webhook.engine.engine import Engine
from webhook.files.document import Document
from webhook.kube.fields import Json, dig
from webhook.policy.loader import load_policy
from webhook.running.states import State, state_of, states_of, troubles_of
from webhook.text import listed, printable, shorten

if TYPE_CHECKING:
    from webhook.cluster.api import Api

_KINDS = {
    spelling: (prefix, resource)
    for prefix, resource, spellings in (
        ("/api/v1", "pods", "pod pods po"),
        ("/apis/apps/v1", "deployments", "deployment deployments deploy deployment.apps deployments.apps"),
        ("/apis/batch/v1", "jobs", "job jobs job.batch jobs.batch"),
    )
    for spelling in spellings.split()
}
_OPERATORS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
_MOST_STATES = 10


@dataclass(slots=True)
class _LiveDocument(Document):
    states: Sequence[State] = ()


class Subjects:
    """Holds what `explain` is asked about: files, or live objects."""

    def __init__(self, paths: Sequence[str], source: FleetSource, namespace: str | None) -> None:
        self._paths, self._source, self._namespace = paths, source, namespace
        named = [path for path in paths if _is_name(path)]
        if named and (source.nodes or len(named) < len(paths)):
            raise click.UsageError(f"{printable(named[0])} is no file, and a live object goes with no files or --nodes")
        source.cluster = source.cluster or bool(named)
        self._live = [_fetch(source.api, name, source.namespace(namespace)) for name in named]

    def judge(self, engine: Engine) -> Report:
        namespace = self._source.namespace(self._namespace)
        if self._live:
            return judge_documents(engine, self._live, namespace)
        return judge_paths(engine, self._paths, namespace)

    def need_the_webhook(self) -> bool:
        """Returns whether the objects are live and the user may not list nodes, so that only the webhook can judge."""
        return bool(self._live) and _list(self._source.api, "/api/v1/nodes?limit=1") is None

    def explain_by_webhook(self, output: str) -> int:
        """Prints the webhook's verdicts and the objects' states, and returns the exit status."""
        from webhook.cli.server_results import judge_on_server  # slow to import

        note("you may not list nodes, so this is the webhook's verdict, with no nodes shown")
        bare, namespace = Engine(load_policy(None), None), self._source.namespace(self._namespace)
        report = judge_on_server(self._source.api, bare, self._live, namespace)
        echo_errors(report.errors)
        if output == "json":
            results = [{**result.to_json(), "nodes": [], **state_json(result.document)} for result in report.results]
            echo_json({"results": results, "errors": errors_json(report.errors)})
        else:  # the scheduler's word is of use even where the webhook gave none
            verdicts = {id(result.document): list(_verdict_lines(result)) for result in report.results}
            echo_sections(
                [*verdicts.get(id(each), [printable(each.file)]), *(f"  {line}" for line in state_lines(each))]
                for each in self._live
            )
        return report.exit_status()


def outcome(result: Result) -> str:
    """Returns the word "admitted" or "denied", in colour."""
    return paint("admitted", "green") if result.verdict.allowed else paint("denied", "red")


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


def _is_name(path: str) -> bool:
    """Returns whether the path names a live object, such as pod/train.

    A file that exists comes first, and a mistyped file's name is still reported as one.
    """
    kind, _, name = path.partition("/")
    like_a_file = "/" in name or name.endswith((".yaml", ".yml", ".json")) or os.path.lexists(path)
    return kind.lower() in _KINDS and bool(name) and not like_a_file


def _fetch(api: "Api", named: str, namespace: str) -> Document:
    """Returns the live object, ready to be judged as if it were new, with its state and those of its pods."""
    from webhook.cluster.asking import namespace_path  # slow to import

    kind, _, name = named.partition("/")
    (prefix, resource), inside = _KINDS[kind.lower()], namespace_path(namespace)
    obj = api.call("GET", f"{prefix}{inside}/{resource}/{quote(name, errors='replace')}")
    if resource == "pods":
        states = [state_of(obj)]
        obj["spec"].pop("nodeName", None)  # the scheduler's choice, not the author's
    else:
        pods = _list(api, f"/api/v1{inside}/pods?labelSelector={quote(_selector(obj))}")
        if pods is None:
            note(f"you may not list pods, so those of {printable(named)} are not shown")
        states = [*troubles_of(obj), *states_of(pods or ())]
        obj["metadata"].pop("ownerReferences", None)  # or it would be left to its owner, such as a CronJob
    obj["metadata"].pop("managedFields", None)
    return _LiveDocument(named, 0, obj, lambda _: 0, states=states)


def _list(api: "Api", path: str) -> list[Json] | None:
    """Returns the items at an API path, or None if the user may not list them."""
    from webhook.cluster.api import ApiError  # slow to import

    try:
        return api.call("GET", path)["items"] or []
    except ApiError as error:
        if error.status != 403:
            raise
        return None


def _selector(workload: Json) -> str:
    """Returns the workload's selector in the syntax of the labelSelector parameter."""
    selector = dig(workload, "spec", "selector") or {}
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for each in selector.get("matchExpressions", ()):
        terms.append(_OPERATORS[each["operator"]].format(each["key"], ",".join(each.get("values", ()))))
    return ",".join(terms)
