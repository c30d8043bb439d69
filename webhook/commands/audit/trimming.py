"""Cuts a pod down to what a verdict depends on, so that a thousand replicas are kept and judged as one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from webhook.engine.annotations import APPLIED, KEYS, our_annotations
from webhook.engine.checks.visible_devices import VARIABLE
from webhook.gpus.resources import ACK_COUNT, DRA_PREFIX, HAMI_MODELS, KAI_ANNOTATIONS
from webhook.kube.fields import dig
from webhook.policy.policy import Policy
from webhook.workloads.templates import Template

_CONTAINER_LISTS = ("initContainers", "containers")
_SPEC_FIELDS = (
    *_CONTAINER_LISTS,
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


class Outliner:
    """A field of the wrong type is kept as it is, for the engine to report."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        rules = [rule for policy in policies for rule in policy.rules]
        self._labels = {ACK_COUNT, *KEYS, *(requirement.key for rule in rules for requirement in rule.pod_selector)}
        annotations = {APPLIED, HAMI_MODELS, *KAI_ANNOTATIONS, "gpu-fraction-num-devices"}
        annotations.update(key for rule in rules for key in rule.source.set.annotations)
        cached = lru_cache(maxsize=4096)
        self._is_read = cached(lambda key: key in annotations or bool(our_annotations({key: ""})))
        self._is_gpu = cached(
            lambda name: name.startswith(DRA_PREFIX) or any(policy.resources.get(name) for policy in policies)
        )

    def outline(self, template: Template) -> Template | None:
        """None for a pod that no check has anything to say about."""
        spec = template.spec
        if template.resources_only:
            return replace(template, metadata=None, outer_metadata=[]) if self._names_gpus(spec) else None
        kept, containers = {key: spec[key] for key in _SPEC_FIELDS if key in spec}, []
        for key in _CONTAINER_LISTS:
            if isinstance(kept.get(key), list):
                kept[key] = list(map(_container, kept[key]))
                containers += [container for container in kept[key] if isinstance(container, dict)]
        if not (
            any("env" in container or self._names_gpus(container.get("resources")) for container in containers)
            or any(dig(template.metadata, "annotations", key) for key in KAI_ANNOTATIONS)
            or spec.get("resourceClaims")
        ):
            return None
        outer = [(path, self._metadata(metadata)) for path, metadata in template.outer_metadata]
        return replace(template, spec=kept, metadata=self._metadata(template.metadata), outer_metadata=outer)

    def _names_gpus(self, resources: Any) -> bool:
        for side in ("limits", "requests"):
            if isinstance(amounts := dig(resources, side), dict) and any(map(self._is_gpu, amounts)):
                return True
        return False

    def _metadata(self, metadata: Any) -> Any:
        if not isinstance(metadata, dict):
            return metadata
        labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
        if isinstance(labels, dict):
            labels = {key: value for key, value in labels.items() if key in self._labels}
        if isinstance(annotations, dict):
            annotations = {key: value for key, value in annotations.items() if self._is_read(key)}
        return {"labels": labels, "annotations": annotations}


def _container(container: Any) -> Any:
    if not isinstance(container, dict):
        return container
    kept = {key: container[key] for key in ("name", "resources", "restartPolicy") if key in container}
    env = container.get("env")
    if isinstance(env, list) and VARIABLE in [entry.get("name") for entry in env if isinstance(entry, dict)]:
        # The other variables are blanked, not removed, so that a finding names the right entry.
        kept["env"] = [entry if dig(entry, "name") == VARIABLE else {} for entry in env]
    return kept
