"""Cuts a pod down to what a verdict depends on, so that a thousand replicas are kept and judged as one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from webhook.engine.checks.visible_devices import VARIABLE
from webhook.engine.wishes import APPLIED, KEYS, our_annotations
from webhook.kube.fields import Json, dig
from webhook.kube.templates import Template
from webhook.policy.policy import Policy
from webhook.policy.resources import ACK_COUNT, KAI_ANNOTATIONS

_SPEC_FIELDS = (
    "affinity",
    "nodeName",
    "nodeSelector",
    "overhead",
    "resourceClaims",
    "resources",
    "runtimeClassName",
    "schedulerName",
    "schedulingGates",
    "tolerations",
)
_CONTAINER_LISTS = ("initContainers", "containers")


class Outliner:
    """A field of the wrong type is kept as it is, for the engine to report."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self._resources = [policy.resources for policy in policies]
        rules = [rule for policy in policies for rule in policy.rules]
        self._labels = {ACK_COUNT, *KEYS, *(requirement.key for rule in rules for requirement in rule.pod_selector)}
        self._annotations = {APPLIED, *KAI_ANNOTATIONS, "gpu-fraction-num-devices"}
        self._annotations.update(key for rule in rules for key in rule.source.set.annotations)

    def outline(self, template: Template) -> Template | None:
        """None for a pod that no check has anything to say about."""
        spec = template.spec
        if template.resources_only:
            return replace(template, metadata=None, outer_metadata=[]) if self._names_gpus(spec) else None
        lists = {key: spec[key] for key in _CONTAINER_LISTS if isinstance(spec.get(key), list)}
        containers = [container for items in lists.values() for container in items]
        if not (
            any(self._names_gpus(dig(container, "resources")) or _env(container) for container in containers)
            or any(dig(template.metadata, "annotations", key) for key in KAI_ANNOTATIONS)
            or spec.get("resourceClaims")
        ):
            return None
        kept = {key: spec[key] for key in (*_SPEC_FIELDS, *_CONTAINER_LISTS) if key in spec}
        kept.update({key: list(map(_container, items)) for key, items in lists.items()})
        outer = [(path, self._metadata(metadata)) for path, metadata in template.outer_metadata]
        return replace(template, spec=kept, metadata=self._metadata(template.metadata), outer_metadata=outer)

    def _names_gpus(self, resources: Any) -> bool:
        sides = (dig(resources, "limits"), dig(resources, "requests"))
        return any(
            known.get(name) for side in sides if isinstance(side, dict) for name in side for known in self._resources
        )

    def _metadata(self, metadata: Any) -> Any:
        if not isinstance(metadata, dict):
            return metadata
        labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
        if isinstance(labels, dict):
            labels = {key: value for key, value in labels.items() if key in self._labels}
        if isinstance(annotations, dict):
            wanted = self._annotations.union(key for key, _ in our_annotations(dict.fromkeys(annotations, "")))
            annotations = {key: value for key, value in annotations.items() if key in wanted}
        return {"labels": labels, "annotations": annotations}


def _container(container: Any) -> Any:
    if not isinstance(container, dict):
        return container
    return {key: container[key] for key in ("name", "resources", "restartPolicy") if key in container} | _env(container)


def _env(container: Any) -> Json:
    """The other variables are blanked, not removed, so that a finding names the right entry."""
    env = dig(container, "env")
    if not isinstance(env, list) or not any(isinstance(entry, dict) and entry.get("name") == VARIABLE for entry in env):
        return {}
    return {"env": [entry if dig(entry, "name") == VARIABLE else {} for entry in env]}
