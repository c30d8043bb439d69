"""Reviews a write of the policy's ConfigMap: a broken policy is refused, and lint's errors come back as warnings."""

from webhook.admission.decision import Decision
from webhook.admission.request import Request
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.files.document import Document, InputError
from webhook.files.reader import parse_one
from webhook.kube.fields import Json, dig, text_at
from webhook.lint import lint
from webhook.policy.loader import compile_policy
from webhook.policy.policy import Policy
from webhook.policy.policy_file import POLICY_CONFIG_MAP, POLICY_KEY

# Helm goes on with an upgrade after one object is refused. So the chart first writes the new policy under this name,
# in a hook, whose refusal stops the upgrade before anything has changed.
PROPOSED_CONFIG_MAP = "gpu-policy-proposed"


def policy_in(config_map: Json) -> Policy:
    """Returns the policy that a ConfigMap holds. Raises InputError."""
    return compile_policy(_document_in(config_map))


def _document_in(config_map: Json) -> Document:
    text = dig(config_map, "data", POLICY_KEY)
    if not isinstance(text, str):
        raise InputError(POLICY_KEY, None, "the ConfigMap has no such key")
    return parse_one(text.encode(), POLICY_KEY)


def changes_policy(request: Request, own_namespace: str) -> bool:
    """Returns whether the request writes other data to the policy's ConfigMap, or to the proposed one."""
    return (
        request.kind == "ConfigMap"
        and request.namespace == own_namespace
        and text_at(request.object, "apiVersion") == "v1"
        and text_at(request.object, "metadata", "name") in (POLICY_CONFIG_MAP, PROPOSED_CONFIG_MAP)
        and not (request.old and request.old.get("data") == dig(request.object, "data"))
    )


def review_policy(config_map: Json, engine: Engine) -> Decision:
    """Returns the decision on a new policy. With many rules or nodes, this takes far longer than a pod's review.

    A policy that does not load is refused in every mode: it and a restart would add up to an outage.
    """
    name = text_at(config_map, "metadata", "name")
    title = f"ConfigMap {engine.fleet.snapshot.own_namespace}/{name}"
    try:
        document = _document_in(config_map)
        policy = compile_policy(document)
    except InputError as error:
        lines = ("is not a valid policy", *str(error).splitlines())
        return Decision(title, [Finding("invalid-policy", ("data", POLICY_KEY), lines)])
    if name == PROPOSED_CONFIG_MAP:  # the real one follows, and the warnings would show twice
        return Decision()
    snapshot = engine.fleet.snapshot.without(policy.source.ignore_sources) if engine.fleet.given else None
    errors = (problem for problem in lint(document, snapshot, engine.policy.today) if problem.severity == "error")
    return Decision(title, [Finding(error.code, error.field, error.lines, severity="warning") for error in errors])
