"""Reads the names of PriorityClasses. The API server refuses a pod that names another."""

from webhook.sources.source import Collection, Source

PRIORITY_CLASSES = Collection(
    "scheduling.k8s.io", ("v1",), "priorityclasses", "PriorityClass", (), lambda _: True, namespaced=False
)
SOURCE = Source("priority-classes", (PRIORITY_CLASSES,))
