"""Card models: their names, their sizes, and how each label spells them."""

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

_LONGEST = 100  # of the names that are cached; no label's value is as long
_MEMORY = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) *(g|gb|gi|gib|m|mb|mi|mib|)")
_SLICE = re.compile(r"(?:^|mig-)(?:[0-9]+c\.)?[0-9]+g\.([0-9]{1,4})gb")


@dataclass(frozen=True, slots=True)
class ModelLabel:
    key: str
    style: str = "any"
    memory: str = ""
    unit: str = "MiB"
    count: str = ""
    slice: str = ""
    platform: Sequence[str] = ()
    means: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False)
    keyed: bool = False
    late: bool = False
    site: bool = False


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    family: str
    vendor: str = "nvidia"
    memory: float | None = None
    profiles: Sequence[str] = ()
    spellings: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by style; "site" holds the policy's
    vgpu: Sequence[str] = ()


def parse_memory(written: str, bare: str = "GB") -> float | None:
    """In GB as cards are sold, so that 40GB, 40Gi and 40960Mi are the same."""
    match = _MEMORY.fullmatch(written.strip().lower())
    if not match or not float(match[1]):
        return None
    return float(match[1]) / (1024 if (match[2] or bare.lower()).startswith("m") else 1)


def slice_memory(name: str) -> float | None:
    """The size of the MIG slice in a label value or resource name."""
    match = _SLICE.search(name.lower())
    return float(match[1]) if match else None


def _built_in_models() -> dict[str, Model]:
    data = built_in()
    return {
        name: Model(
            name,
            entry.get("family", name),
            entry.get("vendor", "nvidia"),
            entry.get("memory"),
            data["profiles"][entry["memory"] if entry["mig"] is True else entry["mig"]] if "mig" in entry else (),
            {style: values for style, values in entry.items() if isinstance(values, list) and style != "vgpu"},
            entry.get("vgpu", ()),
        )
        for name, entry in data["models"].items()
    }


@lru_cache(maxsize=256)
def _of_a_line(name: str) -> Model | None:
    for line in built_in()["lines"]:
        if re.fullmatch(line["pattern"], name):
            written = as_driver_writes(name)
            spellings = {
                s: [v.format(written) for v in values] for s, values in line.items() if isinstance(values, list)
            }
            return Model(name, name, line.get("vendor", "nvidia"), spellings=spellings)
    return None


class Catalogue:
    def __init__(
        self,
        site_labels: Sequence[str] = (),
        site_models: Iterable[tuple[str, Sequence[str], float | None]] = (),
    ) -> None:
        known = {entry["key"]: ModelLabel(**entry) for entry in built_in()["labels"]}
        first = {key: replace(known.get(key) or ModelLabel(key), site=True) for key in site_labels}
        self.labels = first | {key: label for key, label in known.items() if key not in first}
        self.size_keys = tuple(key for label in self.labels.values() for key in (label.slice, label.memory) if key)
        self.trusted_first = sorted(self.labels.values(), key=lambda label: (not label.site, not label.late))
        self.count_keys = tuple(label.count for label in reversed(self.labels.values()) if label.count)  # driver first
        # The starts of the keys that end in a value.
        self.keyed = tuple(f"{key}." for each in self.labels.values() if each.keyed for key in (each.key, each.memory))
        self.models = _built_in_models()
        self._vendors = frozenset(built_in()["vendors"])
        self._meanings: dict[str, Models] = {}
        for model in self.models.values():
            for value in (model.name, model.family, *(v for values in model.spellings.values() for v in values)):
                key = normalise(value)
                self._meanings[key] = self._meanings.get(key, frozenset()) | {model.name}
        for name, values, memory in site_models:
            self._extend(name, values, memory)
        self._recent = lru_cache(maxsize=2048)(self._read)
        self.spelled = self._meanings.keys()  # normalised
        self._squashed = {key.replace("-", ""): models for key, models in self._meanings.items()}

    def _extend(self, name: str, values: Sequence[str], memory: float | None) -> None:
        key = normalise(name)
        parsed = parse_name(key)
        own = self._unlisted(key) if parsed.branded and not parsed.size else key  # named as its nodes name it
        members = self._meanings.setdefault(key, self._meanings.get(own) or frozenset({own}))
        self._meanings.setdefault(own, members)
        for member in members:
            model = self.model(member) or Model(own, own, vendor="")
            spellings = {**model.spellings, "site": [*model.spellings.get("site", ()), *values]}
            self.models[member] = replace(model, memory=memory or model.memory, spellings=spellings)
        self._meanings.update({normalise(value): members for value in values})

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for model in self.models.values() for name in (model.family, model.name)))

    def model(self, name: str) -> Model | None:
        return self.models.get(name) or _of_a_line(name[:_LONGEST])

    def resolve(self, value: str) -> Models | None:
        """The models that a short name or label value means. Whole names match, never parts of them."""
        key = normalise(value)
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
        return frozenset(name for name in names if f"{self.models[name].memory or 0:g}gb" == size)

    def read(self, value: str, label: str = "") -> Models:
        """What a label's value says: nothing if it names only a vendor, and its short name if the card is unknown."""
        return self._recent(value, label) if len(value) < _LONGEST else self._read(value, label)

    def _read(self, value: str, label: str) -> Models:
        key = normalise(value)
        if not key or key in self._vendors:
            return frozenset()
        found = self.resolve(value) or frozenset({self._unlisted(key)})
        meant = frozenset(self.labels[label].means.get(value, ())) if label in self.labels else None
        return meant if meant and meant & found else found  # the site may have given the value another meaning

    @staticmethod
    def _unlisted(key: str) -> str:
        """A name with no number is a word of the site's, which stays whole."""
        model = hyphenated(parse_name(key).model)
        return model if _of_a_line(model[:_LONGEST]) or any(map(str.isdigit, model)) else key

    def may_be_of(self, name: str, vendors: frozenset[str]) -> bool:
        """True too where the model's vendor, or the one asked for, is not known."""
        model = self.model(name)
        return not (model and model.vendor and vendors) or model.vendor in vendors

    def describe(self, models: Models) -> str:
        families = {self.models[name].family if name in self.models else name for name in models}
        return min(families) if len(models) > 1 and len(families) == 1 else "/".join(sorted(models))

    def spellings(self, name: str, label: ModelLabel) -> list[str]:
        """The values that the label takes on a node with whole cards of this model."""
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
        """Its spellings, with the suffixes that GPU Feature Discovery adds for sharing and, if asked, for parts."""
        values = self.spellings(name, label)
        if label.style != "discovery" or not values:
            return values
        if sliced and (model := self.models.get(name)):
            parts = (*(f"MIG-{profile}" for profile in model.profiles), *model.vgpu)
            values += [f"{value}-{part}" for value in values for part in parts]
        return [variant for value in values for variant in (value, f"{value}-SHARED") if len(variant) <= 63]


@cache
def built_in() -> Json:
    text = Path(__file__).with_name("catalogue.yaml").read_text(encoding="utf-8")
    data: Json = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return data
