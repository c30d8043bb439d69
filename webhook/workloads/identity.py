"""Reads which object this is: its group, namespace, name and controller."""

from typing import Any

from webhook.kube.fields import Json, dig, text_at

# These install a chart, whose values may ask for GPUs, in the namespace that they name.
_TARGET_NAMESPACES = {
    ("helm.toolkit.fluxcd.io", "HelmRelease"): ("spec", "targetNamespace"),
    ("argoproj.io", "Application"): ("spec", "destination", "namespace"),
    ("argoproj.io", "ApplicationSet"): ("spec", "template", "spec", "destination", "namespace"),
}


def controller_of(metadata: Any) -> Json | None:
    """Returns the owner reference that is marked as the controller, or None."""
    owners = dig(metadata, "ownerReferences")
    if not isinstance(owners, list):
        return None
    return next((o for o in filter(None, owners) if isinstance(o, dict) and o.get("controller") is True), None)


def group_of(obj: Json) -> str:
    return text_at(obj, "apiVersion").rpartition("/")[0]


def namespace_of(obj: Json, default: str) -> str:
    """Returns the object's namespace, or else the default.

    It is empty for ClusterTrainingRuntime and its like, whose pods may be in any namespace.
    """
    kind = text_at(obj, "kind")
    is_cluster_scoped = kind.startswith("Cluster") and kind != "Cluster"
    return text_at(obj, "metadata", "namespace") or ("" if is_cluster_scoped else default)


def namespaces_of(obj: Json, default: str) -> tuple[str, str]:
    """Returns the namespace of an object's pods, and then its own if it names a target namespace, or else "".

    A target that is filled in later, such as `{{name}}`, may be any namespace and reads as empty.
    """
    own, where = namespace_of(obj, default), _TARGET_NAMESPACES.get((group_of(obj), text_at(obj, "kind")))
    target = text_at(obj, *where) if where else ""
    if not target:
        return own, ""
    return ("" if "{" in target else target), own


def title_of(kind: str, namespace: str, name: str) -> str:
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"


def name_of(obj: Json) -> str:
    """Returns the object's name, or else its generateName."""
    return text_at(obj, "metadata", "name") or text_at(obj, "metadata", "generateName")
