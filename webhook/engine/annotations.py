"""Reads what a pod's author asks for in gpu-policy/ annotations."""

import re
from collections.abc import Mapping
from functools import lru_cache, partial
from heapq import nsmallest
from typing import NamedTuple

from webhook.engine.findings import Finding
from webhook.fleet.fleet import Fleet
from webhook.gpus.catalogue import Catalogue, Models, parse_memory
from webhook.text import listed, nearest, quote, suggestion
from webhook.workloads.metadata import EXCLUDE, KEYS, MIN_MEMORY, MODELS, PREFER, RECORDS, WHOLE_CARDS
from webhook.workloads.pod import Pod

MAX_LENGTH = 2048
_MOST_MODELS = 32  # in one annotation: each is worked out on every label that could show it

# This matches our prefix, and the ways in which people miswrite it.
is_ours = re.compile(r"gpu[-_.]?polic(y|ies)(\.io)?[/.]", re.IGNORECASE).match
_LABEL_VALUE = re.compile(r"(?i:nvidia|tesla|quadro|amd)[-_][-A-Za-z0-9_.]{0,54}[A-Za-z0-9]")


class Annotations(NamedTuple):
    """An author's wishes for the card, and what is wrong with how they are written."""

    models: tuple[Models, ...] = ()
    excluded: Models = frozenset()
    preferred: tuple[Models, ...] = ()
    min_memory: float | None = None
    unlisted: tuple[str, ...] = ()  # label values, as written, that neither the catalogue nor the fleet has
    findings: tuple[Finding, ...] = ()  # their fields are annotation keys
    whole_cards: bool = False

    @property
    def chooses(self) -> bool:
        """Returns whether they rule out any model or size. A preference alone does not."""
        return bool(self.models or self.excluded or self.min_memory)

    @property
    def replaces_default(self) -> bool:
        """Returns whether they say which card the pod needs, so that a rule's default model does not apply."""
        return bool(self.models or self.min_memory)


NO_ANNOTATIONS = Annotations()
Written = tuple[tuple[str, str], ...]


def our_annotations(annotations: Mapping[str, str]) -> Written:
    """Returns up to eight annotations that an author wrote for us, right or wrong, as pairs of key and value.

    They are cut to a length that is still refused, so that a cache keyed on them stays small.
    """
    found = [key for key in annotations if key not in RECORDS and is_ours(key)]
    if not found:
        return ()
    keys = nsmallest(8, found, key=lambda key: (key not in KEYS, key))
    return tuple([(key[:320], annotations[key][: MAX_LENGTH + 1]) for key in keys])


class AnnotationReader:
    """Reads the annotations of pods for one fleet, and caches the results."""

    def __init__(self, catalogue: Catalogue, fleet: Fleet, cache_size: int) -> None:
        self._read = lru_cache(cache_size)(partial(_read, catalogue=catalogue, fleet=fleet))

    def read(self, pod: Pod) -> Annotations:
        written = our_annotations(pod.annotations)
        return self._read(written, not pod.built_in) if written else NO_ANNOTATIONS


def _read(written: Written, templated: bool, catalogue: Catalogue, fleet: Fleet) -> Annotations:
    """Returns the parsed annotations. With `templated`, a value may be an expression that is filled in later."""
    findings: list[Finding] = []
    lists: dict[str, list[Models]] = {MODELS: [], EXCLUDE: [], PREFER: []}
    unlisted: list[str] = []
    min_memory, whole_cards = None, False

    def report(code: str, key: str, *lines: str) -> None:
        findings.append(Finding(code, (key,), lines))

    for key, value in written:
        if key not in KEYS:
            report("invalid-annotation", key, "is not an annotation of gpu-policy", suggestion(key, KEYS))
        elif templated and is_expression(value):
            report("not-evaluated", key, f"{quote(value)} is filled in later; its pods are judged when they are made")
        elif len(value) > MAX_LENGTH:
            report("invalid-annotation", key, f"is longer than {MAX_LENGTH} characters")
        elif key == WHOLE_CARDS:
            whole_cards = value.strip().lower() == "true"
            if not whole_cards and value.strip().lower() not in ("false", ""):
                report("invalid-annotation", key, f"{quote(value)} is neither true nor false", 'Write "true".')
        elif key == MIN_MEMORY:
            min_memory = parse_memory(value)
            if min_memory is None and value.strip():
                fix = "Write one card's memory, such as 40GB."
                report("invalid-annotation", key, f"{quote(value)} is not a size", fix)
            elif min_memory and min_memory > 4096:
                fix = "A bare number is GB; for MiB write 40960Mi."
                report("invalid-annotation", key, f"{quote(value)} is more than any card has", fix)
                min_memory = None
        else:
            for name in dict.fromkeys(filter(None, map(str.strip, re.split(r"[,;|\n]", value)))):
                models = catalogue.read(name)
                if catalogue.resolve(name) or models in fleet.card_names:
                    lists[key].append(models)
                elif _LABEL_VALUE.fullmatch(name) and fleet.may_have_other_cards:
                    headline = f"{quote(name)} is not in the catalogue, and is taken as a label value"
                    report("not-evaluated", key, headline)
                    lists[key].append(models)
                    unlisted.append(name)
                elif len(findings) < 8:
                    fix = _advice(name, catalogue, fleet)
                    report("unknown-model", key, f"{quote(name)} is not a known GPU model", fix)
    for key, found in lists.items():
        counted = {models for models in found if key != EXCLUDE or not models <= catalogue.models.keys()}
        if len(counted) > _MOST_MODELS:
            fix = f"Name fewer, or say what the pod needs in {MIN_MEMORY}."
            # It goes first, because only so many findings are kept.
            findings.insert(0, Finding("too-complex", (key,), (f"names more than {_MOST_MODELS} models", fix)))
            found.clear()
            unlisted.clear()
    named, preferred = (tuple(dict.fromkeys(lists[key])) for key in (MODELS, PREFER))
    excluded = frozenset[str]().union(*lists[EXCLUDE])
    return Annotations(named, excluded, preferred, min_memory, tuple(unlisted), tuple(findings), whole_cards)


def is_expression(value: object) -> bool:
    """Returns whether the value is text with a placeholder that a controller fills in later."""
    return isinstance(value, str) and ("{{" in value or "$(" in value or "${trial" in value)  # the last is Katib's


def _advice(name: str, catalogue: Catalogue, fleet: Fleet) -> str:
    """Returns the fix for a name that is no known model: the nearest names, and the cards that the fleet has."""
    here = sorted({group.card.name for group in fleet.card_groups if group.card.name})
    words = name.split()
    if len(words) > 1 and all(map(catalogue.resolve, words)):
        return f"Separate models with commas: {', '.join(words)}."
    spellings = {v: m.name for m in catalogue.models.values() for values in m.spellings.values() for v in values}
    close = nearest(name, [*catalogue.names, *here, *spellings], most=4, cutoff=0.6)
    # Among names that are about as near, one that the fleet has is the likelier.
    names = sorted(dict.fromkeys(spellings.get(match, match) for match in close), key=lambda match: match not in here)
    # A family's name stands for its sizes.
    likely = [n for n in names if not any(catalogue.read(n) < catalogue.read(other) for other in names)][:3]
    guess = f"Did you mean {' or '.join(likely)}?" if likely else "Declare a new card in the policy's `models`."
    return f"{guess} This cluster has: {listed(here, 12)}." if here else guess
