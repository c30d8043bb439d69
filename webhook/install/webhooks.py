"""The two webhook configurations."""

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
# A digest of what the policy put into the configurations. The server compares it with its own policy's.
DIGEST = "gpu-policy/registration"
# How long the API server waits for us. The first is what a webhook that hangs costs those who need no GPU.
_ORDINARY_SECONDS, _GPU_SECONDS = 3, 10

Client = Callable[[str], Json]


def service_client(namespace: str) -> Client:
    return lambda path: {"service": {"namespace": namespace, "name": NAME, "path": path}}


def url_client(url: str, bundle: bytes) -> Client:
    return lambda path: {"url": url.rstrip("/") + path, "caBundle": base64.b64encode(bundle).decode()}


def digest(policy: Policy, namespace: str) -> str:
    """The Helm chart works it out too, so the text is what Go's JSON encoder writes."""
    entries = {entry["name"]: entry for some in _entries(policy, namespace, lambda path: {}) for entry in some}
    return hashlib.sha256(json.dumps(entries, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:12]


def webhook_configurations(
    policy: Policy, namespace: str, client: Client, annotations: Json | None = None
) -> list[Json]:
    mutating, validating = _entries(policy, namespace, client)
    return [
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": f"{kind}WebhookConfiguration",
            "metadata": {
                "name": name,
                "labels": LABELS,
                "annotations": {DIGEST: digest(policy, namespace), **(annotations or {})},
            },
            "webhooks": entries,
        }
        for kind, name, entries in (
            ("Mutating", MUTATING_NAME, mutating),
            ("Validating", VALIDATING_NAME, validating),
        )
    ]


def _rule(group: str, resources: Sequence[str], *operations: str) -> Json:
    return {"apiGroups": [group], "apiVersions": ["*"], "operations": list(operations), "resources": list(resources)}


def _namespaces(operator: str, names: Sequence[str]) -> Json:
    return {"matchExpressions": [{"key": NAMESPACE_NAME_LABEL, "operator": operator, "values": sorted(names)}]}


def _entries(policy: Policy, namespace: str, client: Client) -> tuple[list[Json], list[Json]]:
    """The mutating entries, and the validating ones.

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
    # It fails open, also because the API server cannot tell a GPU's claim from a network card's.
    place = entry(
        "place",
        [
            new_pods,
            *([_rule(dra.RESOURCE_CLAIMS.group, [dra.RESOURCE_CLAIMS.resource], "CREATE", "UPDATE")] if claims else ()),
        ],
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
            [_rule("", ["configmaps"], "CREATE", "UPDATE"), *([_rule("", ["nodes"], "UPDATE")] if nodes else ())],
            {"the-policy": conditions.policy_or_node_mode(nodes)},
            namespaceSelector=_namespaces("In", [namespace]),  # a Node has no namespace, and passes it
        ),
    ]
