"""Card models: their names, their sizes, and how each label spells them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from webhook.gpus.data import built_in

# What a name can mean: one model, or several sizes of a family. A card that the catalogue lacks is its own name.
Models = frozenset[str]

_VARIANT = re.compile(r"(-mig-.*)?(-shared)?$")
_VENDOR_WORDS = re.compile(r"^((nvidia|tesla|geforce|amd|instinct|intel)-)+")
_FORM_FACTOR = re.compile(r"-(sxm[0-9]?|pcie|nvlink|oam|hbm[0-9]e?)(?=-|$)")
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


def normalise(value: str) -> str:
    """Case, separators and the shared and MIG suffixes make no difference to the model."""
    return _VARIANT.sub("", re.sub(r"[\s_]+", "-", value.strip().lower()), count=1)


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
            data["profiles"][entry["memory"]] if entry.get("mig") else (),
            {style: values for style, values in entry.items() if isinstance(values, list)},
        )
        for name, entry in data["models"].items()
    }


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
        self.models = _built_in_models()
        self._vendors = frozenset(built_in()["vendors"])
        self._meanings: dict[str, Models] = {}
        for model in self.models.values():
            for value in (model.name, model.family, *(v for values in model.spellings.values() for v in values)):
                key = normalise(value)
                self._meanings[key] = self._meanings.get(key, frozenset()) | {model.name}
        for name, values, memory in site_models:
            self._extend(name, values, memory)
        self._squashed = {key.replace("-", ""): models for key, models in self._meanings.items()}

    def _extend(self, name: str, values: Sequence[str], memory: float | None) -> None:
        key = normalise(name)
        members = self._meanings.setdefault(key, frozenset({key}))
        for member in members:
            model = self.models.get(member) or Model(key, key, vendor="")
            spellings = {**model.spellings, "site": [*model.spellings.get("site", ()), *values]}
            self.models[member] = replace(model, memory=memory or model.memory, spellings=spellings)
        self._meanings.update({normalise(value): members for value in values})

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for model in self.models.values() for name in (model.family, model.name)))

    def resolve(self, value: str) -> Models | None:
        """The models that a short name or label value means. Whole names match, never parts of them."""
        key = normalise(value)
        if key in self._meanings:
            return self._meanings[key]
        bare = _FORM_FACTOR.sub("", _VENDOR_WORDS.sub("", key))
        if found := self._squashed.get(bare.replace("-", "")):
            return found
        name, _, size = bare.rpartition("-")
        sized = {m for m in self._meanings.get(name, ()) if f"{self.models[m].memory or 0:g}gb" == size}
        return frozenset(sized) or None

    def read(self, value: str) -> Models:
        """What a label value says: nothing if it names only a vendor, and itself if the card is unknown."""
        key = normalise(value)
        if not key or key in self._vendors:
            return frozenset()
        return self.resolve(value) or frozenset({key})

    def may_be_of(self, name: str, vendors: frozenset[str]) -> bool:
        """True too where the model's vendor, or the one asked for, is not known."""
        model = self.models.get(name)
        return not (model and model.vendor and vendors) or model.vendor in vendors

    def describe(self, models: Models) -> str:
        families = {self.models[name].family if name in self.models else name for name in models}
        return min(families) if len(models) > 1 and len(families) == 1 else "/".join(sorted(models))

    def spellings(self, name: str, label: ModelLabel) -> list[str]:
        """The values that the label takes on a node with whole cards of this model."""
        model = self.models.get(name)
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
        return list(dict.fromkeys([*given.get("site", ()), *values]))

    def variants(self, name: str, label: ModelLabel, sliced: bool) -> list[str]:
        """Its spellings, with the suffixes that GPU Feature Discovery adds for sharing and, if asked, for MIG."""
        values = self.spellings(name, label)
        if label.style != "discovery" or not values:
            return values
        if sliced:
            values += [f"{value}-MIG-{profile}" for value in values for profile in self.models[name].profiles]
        return [variant for value in values for variant in (value, f"{value}-SHARED") if len(variant) <= 63]
