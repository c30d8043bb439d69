"""Which card a node holds, by its labels."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from webhook.gpus.catalogue import Catalogue, Models, parse_memory, slice_memory

_SOLD_SIZES = (4, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80, 94, 96, 128, 141, 144, 180, 192, 256, 288)
# Drivers report up to 7% less than the nominal size, and labels in decimal units a little more.
LEAST_REPORTED, _MOST_REPORTED = 0.89, 1.04


class Card(NamedTuple):
    name: str = ""  # empty: no label names the model
    # Each is what some label says, as the models that it may mean. There are several only where labels disagree.
    readings: tuple[Models, ...] = ()
    memory: tuple[float, float] | None = None  # the least and the most GB that one card or slice may have
    sliced: bool = False

    @property
    def title(self) -> str:
        name = self.name or "unlabelled"
        return f"{name} ({self.memory[0]:g}GB slices)" if self.sliced and self.memory else name


def signature(labels: Mapping[str, str], catalogue: Catalogue) -> dict[str, str]:
    """The labels that `identify` reads. Nodes with the same signature hold the same card."""
    return {key: labels[key] for key in (*catalogue.labels, *catalogue.size_keys) if key in labels}


def identify(labels: Mapping[str, str], catalogue: Catalogue) -> Card:
    present = [label for label in catalogue.labels.values() if label.key in labels]
    reported = _reported_memory(labels, catalogue)
    readings: list[Models] = []
    # The site's word counts first, then the driver's, then the cloud's.
    for label in sorted(present, key=lambda label: (not label.site, not label.late)):
        if reading := catalogue.read(labels[label.key]):
            _merge(readings, reading, catalogue)
    readings.sort(key=lambda reading: not reading <= catalogue.models.keys())
    readings = [_of_size(reading, reported, catalogue) for reading in readings]
    name = catalogue.describe(readings[0]) if readings else ""
    profiles = (labels.get(key, "") for label in present for key in (label.key, label.slice))
    if piece := next(filter(None, map(slice_memory, profiles)), None):
        return Card(name, tuple(readings), (piece, piece), sliced=True)
    sizes = next(filter(None, (_sizes(reading, catalogue) for reading in readings)), [])
    if sizes and not (reported and max(reported) < min(sizes) * 0.8):
        return Card(name, tuple(readings), (min(sizes), max(sizes)))
    if reported:  # a card that the catalogue lacks, or a cloud's fraction of one
        size = next((s for s in _SOLD_SIZES if _is_reported_for(reported[0], s)), math.ceil(reported[0]))
        return Card(name, tuple(readings), (size, size), sliced=bool(sizes))
    return Card(name, tuple(readings))


def _merge(readings: list[Models], new: Models, catalogue: Catalogue) -> None:
    def families(models: Models) -> set[str]:
        return {catalogue.models[name].family if name in catalogue.models else name for name in models}

    for index, known in enumerate(readings):
        if families(known) & families(new):
            readings[index] = known & new or known
            return
    readings.append(new)


def _sizes(models: Models, catalogue: Catalogue) -> list[float]:
    return [size for name in models if name in catalogue.models and (size := catalogue.models[name].memory)]


def _is_reported_for(reported: float, nominal: float) -> bool:
    return LEAST_REPORTED <= reported / nominal <= _MOST_REPORTED


def _of_size(models: Models, reported: list[float], catalogue: Catalogue) -> Models:
    fitting = {
        name
        for name in models
        for size in _sizes(frozenset({name}), catalogue)
        if any(_is_reported_for(amount, size) for amount in reported)
    }
    return frozenset(fitting) or models


def _reported_memory(labels: Mapping[str, str], catalogue: Catalogue) -> list[float]:
    found = []
    for label in catalogue.labels.values():
        if size := parse_memory(labels.get(label.memory, ""), label.unit):
            found.append(size / 2**20 if size > 2**19 else size)  # one release of GPU Feature Discovery wrote bytes
    return found
