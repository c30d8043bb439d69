"""The chart's templates, found by rendering the install with placeholders, and again with each switch off."""

import json
from typing import Any

import yaml

from dev.chart.go_template import Block, Raw, lines, merge, unless_empty, value_of
from dev.chart.pending import ENABLED, pending_objects
from dev.programs import ROOT
from webhook.admission.policy_changes import PROPOSED_CONFIG_MAP
from webhook.gpus.resources import GpuResources
from webhook.install.resources import Replicas, install
from webhook.install.webhooks import DIGEST, LABELS, NAME
from webhook.kube.fields import Json
from webhook.policy.loader import DEFAULT_POLICY, parse_policy
from webhook.policy.policy_file import POLICY_KEY
from webhook.sources import SOURCES

_NAMESPACE, _EXEMPT, _RESOURCE = "placeholder-namespace", "placeholder-exempt", "placeholder.example/resource"
_WORKLOAD = {"group": "placeholder-group", "resource": "placeholder-resource"}

# Each way in which a policy turns a part of the install on: the template's condition, and the policy's field with the
# part on and off. `$policy` is the policy as _policy.tpl tidies it.
_SWITCHES: list[tuple[str, str, Any, Any]] = [
    ("$policy.enforces", "mode", "enforce", "warn"),
    ("$policy.guardOrdinaryPods", "guardOrdinaryPods", True, False),
    ("$policy.gpuResources", "gpuResources", [_RESOURCE], []),
    (
        'ne (get $policy.checks "node-mode-switch" | default "ignore") "ignore"',
        "checks",
        {"node-mode-switch": "warn"},
        {},
    ),
    *((f'not (has "{source.name}" $policy.ignoreSources)', "ignoreSources", [], [source.name]) for source in SOURCES),
]

_POLICY = '{{- $policy := include "gpu-policy.policy" . | fromJson }}'
_END = "# This line keeps the newline that ends the last expression, and so the digest.\n{{- end }}"
_IN_TEXT = {
    _NAMESPACE: "{{ $.Release.Namespace }}",
    str(dict.fromkeys(GpuResources([_RESOURCE]).site_spellings, 0)): '{{ include "gpu-policy.spellings" $policy }}',
}
_FILES = {
    "rbac.yaml": ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"),
    "certificates.yaml": ("Issuer", "Certificate"),
    "webhooks.yaml": ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
}


def templates() -> dict[str, str]:
    on = {field: value for _, field, value, _ in _SWITCHES}
    variants = {condition: _install(on | {field: off}) for condition, field, _, off in _SWITCHES}
    variants["not $.Values.certManager.enabled"] = _install(on, cert_manager=True)
    files: dict[str, list[str]] = {}
    entries = []
    for merged in merge(_install(on), variants):
        obj = merged.body if isinstance(merged, Block) else merged
        kind = obj["kind"]
        if "webhooks" in obj:  # apart, since the digest is worked out from them
            entries += [f'{{{{- define "gpu-policy.{kind}" }}}}', _POLICY, *lines(obj["webhooks"]), _END]
            obj["webhooks"] = Raw(f'{{{{- include "gpu-policy.{kind}" . | trim | nindent 2 }}}}')
        if kind == "PriorityClass":
            merged = Block("if not $.Values.priorityClassName", merged)
        name = next((name for name, kinds in _FILES.items() if kind in kinds), f"{kind.lower()}.yaml")
        files.setdefault(name, []).extend(lines(merged, "---"))
        if kind == "ConfigMap":
            files[name] += lines(Block("if $.Release.IsUpgrade", _proposal(obj)), "---")
        if kind == "Deployment":
            job = (Block(ENABLED, _with_values(each)) for each in pending_objects(obj))
            files["pending.yaml"] = [line for each in job for line in lines(each, "---")]
    files = {name: [_POLICY, *text] if "$policy" in "".join(text) else text for name, text in files.items()}
    monitoring = [Block("if $.Values.monitoring.enabled", _monitor(obj)) for obj in _monitoring()]
    files |= {"_entries.tpl": entries, "monitoring.yaml": [line for obj in monitoring for line in lines(obj, "---")]}
    return {name: _filled("\n".join(text)) + "\n" for name, text in files.items()}


def _install(fields: Json, cert_manager: bool = False) -> list[Json]:
    """Without the Namespace, which Helm needs before it can install anything."""
    source = yaml.safe_load(DEFAULT_POLICY) | {"exempt": {"namespaces": [_EXEMPT]}, "workloads": [_WORKLOAD]} | fields
    policy = parse_policy(json.dumps(source).encode(), "the chart's policy")
    objects = install(policy, "", _NAMESPACE, Replicas(), cert_manager)
    return [_with_values(_with_placeholders(obj)) for obj in objects if obj["kind"] != "Namespace"]


