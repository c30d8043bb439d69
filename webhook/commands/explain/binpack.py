"""Reads the weights of Volcano's binpack plugin from the scheduler's configuration, and scores nodes as it does."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from webhook.files.document import Document, InputError
from webhook.files.reader import read_all
from webhook.files.yaml_reader import read_yaml
from webhook.kube.fields import FieldPath, Json, MalformedField, mapping, mappings, text
from webhook.text import quote

_MAX_NODE_SCORE = 100
_LIST = "binpack.resources"


class Binpack(NamedTuple):
    weight: int  # 0: the plugin is off
    weights: dict[str, int]  # by resource
    ignored: tuple[str, ...] = ()  # arguments that Volcano passes over in silence

    def score(self, need: Mapping[str, int], used: Mapping[str, int], allocatable: Mapping[str, int]) -> float:
        """Returns a node's score, which is higher the fuller the pod would leave it, and 0 if the pod overfills it."""
        weights = {name: weight for name, weight in self.weights.items() if weight and need.get(name)}
        total = 0.0
        for name, weight in weights.items():
            if have := allocatable.get(name, 0):
                wanted = used.get(name, 0) + need[name]
                if wanted > have:
                    return 0.0
                total += weight * wanted / have
        # Rounded, so that the order of the sum cannot break a tie.
        return round(_MAX_NODE_SCORE * self.weight * total / sum(weights.values()), 6) if weights else 0.0


def load_binpack(path: str) -> Binpack:
    """Returns the plugin's weights from the first scheduler configuration in the file."""
    for document in read_all(path):
        for configuration in _configurations(document):
            try:
                return _read(configuration.value)
            except MalformedField as error:
                raise configuration.error(error.path, str(error)) from None
    cause = "there are no `tiers` here. Give volcano-scheduler.conf, or the ConfigMap that holds it"
    raise InputError(path, None, cause)


def _configurations(document: Document) -> Iterator[Document]:
    """Yields the document if it is a scheduler configuration, and each one that it holds as a ConfigMap."""
    if "tiers" in document.value:
        yield document
    data = document.value.get("data")
    if not isinstance(data, dict):
        return
    for key, written in data.items():
        if isinstance(written, str) and "tiers" in written:
            start = document.line_of(("data", key))  # the text of a `|` block begins on the next line
            for inner in read_yaml(io.StringIO(written), document.file, strict=False):
                if isinstance(inner, InputError):
                    raise InputError(document.file, start + (inner.line or 0), f"in {key}: {inner.cause}")
                if isinstance(inner.value, dict) and "tiers" in inner.value:
                    yield replace(inner, line_of=partial(_line_below, start, inner))


def _line_below(start: int, inner: Document, path: FieldPath) -> int:
    """Returns the file's line for a field of a document that is embedded below line `start`."""
    return start + inner.line_of(path)


def _read(configuration: Json) -> Binpack:
    """Returns the weights of the first binpack plugin that orders nodes, or a weight of 0 if there is none."""
    for number, tier in enumerate(mappings(configuration, "tiers", ())):
        for index, plugin in enumerate(mappings(tier, "plugins", ("tiers", number))):
            if plugin.get("name") == "binpack" and plugin.get("enableNodeOrder") is not False:
                path = ("tiers", number, "plugins", index)
                return _from_arguments(mapping(plugin, "arguments", path), (*path, "arguments"))
    return Binpack(0, {})


def _from_arguments(arguments: Json, path: FieldPath) -> Binpack:
    """Returns the weights that the plugin's arguments give. A missing weight is 1, as is a resource's negative one."""

    def number(key: str) -> int:
        value = arguments.get(key, 1)
        if type(value) is not int or abs(value) >= 2**63:
            raise MalformedField((*path, key), f"is {quote(value)}, but must be a whole number without quotes")
        return value

    listed = filter(None, map(str.strip, text(arguments, _LIST, path).split(",")))
    keys = {name: f"{_LIST}.{name}" for name in listed} | {"cpu": "binpack.cpu", "memory": "binpack.memory"}
    weights = {name: 1 if number(key) < 0 else number(key) for name, key in keys.items()}
    ignored = tuple(key for key in arguments if key not in ("binpack.weight", _LIST, *keys.values()))
    return Binpack(number("binpack.weight"), weights, ignored)
