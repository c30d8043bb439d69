"""Reads cluster-autoscaler's status, which lists its node groups and their sizes, but not their shapes."""

import io
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from webhook.files.document import Document
from webhook.files.yaml_reader import read_yaml
from webhook.gpus.base import whole_number
from webhook.kube.fields import Json, list_at, text_at

# The times change in every loop of the autoscaler. Go adds the reading of its monotonic clock to some.
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.]{8,18}|m=[+-][0-9.]+")
_TEXT_HEADING = "Cluster-autoscaler status at"  # up to 1.29. Later releases write YAML
_TEXT_NAME = re.compile(r"^ *Name: +(\S+)", re.MULTILINE)
_TEXT_SIZES = re.compile(r"cloudProviderTarget=([0-9]+) \(minSize=[0-9]+, maxSize=([0-9]+)\)")
_TEXT_SCALE_UP = re.compile(r"ScaleUp: +(\w+)")


class ListedGroup(NamedTuple):
    """A node group as the status shows it."""

    name: str
    size: int  # the number of nodes that it is meant to have now
    max_size: int
    scale_up: str = ""  # such as InProgress or Backoff
    error: str = ""  # why its last scale-up failed


class Report(NamedTuple):
    """What a status says."""

    is_running: bool = False
    groups: tuple[ListedGroup, ...] = ()


@dataclass(frozen=True)
class Status:
    """The text of a status, without its times, so that it stays equal while nothing else changes.

    Any tenant can write one. So it is parsed only when someone who trusts its namespace asks for the `report`.
    """

    text: str

    @cached_property
    def report(self) -> Report:
        """Returns what the status says. One that makes no sense says nothing."""
        return _from_text(self.text) if self.text.lstrip().startswith(_TEXT_HEADING) else _from_yaml(self.text)


def read_status(obj: Json) -> Status:
    """Returns the status in a ConfigMap. It never fails, since even an empty one shows that the autoscaler runs."""
    return Status(_TIME.sub("", text_at(obj, "data", "status")))


def _from_text(text: str) -> Report:
    _, *parts = _TEXT_NAME.split(text)
    groups = []
    for name, rest in zip(parts[::2], parts[1::2], strict=True):
        if sizes := _TEXT_SIZES.search(rest):
            scale_up = _TEXT_SCALE_UP.search(rest)
            size, max_size = map(whole_number, sizes.groups())
            groups.append(ListedGroup(name, size, max_size, scale_up[1] if scale_up else ""))
    return Report("Cluster-wide:" in text, tuple(groups))


def _from_yaml(text: str) -> Report:
    document = next(read_yaml(io.StringIO(text), "status", strict=False), None)
    status = document.value if isinstance(document, Document) else None
    groups = []
    for group in list_at(status, "nodeGroups"):
        size, max_size = (whole_number(text_at(group, "health", key)) for key in ("cloudProviderTarget", "maxSize"))
        if name := text_at(group, "name"):
            error = text_at(group, "scaleUp", "backoffInfo", "errorMessage")
            groups.append(ListedGroup(name, size, max_size, text_at(group, "scaleUp", "status"), error))
    return Report(text_at(status, "autoscalerStatus") == "Running", tuple(groups))
