"""Reads PriorityClasses. The API server refuses a pod that names another, and KAI preempts by their values."""

from webhook.kube.fields import Json
from webhook.sources.source import Collection, Source


def _read_value(obj: Json) -> int:
    return value if isinstance(value := obj.get("value"), int) else 0


PRIORITY_CLASSES = Collection(
    "scheduling.k8s.io", ("v1",), "priorityclasses", "PriorityClass", ("value",), _read_value, namespaced=False
)
SOURCE = Source("priority-classes", (PRIORITY_CLASSES,))
