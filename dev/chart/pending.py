"""The chart's CronJob for `pending --events`. It has a ServiceAccount of its own, since it may read every pod."""

from dev.chart.go_template import Block, Raw, unless_empty, value_of
from webhook.cluster.reading import LAST_GOOD_NAME, SHAPES_NAME
from webhook.install.webhooks import NAME
from webhook.kube.fields import Json
from webhook.running.signals import KUEUE_GROUP
from webhook.sources import SOURCES
from webhook.sources.cluster_autoscaler import STATUS
from webhook.workloads.kinds import WORKLOADS

PENDING = f"{NAME}-pending"
ENABLED = "if ($.Values.pending).enabled"  # an upgrade with --reuse-values may lack the whole section
DEFAULTS = {
    "enabled": False,
    "schedule": "*/10 * * * *",
    "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "1Gi"}},
}

_RBAC = "rbac.authorization.k8s.io"
_NAMESPACE = value_of("$.Release.Namespace")
# These differ from the webhook's, or its Service and its disruption budget would select the Job's pod.
_LABELS = {"app.kubernetes.io/name": PENDING}
_FROM_THE_WEBHOOK = ("securityContext", "imagePullSecrets", "nodeSelector", "tolerations")


def pending_objects(deployment: Json) -> list[Json]:
    """Returns the CronJob and its rights. Its pod runs where and as the pods of the webhook's `deployment` do."""
    objects = [_object("v1", "ServiceAccount")]
    subjects = [{"kind": "ServiceAccount", "name": PENDING, "namespace": _NAMESPACE}]
    at_home = [_may(["get"], "", ["configmaps"], NAME, LAST_GOOD_NAME, SHAPES_NAME)]
    for kind, rules in (("ClusterRole", _everywhere()), ("Role", at_home)):
        reference = {"apiGroup": _RBAC, "kind": kind, "name": PENDING}
        objects.append(_object(f"{_RBAC}/v1", kind, rules=rules))
        objects.append(_object(f"{_RBAC}/v1", f"{kind}Binding", roleRef=reference, subjects=subjects))
    return [*objects, _object("batch/v1", "CronJob", spec=_cron_job(deployment["spec"]["template"]["spec"]))]


def _object(api_version: str, kind: str, **fields: object) -> Json:
    where = {} if kind.startswith("Cluster") else {"namespace": _NAMESPACE}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": PENDING, **where, "labels": _LABELS},
        **fields,
    }


def _may(verbs: list[str], group: str, resources: list[str], *names: str) -> Json:
    only = {"resourceNames": list(names)} if names else {}
    return {"apiGroups": [group], "resources": resources, **only, "verbs": verbs}


def _everywhere() -> list[Json | Block]:
    """Returns the rules of the ClusterRole. Events are all that it may write."""
    rules: list[Json | Block] = [
        _may(["list"], "", ["namespaces", "nodes", "pods", "resourcequotas"]),
        _may(["get", "list", "create", "patch"], "", ["events"]),
        _may(["list"], "", [STATUS.resource], STATUS.name),
        _may(["list"], KUEUE_GROUP, ["workloads"]),
        *(_may(["list"], group, sorted(resources)) for group, resources in WORKLOADS.items()),
    ]
    added = {"apiGroups": value_of("list .group"), "resources": value_of("list .resource"), "verbs": ["list"]}
    rules.append(Block("range $policy.workloads", added))
    for source in SOURCES:
        wanted = f'if not (has "{source.name}" $policy.ignoreSources)'
        for each in source.collections:
            rules.append(Block(wanted, _may(["list"], each.group, [each.resource], *filter(None, [each.name]))))
    return rules


def _cron_job(webhook: Json) -> Json:
    """Returns the CronJob's spec, given the spec of the webhook's pods."""
    (server,) = webhook["containers"]
    namespace = Raw('"--webhook-namespace={{ $.Release.Namespace }}"')
    container = {
        "name": "pending",
        **{key: server[key] for key in ("image", "imagePullPolicy", "securityContext")},
        "args": ["pending", "--all-namespaces", "--events", "--exit-zero", namespace],
        "resources": unless_empty("$.Values.pending.resources"),
    }
    pod = {
        "serviceAccountName": PENDING,
        "restartPolicy": "Never",
        **{key: webhook[key] for key in _FROM_THE_WEBHOOK},
        "containers": [container],
    }
    labels = value_of(f'merge (dict "app.kubernetes.io/name" "{PENDING}") ($.Values.commonLabels | default dict)')
    metadata = {"labels": labels, "annotations": unless_empty("$.Values.commonAnnotations")}
    return {
        "schedule": value_of(f'$.Values.pending.schedule | default "{DEFAULTS["schedule"]}"'),
        "concurrencyPolicy": "Forbid",
        "successfulJobsHistoryLimit": 1,
        # The next run is the retry.
        "jobTemplate": {
            "spec": {"backoffLimit": 0, "activeDeadlineSeconds": 600, "template": {"metadata": metadata, "spec": pod}}
        },
    }
