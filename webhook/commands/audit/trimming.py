"""Leaves out the labels and annotations that nothing reads, so that a thousand replicas are kept and judged as one."""

from collections.abc import Sequence
from functools import lru_cache

from webhook.engine.annotations import our_annotations
from webhook.gpus.request import asks_by_annotation
from webhook.gpus.resources import DRA_PREFIX
from webhook.gpus.sharing import POD_ANNOTATIONS, POD_LABELS
from webhook.kube.fields import FrozenMap
from webhook.policy.policy import Policy
from webhook.workloads.annotations import APPLIED
from webhook.workloads.pod import Pod


class Trimmer:
    def __init__(self, policies: Sequence[Policy]) -> None:
        rules = [rule for policy in policies for rule in policy.rules]
        self._labels = {*POD_LABELS, *(r.key for p in policies for match in p.matches for r in match.pod_selector)}
        annotations = {APPLIED, *POD_ANNOTATIONS}
        annotations.update(key for rule in rules for key in rule.source.set.annotations)
        self._guarding = any(policy.source.guard_ordinary_pods for policy in policies)
        cached = lru_cache(maxsize=4096)
        self._is_read = cached(lambda key: key in annotations or bool(our_annotations({key: ""})))
        self._is_gpu = cached(
            lambda name: name.startswith(DRA_PREFIX) or any(policy.resources.get(name) for policy in policies)
        )

    def trim(self, pod: Pod) -> Pod | None:
        """None for a pod that no check has anything to say about."""
        if not (
            self._guarding
            or any(any(map(self._is_gpu, (*each.limits, *each.requests))) for each in pod.containers)
            or asks_by_annotation(pod.annotations)
            or pod.claims
            or pod.visible_devices
            or (pod.unread and any("gpu" in written for written in pod.unread.resources))
        ):
            return None
        annotations = {k: value for k, value in pod.annotations.items() if self._is_read(k) or k in pod.unquoted}
        return pod._replace(
            labels=FrozenMap({key: value for key, value in pod.labels.items() if key in self._labels}),
            annotations=FrozenMap(annotations),
        )
