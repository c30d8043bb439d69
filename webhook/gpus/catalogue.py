"""Knows the card models: their names, their sizes, and how each label spells them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path

import yaml

from webhook.gpus.names import as_driver_writes, hyphenated, normalise, parse_name, without_vendor
from webhook.kube.fields import Json

# What a name can mean: one model, or several sizes of a family. A card that the catalogue lacks is its own name.
Models = frozenset[str]

_LONGEST = 100  # the characters of a name that are read. No label's value is as long, and a megabyte would take seconds
_MEMORY = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) *(g|gb|gi|gib|m|mb|mi|mib|)")
_SLICE = re.compile(r"(?:^|mig-)(?:[0-9]+c\.)?[0-9]+g\.([0-9]{1,4})gb")


@dataclass(frozen=True, slots=True)
class ModelLabel:
    """A node label that names the card's model. The top of catalogue.yaml explains the fields."""

    key: str
    style: str = "any"
    memory: str = ""
    unit: str = "MiB"
    count: str = ""
    slice: str = ""
    platform: Sequence[str] = ()
    domains: Sequence[str] = ()
    means: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False)
    keyed: bool = False
    late: bool = False
    site: bool = False  # the policy names it


@dataclass(frozen=True, slots=True)
class Model:
    """One model of card. Its `memory` is in GB, and its `profiles` are its MIG profiles."""

    name: str
    family: str
    vendor: str = "nvidia"
    memory: float | None = None
    profiles: Sequence[str] = ()
    spellings: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by style; "site" holds the policy's
    vgpu: Sequence[str] = ()


def parse_memory(written: str, bare: str = "GB") -> float | None:
    """Returns a size in GB as cards are sold, so that 40GB, 40Gi and 40960Mi are the same.

    `bare` is the unit of a number that has none. It returns None for zero, and for text that is no size.
    """
    match = _MEMORY.fullmatch(written.strip().lower())
    if not match or not float(match[1]):
        return None
    return float(match[1]) / (1024 if (match[2] or bare.lower()).startswith("m") else 1)


def slice_memory(name: str) -> float | None:
    """Returns the GB of the MIG slice in a label value or resource name, or None if it names no slice."""
    match = _SLICE.search(name.lower())
    return float(match[1]) if match else None


def _built_in_model(name: str, entry: Json) -> Model:
    profiles = ()
    if "mig" in entry:  # it names a row of the profiles, or is true for the row of the card's size
        profiles = built_in()["profiles"][entry["memory"] if entry["mig"] is True else entry["mig"]]
    spellings = {style: values for style, values in entry.items() if isinstance(values, list) and style != "vgpu"}
    family, vendor = entry.get("family", name), entry.get("vendor", "nvidia")
    return Model(name, family, vendor, entry.get("memory"), profiles, spellings, entry.get("vgpu", ()))


@lru_cache(maxsize=256)
def _from_product_line(name: str) -> Model | None:
    """Returns a model for a name that matches the pattern of a product line, or None if it matches none."""
    for line in built_in()["lines"]:
        if re.fullmatch(line["pattern"], name):
            written = as_driver_writes(name)
            styles = [style for style in line if isinstance(line[style], list)]
            spellings = {style: [value.format(written) for value in line[style]] for style in styles}
            return Model(name, name, line.get("vendor", "nvidia"), spellings=spellings)
    return None


