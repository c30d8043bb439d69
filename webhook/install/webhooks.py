"""Builds the two webhook configurations, which tell the API server when and how to call us."""

import base64
import hashlib
import json
from collections.abc import Callable, Sequence

from webhook.cluster.registration import MUTATING_NAME, VALIDATING_NAME
from webhook.install import conditions
from webhook.kube.fields import Json
from webhook.policy.policy import NAMESPACE_NAME_LABEL, Policy
from webhook.sources import dra
from webhook.workloads.kinds import WORKLOADS

NAME = "gpu-policy"
LABELS = {"app.kubernetes.io/name": NAME}
# This annotation is a digest of what the policy put into the configurations. The server compares it with
# its own policy's.
DIGEST = "gpu-policy/registration"
# This annotation is on the configurations of every release whose replicas know gpu-policy/warnings.
KNOWS_WARNINGS = "gpu-policy/knows-warnings"
# How long the API server waits for us. The first is what a webhook that hangs costs those who need no GPU.
_ORDINARY_SECONDS, _GPU_SECONDS = 3, 10

Client = Callable[[str], Json]  # returns an entry's clientConfig, given the path of a route


def service_client(namespace: str) -> Client:
    """Returns the Client for a server behind our Service."""
    return lambda path: {"service": {"namespace": namespace, "name": NAME, "path": path}}


def url_client(url: str, bundle: bytes) -> Client:
    """Returns the Client for a server at this URL, which the CAs in `bundle` vouch for."""
    return lambda path: {"url": url.rstrip("/") + path, "caBundle": base64.b64encode(bundle).decode()}


def digest(policy: Policy, namespace: str) -> str:
    """Returns a short hash of the entries that this policy gives, without their clientConfig.

    The Helm chart works it out too, so the hashed text is what Go's JSON encoder writes.
    """
    entries = {entry["name"]: entry for some in _entries(policy, namespace, lambda path: {}) for entry in some}
    return hashlib.sha256(json.dumps(entries, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:12]


def webhook_configurations(
    policy: Policy, namespace: str, client: Client, annotations: Json | None = None
) -> list[Json]:
    """Returns the mutating configuration and the validating one."""

    def configuration(kind: str, name: str, entries: list[Json]) -> Json:
        with_digest = {DIGEST: digest(policy, namespace), KNOWS_WARNINGS: "true", **(annotations or {})}
        metadata = {"name": name, "labels": LABELS, "annotations": with_digest}
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": metadata,
            "webhooks": entries,
        }

    mutating, validating = _entries(policy, namespace, client)
    return [
        configuration("MutatingWebhookConfiguration", MUTATING_NAME, mutating),
        configuration("ValidatingWebhookConfiguration", VALIDATING_NAME, validating),
    ]


def _rule(group: str, resources: Sequence[str], *operations: str) -> Json:
    return {"apiGroups": [group], "apiVersions": ["*"], "operations": list(operations), "resources": list(resources)}


def _namespaces(operator: str, names: Sequence[str]) -> Json:
    """Returns a namespaceSelector for the namespaces that are "In" or "NotIn" these names."""
    return {"matchExpressions": [{"key": NAMESPACE_NAME_LABEL, "operator": operator, "values": sorted(names)}]}


def _entries(policy: Policy, namespace: str, client: Client) -> tuple[list[Json], list[Json]]:
    """Returns the mutating entries, and the validating ones.

    They are the same five under every policy and release. A new entry would have no caBundle until a replica or
    cert-manager wrote one, and calls to it would fail until then. So a new kind of request joins an existing entry.
    The conditions keep their names too: they are merged by name, and one that was left behind would still apply.
    """

    def entry(name: str, rules: list[Json], when: dict[str, str], route: str = "/validate", **more: object) -> Json:
        return {
            "name": f"{name}.gpu-policy.internal",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": _ORDINARY_SECONDS,
            "clientConfig": client(route),
            "rules": rules,
            "namespaceSelector": _namespaces("NotIn", policy.exempt_namespaces(namespace)),
            **more,
            "matchConditions": [{"name": key, "expression": expression} for key, expression in when.items()],
        }

    claims = dra.SOURCE.name not in policy.source.ignore_sources
    guard = policy.source.guard_ordinary_pods
    nodes = policy.checks.get("node-mode-switch", "ignore") != "ignore"
    kinds = [*WORKLOADS.items(), *((workload.group, [workload.resource]) for workload in policy.source.workloads)]
    new_pods = _rule("", ["pods"], "CREATE")
    written_claims = _rule(dra.RESOURCE_CLAIMS.group, [dra.RESOURCE_CLAIMS.resource], "CREATE", "UPDATE")
    config_maps = _rule("", ["configmaps"], "CREATE", "UPDATE")
    # This entry fails open. One reason is that the API server cannot tell a GPU's claim from a network card's.
    place = entry(
        "place",
        [new_pods, written_claims] if claims else [new_pods],
        {"gpu-pod": conditions.to_place(policy.resources, claims, guard)},
        "/mutate",
        timeoutSeconds=_ORDINARY_SECONDS if guard else _GPU_SECONDS,
        reinvocationPolicy="IfNeeded",
    )
    return [place], [
        entry(
            "pods",
            [_rule("", ["pods"], "CREATE", "UPDATE")],
            {"gpu-pod": conditions.asks_for_gpus(policy.resources)},
            timeoutSeconds=_GPU_SECONDS,
            failurePolicy="Fail" if policy.enforces else "Ignore",
        ),
        entry(
            "workloads",
            [_rule(group, resources, "CREATE", "UPDATE") for group, resources in kinds],
            {"applied-by-someone": conditions.APPLIED_BY_SOMEONE},
        ),
        entry(
            "other-pods",
            [new_pods, _rule("", ["pods/ephemeralcontainers", "pods/resize"], "UPDATE")],
            {
                "takes-cards-otherwise": conditions.TAKES_CARDS_OTHERWISE,
                "ordinary-pod": conditions.not_for_the_pods_entry(policy.resources),
            },
        ),
        entry(
            "policy",
            [config_maps, _rule("", ["nodes"], "UPDATE")] if nodes else [config_maps],
            {"the-policy": conditions.policy_or_node_mode(nodes)},
            namespaceSelector=_namespaces("In", [namespace]),  # a Node has no namespace, and passes it
        ),
    ]
