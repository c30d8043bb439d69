"""Tells which card a node holds, by its labels, its instance type and the cards that a device plugin lists."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from webhook.gpus.base import MIB, Card, keys_starting
from webhook.gpus.catalogue import Catalogue, ModelLabel, Models, parse_memory, slice_memory
from webhook.gpus.instance_types import INSTANCE_TYPE_KEYS, instance_type, instance_type_of
from webhook.gpus.names import normalise, parse_name
from webhook.gpus.sharing import SCHEMES

# This key of a signature holds the cards that annotations list. It is not a label, so nothing can select on it.
LISTED = "listed cards"
_SOLD_SIZES = [2, 3, 4, 6, 8, 10, 11, 12, 16, 20, 22, 24, 32, 40, 48]
_SOLD_SIZES += [64, 72, 80, 94, 96, 128, 141, 144, 180, 192, 256, 288]
# Drivers report up to 7% less than the nominal size, and labels in decimal units a little more.
LEAST_REPORTED, _MOST_REPORTED = 0.89, 1.04


def signature(
    labels: Mapping[str, str],
    catalogue: Catalogue,
    annotations: Mapping[str, str] | None = None,
    published: Sequence[tuple[str, float]] = (),
) -> dict[str, str]:
    """Returns all that `identify` reads of a node. Nodes with the same signature hold the same card.

    `published` has the product and the GB of each card that the node serves through DRA in place of a device plugin.
    """
    found = {key: labels[key] for key in (*catalogue.labels, *catalogue.size_keys) if key in labels}
    if key := next((key for key in INSTANCE_TYPE_KEYS if instance_type(labels.get(key, ""))), None):
        found[key] = labels[key]
    found.update(dict.fromkeys(sorted(keys_starting(labels, catalogue.keyed)), ""))
    for scheme in SCHEMES:
        found.update(scheme.card_labels(labels))
    if listed := (*listed_cards(annotations or {}), *published):
        found[LISTED] = json.dumps(sorted(set(listed)))
    return found


def listed_cards(annotations: Mapping[str, str]) -> tuple[tuple[str, float], ...]:
    """Returns the product and the GB of each card that a device plugin lists. The GB are 0 where they do not show."""
    if not annotations:
        return ()
    return tuple((d.product, d.memory * scheme.listed_gb) for scheme in SCHEMES for d in scheme.devices(annotations))


def identify(labels: Mapping[str, str], catalogue: Catalogue) -> Card:
    """Returns the card that a node holds. `labels` are the node's signature, or some of it."""
    return _identify(tuple(labels.items()), catalogue)


@lru_cache(maxsize=4096)  # placing one pod may ask about every spelling in the catalogue, several times
def _identify(pairs: tuple[tuple[str, str], ...], catalogue: Catalogue) -> Card:
    labels = dict(pairs)
    # The site's word counts first, then the driver's, then the instance type, then the cloud's label.
    ranked = catalogue.trusted_first
    listed: list[tuple[str, float]] = json.loads(labels[LISTED]) if LISTED in labels else []
    cards = [_card([catalogue.read(product)], [], catalogue, hint) for product, hint in listed]
    if keys_starting(labels, catalogue.keyed):
        cards += _keyed_cards(labels, ranked, catalogue)
    cards = list(dict.fromkeys(card for card in cards if card.readings))
    if len({card.name for card in cards}) > 1:
        return _mixed(cards)

    machine = instance_type_of(labels)
    present = [label for label in ranked if label.key in labels]
    said = [catalogue.read(labels[label.key], label.key) for label in present]
    trusted = sum(label.site or label.late for label in present)
    by_type = catalogue.read(machine.model if machine else "")
    said[trusted:trusted] = [*(card.readings[0] for card in cards), by_type]  # these rank above the cloud's labels
    names = [parse_name(normalise(labels[label.key])) for label in present if label.style in ("discovery", "product")]
    # A vGPU's name states its size exactly. Any other name's is the last resort: a GH200 480GB has 96.
    reported = [float(name.size) for name in names if name.vgpu and name.size]
    reported += _reported_memory(labels, ranked)
    if machine and machine.card_mib and by_type & next(filter(None, said), by_type):
        reported.append(machine.card_mib * MIB)
    stated = next((name.size for name in names if name.size), 0)
    card = _card(said, reported, catalogue, max((card.memory[1] for card in cards if card.memory), default=stated))
    if stated and not reported and not any(normalise(labels[label.key]) in catalogue.spelled for label in present):
        card = card._replace(memory=(stated, stated))  # an edition that the catalogue lacks

    profiles = (labels.get(key, "") for label in present for key in (label.key, label.slice))
    if piece := next(filter(None, map(slice_memory, profiles)), None):
        card = card._replace(memory=(piece, piece), sliced=True, mig=True)
    for scheme in SCHEMES:
        card = scheme.part(card, labels)
    return card


