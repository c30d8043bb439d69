"""Builds every object that an install needs, in the order in which they are applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from webhook import __version__
from webhook.cluster.reading import LAST_GOOD_NAME, SHAPES_NAME
from webhook.cluster.registration import MUTATING_NAME, VALIDATING_NAME
from webhook.install.webhooks import LABELS, NAME, service_client, webhook_configurations
from webhook.kube.fields import Json
from webhook.policy.policy import Policy
from webhook.policy.policy_file import POLICY_CONFIG_MAP, POLICY_KEY
from webhook.sources import SOURCES

SECRET_NAME = "gpu-policy-tls"
_CERT_MANAGER_SECRET = "gpu-policy-cert-manager"
_RBAC = "rbac.authorization.k8s.io"
_READ = ["get", "list", "watch"]


@dataclass(frozen=True)
class Replicas:
    """Says which image the webhook's pods run, how many there are, and on which nodes."""

    image: str = f"{NAME}:{__version__}"
    count: int = 2
    pull_secrets: Sequence[str] = ()
    node_selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: Sequence[Json] = ()


def service_hosts(namespace: str) -> list[str]:
    """Returns the DNS names by which the API server calls our Service."""
    return [f"{NAME}.{namespace}.svc"]


def install(policy: Policy, policy_text: str, namespace: str, replicas: Replicas, cert_manager: bool) -> list[Json]:
    """Returns all the objects of an install.

    The webhook configurations come last, so that nothing before them waits for a server that is not up yet.
    """
    security = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    ports = [
        {"name": "https", "port": 443, "targetPort": "https"},
        {"name": "metrics", "port": 8080, "targetPort": "metrics"},
    ]
    budget = {"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": {"matchLabels": LABELS}}
    priority: Json = {"value": 1_000_000_000, "description": "GPU pods wait for gpu-policy."}
    injection = {"cert-manager.io/inject-ca-from": f"{namespace}/{NAME}"} if cert_manager else {}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": LABELS | security}},
        _object("v1", "ServiceAccount", namespace),
        *_access(policy, namespace, cert_manager),
        _object("scheduling.k8s.io/v1", "PriorityClass", None, **priority),
        _object("v1", "ConfigMap", namespace, POLICY_CONFIG_MAP, data={POLICY_KEY: policy_text}),
        *(_cert_manager(namespace) if cert_manager else ()),
        _object("v1", "Service", namespace, spec={"selector": LABELS, "ports": ports}),
        _object("apps/v1", "Deployment", namespace, spec=_deployment(namespace, replicas, cert_manager)),
        _object("policy/v1", "PodDisruptionBudget", namespace, spec=budget),
        *webhook_configurations(policy, namespace, service_client(namespace), injection),
    ]


def _object(api_version: str, kind: str, namespace: str | None, name: str = NAME, **fields: object) -> Json:
    """Returns an object with our labels and these fields. `namespace` is None for a cluster-scoped one."""
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), "labels": LABELS}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _may(verbs: list[str], group: str, resource: str, name: str = "") -> Json:
    """Returns an RBAC rule that allows the verbs on a resource, or with `name` on only that object."""
    names = {"resourceNames": [name]} if name else {}
    return {"apiGroups": [group], "resources": [resource], **names, "verbs": verbs}


def _access(policy: Policy, namespace: str, cert_manager: bool) -> list[Json]:
    """Returns the ClusterRole and the Role of our service account, each with its binding."""
    registration = _READ if cert_manager else [*_READ, "update"]
    sources = [source for source in SOURCES if source.name not in policy.source.ignore_sources]
    everywhere = [
        _may(["list", "watch"], "", "nodes"),
        _may(_READ, "", "namespaces"),
        *(_may(["list", "watch"], c.group, c.resource, c.name) for source in sources for c in source.collections),
        _may(registration, "admissionregistration.k8s.io", "mutatingwebhookconfigurations", MUTATING_NAME),
        _may(registration, "admissionregistration.k8s.io", "validatingwebhookconfigurations", VALIDATING_NAME),
    ]
    # RBAC cannot limit `create` to a name, so that verb has rules of its own.
    at_home = [
        _may(_READ, "", "configmaps", POLICY_CONFIG_MAP),
        _may([*_READ, "update"], "", "configmaps", SHAPES_NAME),
        _may([*_READ, "update"], "", "configmaps", LAST_GOOD_NAME),
        _may(["create"], "", "configmaps"),
    ]
    if not cert_manager:
        at_home += [_may([*_READ, "update"], "", "secrets", SECRET_NAME), _may(["create"], "", "secrets")]
    subjects = [{"kind": "ServiceAccount", "name": NAME, "namespace": namespace}]
    objects = []
    for kind, scope, rules in (("ClusterRole", None, everywhere), ("Role", namespace, at_home)):
        reference = {"apiGroup": _RBAC, "kind": kind, "name": NAME}
        objects.append(_object(f"{_RBAC}/v1", kind, scope, rules=rules))
        objects.append(_object(f"{_RBAC}/v1", f"{kind}Binding", scope, roleRef=reference, subjects=subjects))
    return objects


