"""The chart's values, each with its default, its schema and its line of help."""

import json
import re
from typing import Any

import yaml

from dev.chart import pending
from webhook import __version__
from webhook.files.json_schema import json_schema
from webhook.files.writer import dump_yaml
from webhook.install.webhooks import NAME
from webhook.kube.fields import Json
from webhook.policy.loader import DEFAULT_POLICY
from webhook.policy.schema import GPUPolicy

_TEXT, _SWITCH, _OBJECT = {"type": "string"}, {"type": "boolean"}, {"type": "object"}
_TEXTS = {"type": "object", "additionalProperties": _TEXT}
_OBJECTS = {"type": "array", "items": _OBJECT}


def _section(*required: str, **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _values(deployment: Json) -> list[tuple[str, Any, Json, str]]:
    pod = deployment["spec"]["template"]["spec"]
    image = _section(
        "repository",
        "tag",
        repository=_TEXT | {"minLength": 1},
        tag={"type": ["string", "integer"], "minLength": 1},
        pullPolicy={"enum": ["", "Always", "IfNotPresent", "Never"]},
    )
    return [
        (
            "policy",
            yaml.safe_load(DEFAULT_POLICY),
            {"$ref": "#/$defs/GPUPolicy"},
            "The policy, as in docs/reference/policy.md.",
        ),
        (
            "image",
            {"repository": NAME, "tag": __version__, "pullPolicy": ""},
            image,
            "No image is published: build the Dockerfile, push it, and name it here.",
        ),
        (
            "imagePullSecrets",
            [],
            {"type": "array", "items": _section("name", name=_TEXT)},
            "Such as [{name: registry}].",
        ),
        (
            "replicas",
            deployment["spec"]["replicas"],
            {"type": "integer", "minimum": 1},
            "While none is ready, an enforcing policy refuses every GPU pod.",
        ),
        (
            "resources",
            pod["containers"][0]["resources"],
            _OBJECT,
            "A CPU limit would show as time-outs at the API server.",
        ),
        ("nodeSelector", pod["nodeSelector"], _TEXTS, "Where the replicas run, as in a pod's spec."),
        ("tolerations", [], _OBJECTS, ""),
        ("affinity", {}, _OBJECT, ""),
        ("topologySpreadConstraints", pod["topologySpreadConstraints"], _OBJECTS, ""),
        ("priorityClassName", "", _TEXT, "A class of your own. The chart then makes none."),
        ("commonLabels", {}, _TEXTS, "For every object, and the pods."),
        ("commonAnnotations", {}, _TEXTS, ""),
        ("podLabels", {}, _TEXTS, "For the pods alone."),
        ("podAnnotations", {}, _TEXTS, ""),
        (
            "certManager",
            {"enabled": False},
            _section("enabled", enabled=_SWITCH),
            "Let cert-manager issue the certificates, in place of the replicas.",
        ),
        (
            "monitoring",
            {"enabled": False, "labels": {}},
            _section("enabled", enabled=_SWITCH, labels=_TEXTS),
            "A ServiceMonitor, a PrometheusRule and Grafana's dashboard, with the labels that Prometheus selects by.",
        ),
        (
            "pending",
            pending.DEFAULTS,
            _section("enabled", enabled=_SWITCH, schedule=_TEXT, resources=_OBJECT),
            "A CronJob that writes an Event on each stuck GPU workload. Its ServiceAccount may list every pod.",
        ),
    ]


def values_yaml(deployment: Json) -> str:
    return "".join(
        (f"\n# {comment}\n" if comment else "") + dump_yaml([{name: default}])
        for name, default, _, comment in _values(deployment)
    )


def values_schema(deployment: Json) -> str:
    policy = json_schema(GPUPolicy)
    dialect, definitions = policy.pop("$schema"), policy.pop("$defs")
    properties = {name: schema for name, _, schema, _ in _values(deployment)}
    # A parent chart passes `global` down, and commonly switches a dependency by `enabled`.
    properties |= {"global": _OBJECT, "enabled": _SWITCH}
    root = _section("policy", "image", "replicas", "certManager", "monitoring", **properties)
    text = json.dumps({"$schema": dialect, **root, "$defs": {"GPUPolicy": policy, **definitions}}, indent=2)
    # Go's regular expressions cannot look ahead. Ours do so only to bound a length.
    return re.sub(r"\(\?=(?:[^()]|\([^()]*\))*\)", "", text) + "\n"
