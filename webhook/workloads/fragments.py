"""Recognises strategic merge patches, which look like whole manifests but are not."""

from typing import Any

from webhook.kube.fields import Json, dig, list_at

_DIRECTIVES = ("$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/")


def lacks_image(spec: Json) -> bool:
    """Returns whether a container has no image, which shows that the spec is only part of a pod."""
    return not all(dig(item, "image") for item in list_at(spec, "containers"))


def has_directive(value: Any) -> bool:
    """Returns whether a key such as `$patch` appears at any depth."""
    if isinstance(value, dict):
        return any(key.startswith(_DIRECTIVES) or has_directive(item) for key, item in value.items())
    return isinstance(value, list) and any(map(has_directive, value))


def what_it_sets(value: Any) -> Any:
    """Returns a patch without its directives, and without its nulls, which delete."""
    if isinstance(value, dict):
        return {k: what_it_sets(v) for k, v in value.items() if v is not None and not k.startswith(_DIRECTIVES)}
    return list(map(what_it_sets, value)) if isinstance(value, list) else value