def _cert_manager(namespace: str) -> list[Json]:
    """Returns the Issuers and Certificates by which cert-manager makes our certificate.

    A long-lived CA signs the serving certificate, so that a renewal does not change the caBundle.
    """
    version, authority = "cert-manager.io/v1", f"{NAME}-ca"
    ca = {
        "isCA": True,
        "commonName": authority,
        "secretName": authority,
        "duration": "87600h",
        "issuerRef": {"name": f"{NAME}-root"},
        "privateKey": {"algorithm": "ECDSA", "rotationPolicy": "Never"},
    }
    serving = {
        "secretName": _CERT_MANAGER_SECRET,
        "dnsNames": service_hosts(namespace),
        "issuerRef": {"name": authority},
        "privateKey": {"algorithm": "ECDSA"},
    }
    return [
        _object(version, "Issuer", namespace, f"{NAME}-root", spec={"selfSigned": {}}),
        _object(version, "Certificate", namespace, authority, spec=ca),
        _object(version, "Issuer", namespace, authority, spec={"ca": {"secretName": authority}}),
        _object(version, "Certificate", namespace, spec=serving),
    ]


def _deployment(namespace: str, replicas: Replicas, cert_manager: bool) -> Json:
    """Returns the spec of the webhook's Deployment."""
    volumes: list[Json] = [{"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "16Mi"}}]
    mounts: list[Json] = [{"name": "tmp", "mountPath": "/tmp"}]  # gunicorn's heartbeat file
    if cert_manager:
        volumes.append({"name": "certs", "secret": {"secretName": _CERT_MANAGER_SECRET, "defaultMode": 0o440}})
        mounts.append({"name": "certs", "mountPath": "/certs", "readOnly": True})
    container = {
        "name": "webhook",
        "image": replicas.image,
        "args": [
            "serve",
            "--bind=:8443",
            "--metrics-bind=:8080",
            f"--webhook-namespace={namespace}",
            "--policy-from-cluster",
            "--cert-dir=/certs" if cert_manager else "--certs-from-cluster",
            "--drain-seconds=10",
        ],
        "ports": [{"name": "https", "containerPort": 8443}, {"name": "metrics", "containerPort": 8080}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "metrics"}, "periodSeconds": 2, "timeoutSeconds": 2},
        "livenessProbe": {
            "httpGet": {"path": "/healthz", "port": "metrics"},
            "timeoutSeconds": 5,
            "failureThreshold": 6,
        },
        # No CPU limit: throttling would show as time-outs at the API server.
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": mounts,
    }
    user = {"runAsNonRoot": True, "runAsUser": 65532, "runAsGroup": 65532, "fsGroup": 65532}
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "DoNotSchedule",
        "nodeTaintsPolicy": "Honor",  # so that tainted GPU nodes do not count as places to spread to
        "labelSelector": {"matchLabels": LABELS},
        "matchLabelKeys": ["pod-template-hash"],
    }
    pod = {
        "serviceAccountName": NAME,
        "priorityClassName": NAME,
        "securityContext": {**user, "seccompProfile": {"type": "RuntimeDefault"}},
        "nodeSelector": {"kubernetes.io/os": "linux", **replicas.node_selector},
        "topologySpreadConstraints": [spread],
        "containers": [container],
        "volumes": volumes,
    }
    if replicas.tolerations:
        pod["tolerations"] = list(replicas.tolerations)
    if replicas.pull_secrets:
        pod["imagePullSecrets"] = [{"name": name} for name in replicas.pull_secrets]
    return {
        "replicas": replicas.count,
        "minReadySeconds": 5,
        "strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "selector": {"matchLabels": LABELS},
        "template": {"metadata": {"labels": LABELS}, "spec": pod},
    }
