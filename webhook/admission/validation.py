"""Sends each request at the validating webhook to the judge for its kind."""

from collections.abc import Callable

from webhook.admission.decision import Decision
from webhook.admission.pods import Namespaces, review_pod
from webhook.admission.policy_changes import changes_policy, review_policy
from webhook.admission.request import Request
from webhook.admission.workloads import validate_workload
from webhook.engine.checks.node_mode_switch import check_node_mode_switch
from webhook.engine.engine import Engine, never
from webhook.engine.modes import apply_mode
from webhook.kube.fields import text_at


def validate(
    request: Request, engine: Engine, namespaces: Namespaces, out_of_time: Callable[[], bool] = never
) -> Decision:
    """Returns the decision of the validating webhook on a Pod, a Node, our policy's ConfigMap or a workload."""
    if request.object is None:
        return Decision()
    if request.is_pod:
        return review_pod(request, engine, namespaces, final=True)
    if changes_policy(request, engine.fleet.snapshot.own_namespace):
        return review_policy(request.object, engine)
    if request.object.get("apiVersion") == "v1" and request.kind in ("Node", "ConfigMap"):
        if request.kind == "Node" and request.old:
            found = check_node_mode_switch(request.old, request.object)
            return Decision(f"Node {text_at(request.object, 'metadata', 'name')}", apply_mode(found, engine.policy))
        return Decision()
    return validate_workload(request, engine, namespaces, out_of_time)