def _proposal(config_map: Json) -> Json:
    """Returns the hook that shows the replicas a new policy, so that their refusal comes before any change."""
    hook = {
        "helm.sh/hook": "pre-upgrade,pre-rollback",
        "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
    }
    metadata = config_map["metadata"] | {"name": PROPOSED_CONFIG_MAP, "labels": LABELS, "annotations": hook}
    _label(metadata, ["commonLabels"], ["commonAnnotations"])
    return config_map | {"metadata": metadata}


def _monitoring() -> list[Json]:
    """What deploy/monitoring/kustomization.yaml builds."""
    folder = ROOT / "deploy/monitoring"
    kustomization = yaml.safe_load((folder / "kustomization.yaml").read_text())
    objects = [yaml.safe_load((folder / name).read_text()) for name in kustomization["resources"]]
    for made in kustomization["configMapGenerator"]:
        data = {key: (folder / name).read_text() for key, name in (file.split("=") for file in made["files"])}
        metadata = {"name": made["name"], "labels": made["options"]["labels"]}
        objects.append({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    return objects


def _monitor(obj: Json) -> Json:
    metadata = obj["metadata"]
    metadata |= {"namespace": value_of("$.Release.Namespace"), "labels": LABELS | metadata.get("labels", {})}
    _label(metadata, ["monitoring.labels", "commonLabels"], ["commonAnnotations"])
    return obj


def _with_placeholders(value: Any) -> Any:
    if value == _NAMESPACE:
        return value_of("$.Release.Namespace")
    if isinstance(value, list) and _EXEMPT in value:
        fixed = " ".join(json.dumps(name) for name in value if name not in (_EXEMPT, _NAMESPACE))
        return value_of(f"concat (list {fixed} $.Release.Namespace) $policy.exempt | uniq | sortAlpha")
    if isinstance(value, dict) and value.get("apiGroups") == [_WORKLOAD["group"]]:
        named = {"apiGroups": value_of("list .group"), "resources": value_of("list .resource")}
        return Block("range $policy.workloads", value | named)
    if isinstance(value, dict):
        return {key: _with_placeholders(item) for key, item in value.items()}
    return [_with_placeholders(item) for item in value] if isinstance(value, list) else value


def _with_values(obj: Json) -> Json:
    if "webhooks" in obj:
        obj["metadata"]["annotations"][DIGEST] = Raw('(include "gpu-policy.digest" $)')
    _label(obj["metadata"], ["commonLabels"], ["commonAnnotations"])
    if obj["kind"] == "ConfigMap":
        obj["data"][POLICY_KEY] = Raw("|\n  {{- toYaml $.Values.policy | nindent 4 }}")
    if obj["kind"] == "Deployment":
        obj["spec"]["replicas"] = value_of("$.Values.replicas")
        template = obj["spec"]["template"]
        _label(template["metadata"], ["podLabels", "commonLabels"], ["podAnnotations", "commonAnnotations"])
        for name in ("imagePullSecrets", "nodeSelector", "tolerations", "affinity", "topologySpreadConstraints"):
            template["spec"][name] = unless_empty(f"$.Values.{name}")
        template["spec"]["priorityClassName"] = value_of(f'$.Values.priorityClassName | default "{NAME}"')
        template["spec"]["containers"][0] |= {
            "image": value_of(
                'printf "%s:%s" $.Values.image.repository (include "gpu-policy.text" $.Values.image.tag)'
            ),
            "imagePullPolicy": unless_empty("$.Values.image.pullPolicy"),
            "resources": unless_empty("$.Values.resources"),
        }
    return obj


def _label(metadata: Json, labels: list[str], annotations: list[str]) -> None:
    """Ours come first, and the first wins: the selectors and the server rely on them."""

    def argument(value: str | Raw) -> str:
        if isinstance(value, Raw):
            return value.text
        return (
            f'(printf "{value.replace(_NAMESPACE, "%s")}" $.Release.Namespace)' if _NAMESPACE in value else f'"{value}"'
        )

    for field, names in (("labels", labels), ("annotations", annotations)):
        ours = "".join(f' "{key}" {argument(value)}' for key, value in metadata.get(field, {}).items())
        theirs = " ".join(f"($.Values.{name} | default dict)" for name in names)
        metadata[field] = (value_of if ours else unless_empty)(f"merge (dict{ours}) {theirs}")


def _filled(text: str) -> str:
    for placeholder, action in _IN_TEXT.items():
        text = text.replace(placeholder, action)
    if "placeholder-" in text or "placeholder." in text:
        raise ValueError("the install uses a policy's value in a new way: teach _with_placeholders about it")
    return text
