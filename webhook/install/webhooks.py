"""The two webhook configurations."""

import base64
import hashlib
import json
from collections.abc import Callable, Sequence

from webhook.admission.validation import POLICY_CONFIG_MAP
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
    """The mutating entries, and the validating ones."""

    def entry(name: str, rules: list[Json], when: dict[str, str], route: str = "/validate", **more: object) -> Json:
        return {
            "name": f"{name}.gpu-policy.internal",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 3,  # what a webhook that hangs costs those who need no GPU
            "clientConfig": client(route),
            "rules": rules,
            "namespaceSelector": _namespaces("NotIn", policy.exempt_namespaces(namespace)),
            **more,
            "matchConditions": [{"name": key, "expression": expression} for key, expression in when.items()],
        }

    pods, gpu_pod = [_rule("", ["pods"], "CREATE")], {"gpu-pod": conditions.gpu_pod(policy.resources)}
    kinds = [*WORKLOADS.items(), *((workload.group, [workload.resource]) for workload in policy.source.workloads)]
    when_down = "Fail" if policy.enforces else "Ignore"
    ordinary_pod = {"ordinary-pod": conditions.ordinary_pod(policy.resources)}
    mutating = [entry("place", pods, gpu_pod, "/mutate", timeoutSeconds=10, reinvocationPolicy="IfNeeded")]
    if dra.SOURCE.name not in policy.source.ignore_sources:
        # The API server cannot tell a GPU's claim from a network card's, so these fail open like the rest.
        claiming = {"claims-devices": conditions.CLAIMS_DEVICES, **ordinary_pod}
        claims = [_rule(dra.CLAIMS.group, [dra.CLAIMS.resource], "CREATE", "UPDATE")]
        mutating += [
            entry("place-claiming", pods, claiming, "/mutate", reinvocationPolicy="IfNeeded"),
            entry("claims", claims, {"spec-is-written": conditions.CLAIM_IS_WRITTEN}, "/mutate"),
        ]
    if policy.source.guard_ordinary_pods:
        mutating.append(entry("guard", pods, {"not-a-daemon": conditions.NOT_A_DAEMON, **ordinary_pod}, "/mutate"))
    entries = [
        entry("pods", pods, gpu_pod, timeoutSeconds=10, failurePolicy=when_down),
        entry(
            "workloads",
            [_rule(group, resources, "CREATE", "UPDATE") for group, resources in kinds],
            {"applied-by-someone": conditions.APPLIED_BY_SOMEONE},
        ),
        entry(
            "other-pods",
            pods,
            {"takes-cards-otherwise": conditions.TAKES_CARDS_OTHERWISE, **ordinary_pod},
        ),
        # A scheduler that reads the request from annotations would take one that is added while the pod waits.
        entry(
            "pod-updates",
            [_rule("", ["pods"], "UPDATE")],
            {"request-changes": conditions.REQUEST_CHANGES, **gpu_pod},
            timeoutSeconds=10,
            failurePolicy=when_down,
        ),
        entry(
            "ephemeral-containers",
            [_rule("", ["pods/ephemeralcontainers"], "UPDATE")],
            {"takes-cards": conditions.EPHEMERAL_TAKES_CARDS},
        ),
        entry(
            "policy",
            [_rule("", ["configmaps"], "CREATE", "UPDATE")],
            {"the-policy": f"request.name == '{POLICY_CONFIG_MAP}'"},
            namespaceSelector=_namespaces("In", [namespace]),
        ),
    ]
    if policy.checks.get("node-mode-switch", "ignore") != "ignore":
        entries.append(
            entry("nodes", [_rule("", ["nodes"], "UPDATE")], {"mode-label-changes": conditions.MODE_LABEL_CHANGES})
        )
    return mutating, entries
