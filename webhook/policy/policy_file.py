"""Finds the policy in a file: a GPUPolicy by itself, the `policy` key of Helm values, or our ConfigMap."""

import io
import re
from dataclasses import replace
from typing import Any, NamedTuple

from webhook.files.document import Document, InputError
from webhook.files.reader import child, decode, only_document, parse_all, parse_one
from webhook.files.writer import dump_yaml
from webhook.kube.fields import FieldPath, dig, dotted, list_at, text_at, type_name
from webhook.policy.schema import API_VERSION

POLICY_CONFIG_MAP, POLICY_KEY = "gpu-policy", "policy.yaml"

# Where values hold the policy: those of our chart, and those of a chart that depends on ours.
_IN_VALUES: tuple[FieldPath, ...] = (("gpu-policy", "policy"), ("policy",))
_OPENS_LITERAL_BLOCK = re.compile(r"""[^:]*:\s+\|[-+0-9]*\s*(#.*)?""")


class FoundPolicy(NamedTuple):
    document: Document  # its lines are those of the file that it was found in
    text: str  # the policy alone, as a ConfigMap or a snapshot stores it


def find_policy(data: bytes, file: str) -> FoundPolicy:
    """Returns the policy in a file's content, not yet validated. Raises InputError."""
    documents, text = parse_all(data, file), decode(io.BytesIO(data)).read()
    if config_map := _our_config_map(documents):
        return _in_config_map(config_map, text)
    document = only_document(documents, file)
    if path := _place_in_values(document.value):
        policy = with_header(child(document, path, dig(document.value, *map(str, path))))
        if not isinstance(policy.value, dict):
            raise document.error(path, f"{dotted(path)} must be a mapping, but is {type_name(policy.value)}")
        return FoundPolicy(policy, dump_yaml([policy.value]))
    return FoundPolicy(document, text)


def with_header(policy: Document) -> Document:
    """Returns a policy that stands inside another file, with the apiVersion and kind that it may leave out there."""
    if not isinstance(policy.value, dict):
        return policy
    return replace(policy, value={"apiVersion": API_VERSION, "kind": "GPUPolicy", **policy.value})


def is_our_own(value: Any) -> bool:
    """Returns whether an object is in one of our formats, or holds a policy."""
    return text_at(value, "apiVersion") == API_VERSION or _has_policy_key(value) or bool(_place_in_values(value))


def _place_in_values(value: Any) -> FieldPath:
    """Returns the path of the policy in Helm values, or () for anything else. Values have no kind."""
    if not isinstance(value, dict) or "kind" in value or "apiVersion" in value:
        return ()
    for path in _IN_VALUES:
        parent = dig(value, *map(str, path[:-1]))
        if isinstance(parent, dict) and path[-1] in parent:
            return path
    return ()


def _has_policy_key(value: Any) -> bool:
    return text_at(value, "kind") == "ConfigMap" and isinstance(dig(value, "data", POLICY_KEY), str)


def _our_config_map(documents: list[Document]) -> Document | None:
    """Returns the policy's ConfigMap among the objects. One that stands alone may have any name."""
    objects = documents.copy()
    for document in documents:
        objects += (child(document, ("items", at), item) for at, item in enumerate(list_at(document.value, "items")))
    config_maps = [each for each in objects if text_at(each.value, "kind") == "ConfigMap"]
    if len(objects) > 1:
        config_maps = [each for each in config_maps if text_at(each.value, "metadata", "name") == POLICY_CONFIG_MAP]
    if len(config_maps) > 1:
        raise config_maps[1].error((), f"a second ConfigMap {POLICY_CONFIG_MAP} starts here, but only one can be used")
    return config_maps[0] if config_maps else None


def _in_config_map(config_map: Document, file_text: str) -> FoundPolicy:
    """Returns the policy that a ConfigMap holds as text."""
    path, file = ("data", POLICY_KEY), config_map.file
    text, line = dig(config_map.value, *path), config_map.line_of(path)
    if not isinstance(text, str) or not text.strip():
        raise config_map.error(path, f"the ConfigMap has no text under the key {POLICY_KEY}")
    data = text.encode(errors="replace")
    if any(map(_OPENS_LITERAL_BLOCK.fullmatch, file_text.split("\n")[line - 1 : line])):
        return FoundPolicy(parse_one(data, file, first_line=line + 1), text)
    # Quoted text has no lines of its own in the file, so everything points at its key.
    try:
        return FoundPolicy(Document(file, line, parse_one(data, file).value, lambda _: line), text)
    except InputError as error:
        raise InputError(file, line, error.cause) from None
