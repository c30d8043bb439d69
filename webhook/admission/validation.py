"""Sends each request at the validating webhook to the judge for its kind."""

from collections.abc import Callable

from webhook.admission.decision import Decision
from webhook.admission.pods import Namespaces, review_pod
from webhook.admission.request import Request
from webhook.admission.workloads import validate_workload
from webhook.engine.checks.node_mode_switch import check_node_mode_switch
from webhook.engine.engine import Engine, never
from webhook.engine.findings import Finding
from webhook.engine.modes import apply_mode
from webhook.files.document import InputError
from webhook.kube.fields import Json, dig, text_at
from webhook.policy.loader import parse_policy
from webhook.policy.policy import Policy

POLICY_CONFIG_MAP, POLICY_KEY = "gpu-policy", "policy.yaml"


def validate(
    request: Request, engine: Engine, namespaces: Namespaces, out_of_time: Callable[[], bool] = never
) -> Decision:
    """Returns the decision of the validating webhook on a Pod, a Node, our policy's ConfigMap or a workload."""
    if request.object is None:
        return Decision()
    if request.is_pod:
        return review_pod(request, engine, namespaces, final=True)
    if request.object.get("apiVersion") == "v1" and request.kind in ("Node", "ConfigMap"):
        name = text_at(request.object, "metadata", "name")
        if request.kind == "Node":
            found = check_node_mode_switch(request.old, request.object) if request.old else ()
            return Decision(f"Node {name}", apply_mode(found, engine.policy))
        is_ours = (request.namespace, name) == (engine.fleet.snapshot.own_namespace, POLICY_CONFIG_MAP)
        if is_ours and not (request.old and request.old.get("data") == request.object.get("data")):
            return Decision(f"ConfigMap {request.namespace}/{name}", _check_policy(request.object))
        return Decision()
    return validate_workload(request, engine, namespaces, out_of_time)


def policy_in(config_map: Json) -> Policy:
    """Returns the policy that a ConfigMap holds. Raises InputError."""
    text = dig(config_map, "data", POLICY_KEY)
    if not isinstance(text, str):
        raise InputError(POLICY_KEY, None, "the ConfigMap has no such key")
    return parse_policy(text.encode(), POLICY_KEY)


def _check_policy(config_map: Json) -> list[Finding]:
    """Returns an error if the ConfigMap holds no valid policy.

    It is an error in every mode: a broken policy and a restart would add up to an outage.
    """
    try:
        policy_in(config_map)
    except InputError as error:
        return [Finding("invalid-policy", ("data", POLICY_KEY), ("is not a valid policy", *str(error).splitlines()))]
    return []