def _card(said: list[Models], reported: list[float], catalogue: Catalogue, hint: float = 0) -> Card:
    """Returns the card for what the labels have `said`, the most trusted first.

    Its size comes from the GB that the node has `reported`, or else from the catalogue, or else from the `hint`.
    """
    readings: list[Models] = []
    for reading in filter(None, said):
        _merge(readings, reading, catalogue)
    readings.sort(key=lambda reading: not all(map(catalogue.model, reading)))
    readings = [_of_size(reading, reported or [hint], catalogue) for reading in readings]
    card = Card(catalogue.describe(readings[0]) if readings else "", tuple(readings))
    sizes = next(filter(None, (_sizes(reading, catalogue) for reading in readings)), [])
    if sizes and (not reported or any(_is_reported_for(reported[0], size) for size in sizes)):
        return card._replace(memory=(min(sizes), max(sizes)))
    amount = reported[0] if reported else hint
    if amount:
        size = _nominal(amount)
        return card._replace(memory=(size, size), sliced=bool(sizes) and size < min(sizes) * 0.8)
    return card


def _keyed_cards(labels: Mapping[str, str], ranked: list[ModelLabel], catalogue: Catalogue) -> Iterator[Card]:
    """Yields a card for each model that stands at the end of a label's key.

    Nothing says which size goes with which model, so the sizes only bound a model that the catalogue lacks.
    """

    def values(key: str) -> list[str]:
        return [other.removeprefix(f"{key}.") for other in keys_starting(labels, (f"{key}.",))]

    for label in (label for label in ranked if label.keyed):
        sizes = [_nominal(size) for value in values(label.memory) if (size := parse_memory(value))]
        for value in values(label.key):
            card = _card([catalogue.read(value)], [], catalogue)
            yield card._replace(memory=card.memory or ((min(sizes), max(sizes)) if sizes else None))


def _mixed(cards: list[Card]) -> Card:
    """Returns the one Card that stands for a node with cards of several models."""
    sizes = [size for card in cards for size in card.memory or ()]
    return Card(
        "+".join(sorted({card.name for card in cards})),
        tuple(dict.fromkeys(card.readings[0] for card in cards)),
        (min(sizes), max(sizes)) if all(card.memory for card in cards) else None,
        mixed=True,
    )


def _merge(readings: list[Models], new: Models, catalogue: Catalogue) -> None:
    """Narrows the reading that is of the same family as `new`, or else appends `new` to the readings."""
    for index, known in enumerate(readings):
        if catalogue.families(known) & catalogue.families(new):
            readings[index] = (known & new) or known
            return
    readings.append(new)


def _sizes(models: Models, catalogue: Catalogue) -> list[float]:
    """Returns the GB of each of these models whose size the catalogue has."""
    return [size for name in models if name in catalogue.models and (size := catalogue.models[name].memory)]


def _is_reported_for(reported: float, nominal: float, most: float = _MOST_REPORTED) -> bool:
    """Returns whether a card that is sold as `nominal` GB may report this many."""
    return LEAST_REPORTED <= reported / nominal <= most


def _nominal(reported: float) -> float:
    """Returns the GB that a card with this reported size is sold as.

    A size that is no less than the report goes first: 11,441 MiB is a 12 GB card with ECC, not one of 11.
    """
    sold = (size for most in (1.005, _MOST_REPORTED) for size in _SOLD_SIZES if _is_reported_for(reported, size, most))
    return next(sold, math.ceil(reported))


def _of_size(models: Models, reported: list[float], catalogue: Catalogue) -> Models:
    """Returns the models that fit the first reported size which fits any, or all of them if no size does."""
    for amount in reported:
        fitting = {m for m in models for size in _sizes(frozenset({m}), catalogue) if _is_reported_for(amount, size)}
        if fitting:
            return frozenset(fitting)
    return models


def _reported_memory(labels: Mapping[str, str], ranked: list[ModelLabel]) -> Iterator[float]:
    """Yields the GB that each of the node's memory labels states, the most trusted first."""
    for label in ranked:
        if label.memory in labels and (size := parse_memory(labels[label.memory], label.unit)):
            yield size / 2**20 if size > 2**19 else size  # one release of GPU Feature Discovery wrote bytes