class Catalogue:
    """The built-in models and labels, with those that a site's policy adds."""

    def __init__(
        self, site_labels: Sequence[str] = (), site_models: Iterable[tuple[str, Sequence[str], float | None]] = ()
    ) -> None:
        known = {entry["key"]: ModelLabel(**entry) for entry in built_in()["labels"]}
        first = {key: replace(known.get(key) or ModelLabel(key), site=True) for key in site_labels}
        self.labels = first | {key: label for key, label in known.items() if key not in first}
        self.size_keys = tuple(key for label in self.labels.values() for key in (label.slice, label.memory) if key)
        self.trusted_first = sorted(self.labels.values(), key=lambda label: (not label.site, not label.late))
        self.count_keys = tuple(label.count for label in reversed(self.labels.values()) if label.count)  # driver first
        # Some labellers put the value at the end of the key. These are the starts of such keys.
        self.keyed = tuple(f"{key}." for each in self.labels.values() if each.keyed for key in (each.key, each.memory))
        self.models = {name: _built_in_model(name, entry) for name, entry in built_in()["models"].items()}
        self._vendors = frozenset(built_in()["vendors"])
        self._meanings: dict[str, Models] = {}
        for model in self.models.values():
            for value in (model.name, model.family, *(v for values in model.spellings.values() for v in values)):
                key = normalise(value)
                self._meanings[key] = self._meanings.get(key, frozenset()) | {model.name}
        for name, values, memory in site_models:
            self._extend(name, values, memory)
        self._recent = lru_cache(maxsize=2048)(self._read)
        self.spelled = self._meanings.keys()  # every known spelling, normalised
        self._squashed = {key.replace("-", ""): models for key, models in self._meanings.items()}

    def _extend(self, name: str, values: Sequence[str], memory: float | None) -> None:
        """Adds a site's model, or adds the site's label values and memory to a model that is known."""
        key = normalise(name)
        parsed = parse_name(key)
        own = self._unlisted(key) if parsed.branded and not parsed.size else key  # named as its nodes name it
        meant = self._meanings.setdefault(key, self._meanings.get(own) or frozenset({own}))
        self._meanings.setdefault(own, meant)
        for each in meant:
            model = self.model(each) or Model(own, own, vendor="")
            spellings = {**model.spellings, "site": [*model.spellings.get("site", ()), *values]}
            self.models[each] = replace(model, memory=memory or model.memory, spellings=spellings)
        self._meanings.update({normalise(value): meant for value in values})

    @property
    def names(self) -> list[str]:
        """Returns the name of every family and model, each once."""
        return list(dict.fromkeys(name for model in self.models.values() for name in (model.family, model.name)))

    def model(self, name: str) -> Model | None:
        """Returns the model with this short name, whether listed or of a product line, or None if it is unknown."""
        return self.models.get(name) or _from_product_line(name[:_LONGEST])

    def resolve(self, value: str) -> Models | None:
        """Returns the models that a short name or label value means, or None. Only whole names match."""
        key = normalise(value[:_LONGEST])
        if found := self._meanings.get(key) or self._squashed.get(without_vendor(key).replace("-", "")):
            return found
        name = parse_name(key)
        if not name.branded:
            family, _, size = name.model.rpartition("-")
            if sized := self._of_size(self._meanings.get(family, ()), size):
                return sized
        model = built_in()["vgpuBoards"].get(name.model, name.model) if name.vgpu else name.model
        if found := self._squashed.get(model.replace("-", "")):
            return self._of_size(found, f"{name.size}gb") or found
        model = hyphenated(model)
        return frozenset({model}) if self.model(model) else None

    def _of_size(self, names: Iterable[str], size: str) -> Models:
        """Returns those of the models that have this size, which is written like "80gb"."""
        return frozenset(name for name in names if f"{self.models[name].memory or 0:g}gb" == size)

    def read(self, value: str, label: str = "") -> Models:
        """Returns the models that a label's value means.

        The set is empty if the value names only a vendor. For an unknown card it holds the card's short name.
        """
        return self._recent(value[:_LONGEST], label)

    def _read(self, value: str, label: str) -> Models:
        key = normalise(value)
        if not key or key in self._vendors:
            return frozenset()
        found = self.resolve(value) or frozenset({self._unlisted(key)})
        meant = frozenset(self.labels[label].means.get(value, ())) if label in self.labels else None
        return meant if meant and meant & found else found  # the site may have given the value another meaning

    @staticmethod
    def _unlisted(key: str) -> str:
        """Returns the short name of an unknown card. A name with no number is the site's own word, and stays whole."""
        model = hyphenated(parse_name(key).model)
        return model if _from_product_line(model[:_LONGEST]) or any(map(str.isdigit, model)) else key

    def may_be_of(self, name: str, vendors: frozenset[str]) -> bool:
        """Returns whether the model is from one of the vendors. It is True too if either side is not known."""
        model = self.model(name)
        return not (model and model.vendor and vendors) or model.vendor in vendors

    def families(self, models: Models) -> set[str]:
        """Returns the families of these models. A model that the catalogue does not list is its own family."""
        return {self.models[name].family if name in self.models else name for name in models}

    def describe(self, models: Models) -> str:
        """Returns the models in words: their family if they are several sizes of one, or else their names."""
        families = self.families(models)
        return min(families) if len(models) > 1 and len(families) == 1 else "/".join(sorted(models))

    def spellings(self, name: str, label: ModelLabel) -> list[str]:
        """Returns the values that the label takes on a node with whole cards of this model."""
        model = self.model(name)
        if model is None:
            return []
        given = model.spellings
        short = list(given.get("short", [model.family if model.name.endswith("gb") else model.name]))
        prefixed = [*given.get("gke", ()), *(f"{model.vendor}-{value}" for value in short)]
        match label.style:
            case "any":
                values = [*(v for values in given.values() for v in values), *short, model.name]
                values += prefixed if model.vendor else []
            case "short":
                values = short if model.vendor else []
            case "upper":
                values = [value.upper() for value in short] if model.vendor else []
            case "aws":
                values = prefixed if model.vendor else []
            case style:
                values = list(given.get("product" if style == "discovery" else style, ()))
        values = [value for value in (*values, *label.means) if name in label.means.get(value, (name,))]
        return list(dict.fromkeys([*given.get("site", ()), *values]))

    def variants(self, name: str, label: ModelLabel, sliced: bool) -> list[str]:
        """Returns the model's spellings, with the suffixes that GPU Feature Discovery adds for sharing.

        With `sliced`, the suffixes for MIG slices and vGPUs are added too.
        """
        values = self.spellings(name, label)
        if label.style != "discovery" or not values:
            return values
        if sliced and (model := self.models.get(name)):
            parts = (*(f"MIG-{profile}" for profile in model.profiles), *model.vgpu)
            values += [f"{value}-{part}" for value in values for part in parts]
        return [variant for value in values for variant in (value, f"{value}-SHARED") if len(variant) <= 63]


def read_table(file_name: str) -> Json:
    """Returns the contents of one of the YAML files in this folder."""
    text = Path(__file__).with_name(file_name).read_text(encoding="utf-8")
    data: Json = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return data


@cache
def built_in() -> Json:
    """Returns the contents of catalogue.yaml. All callers share them, so none may change them."""
    return read_table("catalogue.yaml")
