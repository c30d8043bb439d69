"""Answers an author who may only create pods.

The question travels in an annotation of a pod that is created as a dry run. The answer is the message with which the
mutating webhook refuses that pod, so no later admission step, such as a quota or Pod Security, can get in the way.
"""

from collections.abc import Callable

import orjson

from webhook.admission.decision import Decision
from webhook.admission.pods import Namespaces
from webhook.admission.request import Request
from webhook.engine.claims.pod_claims import with_applied_claims
from webhook.engine.engine import Engine
from webhook.engine.queries.can_i import read_allowance
from webhook.engine.verdict import Verdict
from webhook.gpus.base import NVIDIA_GPU
from webhook.kube.fields import Json, MalformedField, dig, mapping, mappings, text, text_map
from webhook.text import quote
from webhook.workloads.metadata import PREFIX
from webhook.workloads.workload import read_workload

QUESTION = PREFIX + "question"
ANSWER = "gpu-policy answers: "
_MOST_CLAIMS = 32  # that one question brings along


def question_pod(question: Json) -> Json:
    """Returns the pod that carries a question. It asks for a GPU, because the API server calls us for no other pod."""
    container = {"name": "question", "image": "registry.k8s.io/pause", "resources": {"limits": {NVIDIA_GPU: "1"}}}
    metadata = {"name": "gpu-policy-question", "annotations": {QUESTION: orjson.dumps(question).decode()}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}


def is_question(request: Request) -> bool:
    return request.dry_run and isinstance(dig(request.object, "metadata", "annotations", QUESTION), str)


def answer(request: Request, engine: Engine, namespaces: Namespaces, out_of_time: Callable[[], bool]) -> Decision:
    """Returns the decision that carries the answer to a question, or says what is wrong with the question.

    It answers only for the request's namespace, where the API server has found that the author may create pods.
    """
    try:
        question = orjson.loads(dig(request.object, "metadata", "annotations", QUESTION))
        orjson.dumps(question)  # refuses what is nested too deeply
        if not isinstance(question, dict):
            raise MalformedField(("question",), "must be a mapping")
        if (topic := text(question, "ask", ())) not in _TOPICS:
            raise MalformedField(("ask",), f"is {quote(topic)}, which this release of the webhook does not know")
        found, lacks_namespace = _TOPICS[topic](question, request.namespace, engine, namespaces, out_of_time)
    except (MalformedField, orjson.JSONDecodeError, orjson.JSONEncodeError) as error:
        found, lacks_namespace = {"error": str(error)}, False
    return Decision(answer=ANSWER + orjson.dumps(found).decode(), lacks_namespace=lacks_namespace)


def _can_i(
    question: Json, namespace: str, engine: Engine, namespaces: Namespaces, out_of_time: Callable[[], bool]
) -> tuple[Json, bool]:
    """Returns what the namespace may have, and whether its labels were not known."""
    labels, known = text_map(question, "labels", ()), namespaces.get(namespace)
    if type(start := question.get("start", 0)) is not int:
        raise MalformedField(("start",), "must be a whole number")
    return read_allowance(engine, namespace, known, labels, start, out_of_time), known is None


def _check(
    question: Json, namespace: str, engine: Engine, namespaces: Namespaces, out_of_time: Callable[[], bool]
) -> tuple[Json, bool]:
    """Returns the verdicts on the question's object, and whether they need namespace labels that were not known."""
    workload = read_workload(mapping(question, "object", ()), namespace, bool(question.get("patch")))
    if workload.namespace not in ("", namespace):
        raise MalformedField(("object", "metadata", "namespace"), "is not the namespace in which it is asked")
    claims = mappings(question, "claims", ())[:_MOST_CLAIMS]
    engine = engine.with_fleet(with_applied_claims(engine.fleet, claims, namespace))
    verdicts = engine.judge_workload(workload, namespaces, out_of_time=out_of_time)
    found = {"verdicts": [_to_json(verdict) for verdict in verdicts if verdict.is_reported]}
    return found, any(verdict.lacks_namespace for verdict in verdicts)


def _to_json(verdict: Verdict) -> Json:
    return {
        "path": verdict.template.path if verdict.template else None,
        "checked": verdict.checked,
        "fit": verdict.fit.verdict if verdict.fit else None,
        "patch": verdict.patch,
        # "mild" is the released key for `warn_only`, and JSON keys stay stable. `missing` is only for the server.
        "findings": [finding._asdict() | {"mild": finding.warn_only, "missing": None} for finding in verdict.findings],
    }


_TOPICS = {"can-i": _can_i, "check": _check}
