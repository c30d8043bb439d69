"""Looks for signs of a GPU request in what cannot be judged. They decide what is worth a word, and never a verdict."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from webhook.dra.products import GPU_DRIVERS
from webhook.files.document import Document
from webhook.files.reader import read_objects, read_text
from webhook.fleet.snapshot import collection_of
from webhook.gpus.resources import GpuResources
from webhook.gpus.sharing import REQUEST_ANNOTATIONS
from webhook.kube.fields import FieldPath, Json, text_at
from webhook.policy.policy_file import is_our_own
from webhook.workloads.templates import only_describes_pods

# A JSON patch writes the slash as ~1, and Helm's --set puts a backslash before a dot.
_NAME = re.compile(r"(?<![\w.-])[\w-]{1,63}(?:\\?\.[\w-]{1,63}){1,8}(?:/|~1)[\w.-]{1,63}")
_IS_GIVEN = re.compile(r"""["'\\]*\s*[:=]\s*["'\\]*(?!0\b)[\d{$]""")
# A toleration or a selector has the name as its key, and a list of resources as its name.
_NAMING_KEYS = ("key", "name")
_AFTER_NAMING_KEY = re.compile(rf"""\b({"|".join(_NAMING_KEYS)})["']?:\s*["']?$""")
# Values have names of their own for a count of cards, such as gpu, numGpus and gpuCount.
_COUNT = re.compile(r"""gpus?(_?(count|limit|num))?["']?:\s*["']?([1-9]\d?\b|\{\{|\$)""", re.IGNORECASE)
_CLAIM = r"resourceClaim(Template)?Name\W?: *[\w\"'{$]"
_OTHER_REQUEST = re.compile("|".join([_CLAIM, *(rf"{re.escape(key)}\W?:" for key in REQUEST_ANNOTATIONS)]))
_API_VERSION = re.compile(r".*/v\d((alpha|beta)\d)?")  # nvidia.com/v1 starts as nvidia.com/v100 does
_COMMENT = re.compile(r"(^|\s)#.*")


class GpuMentions:
    """Searches text and objects for the GPU resources that a policy knows."""

    def __init__(self, resources: GpuResources) -> None:
        self._resources = resources
        self.in_manifests = cache(self._in_manifests)

    def line_in(self, file: str) -> int:
        """Returns the first line of a template or of values that seems to ask for a GPU, or 0 if none does."""
        for number, whole in enumerate(read_text(file).split("\n"), 1):
            line = _COMMENT.sub("", whole)
            if _COUNT.search(line) or _OTHER_REQUEST.search(line):
                return number
            for name in self._names_in(line):
                is_zero = line[name.end() :].strip("\"': \r") == "0"
                if not is_zero and not _AFTER_NAMING_KEY.search(line[max(0, name.start() - 20) : name.start()]):
                    return number
        return 0

    def _in_manifests(self, file: str) -> bool:
        """Returns whether an object in the file seems to ask for a GPU. Few files need to be parsed to tell."""
        if not self.line_in(file):
            return False
        return any(not isinstance(item, Document) or self.field_in(item.value) for item in read_objects(file))

    def field_in(self, obj: Json) -> FieldPath:
        """Returns the path of a field by which the object seems to ask for a GPU, or () if there is none.

        Nodes, quotas, queues and policies name GPUs without asking for any.
        """
        path = self._field_below(obj, "")
        if not path or obj.get("kind") in ("Pod", "DaemonSet"):
            return path
        describes = obj.get("kind") == "Node" or collection_of(obj) or only_describes_pods(obj) or is_our_own(obj)
        is_chart_test = "suite" in obj and "tests" in obj  # of helm-unittest
        return () if describes or is_chart_test else path

    def _field_below(self, value: Any, parent_key: str | int) -> FieldPath:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and self._asks(parent_key, key, item):
                return (key,)
            if isinstance(item, str) and self._embeds_request(item):
                return (key,)
            if isinstance(item, dict | list) and (path := self._field_below(item, key)):
                return (key, *path)
        return ()

    def _asks(self, parent_key: str | int, key: str, value: Any) -> bool:
        """Returns whether one field of a mapping seems to ask for a GPU."""
        is_amount = parent_key in ("limits", "requests") and self._resources.get(key)
        if is_amount or key in REQUEST_ANNOTATIONS or self._is_resource(key):
            return isinstance(value, str | int | float) and value not in (0, "0", "")
        if key == "resourceClaims":
            return isinstance(value, list) and bool(value)
        if key == "accelerator":  # Kubeflow Pipelines names a card, such as NVIDIA_L4, and no resource
            card = text_at(value, "type") or text_at(value, "resourceType")
            return bool(card) and "tpu" not in card.lower()
        is_named = isinstance(value, str) and (value in GPU_DRIVERS or self._is_resource(value))
        return is_named and key not in _NAMING_KEYS

    def _embeds_request(self, text: str) -> bool:
        """Returns whether the text holds a manifest, a patch or a command that asks for a GPU."""
        if "/" not in text:
            return False
        return any("~1" in name[0] or _IS_GIVEN.match(text, name.end()) for name in self._names_in(text))

    def _names_in(self, text: str) -> Iterator[re.Match[str]]:
        """Yields each name of a GPU resource in the text."""
        for name in _NAME.finditer(text):
            if self._is_resource(name[0].replace("~1", "/").replace("\\", "")):
                yield name

    def _is_resource(self, name: str) -> bool:
        """Returns False for a near miss too, which outside a container is a node label such as nvidia.com/gpu.count."""
        resource = self._resources.get(name) if "/" in name and not _API_VERSION.fullmatch(name) else None
        return resource is not None and not resource.mistyped
