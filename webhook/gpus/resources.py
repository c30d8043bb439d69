"""Tells which resource names are GPUs. The webhooks' match conditions are made of the same patterns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache

from webhook.gpus.base import NVIDIA_GPU, GpuResource
from webhook.gpus.catalogue import built_in
from webhook.gpus.sharing import SCHEMES
from webhook.text import nearest

DRA_PREFIX = "deviceclass.resource.kubernetes.io/"

_MOST_NAMES_WITH_TYPOS = 20  # beyond this, the match condition would outgrow the API server's limit on its length
_MISTYPED = GpuResource(mistyped=True)
_MISTYPED_NVIDIA = GpuResource(taint=NVIDIA_GPU, mistyped=True)


def _escape(name: str) -> str:
    return name.replace(".", r"\.")  # the only special character that a resource name can hold


def _typos(name: str, of_letters: bool) -> list[str]:
    """Returns the name and its likely typos: a plural, a shortened domain, and a letter left out or two swapped.

    Letters are left out or swapped only with `of_letters`. A changed or added character is not listed, since that may
    well be another resource.
    """
    domain, _, last = name.rpartition("/")
    letters = [index for index, char in enumerate(last) if char.isalpha()] if of_letters and len(last) > 3 else []
    dropped = [last[:i] + last[i + 1 :] for i in letters]
    swapped = [last[:i] + last[i + 1] + last[i] + last[i + 2 :] for i in letters if i + 1 in letters]
    endings = [last, last + "s", *dropped, *swapped]
    return [*(f"{domain}/{ending}" for ending in endings), f"{domain.partition('.')[0]}/{last}"]


class GpuResources:
    """The GPU resources that are built in, that a sharing scheme has, or that a site's policy names."""

    def __init__(self, site_names: Sequence[str] = ()) -> None:
        data = built_in()
        known = [GpuResource(**entry) for entry in data["resources"]]
        known += (resource for scheme in SCHEMES for resource in scheme.resources)
        self.site_names = tuple(site_names)
        self.uncounted = frozenset(name for scheme in SCHEMES for name in scheme.uncounted)
        self._named = {name: GpuResource(name) for name in site_names} | {r.name: r for r in known if r.name}
        self._patterned = {f"r{index}": r for index, r in enumerate(known) if r.pattern}
        few = len(site_names) <= _MOST_NAMES_WITH_TYPOS
        self.site_spellings = dict.fromkeys(typo for name in site_names for typo in _typos(name.lower(), few))
        near_misses = "|".join(data["nearMisses"])
        uncovered = [_escape(r.name) for r in known if r.name and not re.fullmatch(near_misses, r.name, re.IGNORECASE)]
        self.pattern = f"^({'|'.join([*uncovered, *(r.pattern for r in known if r.pattern)])}|(?i:{near_misses}))$"
        self.network_pattern = f"(?i)[/._-]({'|'.join(data['networkWords'])})[0-9]*([._-]|$)"
        groups = [f"(?P<{group}>{r.pattern})" for group, r in self._patterned.items()]
        self._match = re.compile("|".join([*groups, f"(?i:{near_misses})"]), re.ASCII).fullmatch
        self._is_network = re.compile(self.network_pattern, re.ASCII).search
        self._cached = lru_cache(maxsize=8192)(self._classify)

    def with_unit_sizes(self, sizes: Mapping[str, float]) -> "GpuResources":
        """Returns these resources as one cluster counts them. `sizes` gives the GB in one unit, by resource."""
        if not sizes:
            return self
        other = copy(self)
        other._named = self._named | {name: replace(self._named[name], gb=gb) for name, gb in sizes.items()}
        other._cached = lru_cache(maxsize=8192)(other._classify)
        return other

    def get(self, name: str) -> GpuResource | None:
        """Returns the GPU resource with this name, a `mistyped` one for a near miss, or None for any other name."""
        return self._cached(name) if len(name) < 320 else None

    def _classify(self, name: str) -> GpuResource | None:
        if name in self._named:
            return self._named[name]
        match = self._match(name)
        if match and self._is_network(name):
            match = None
        if match and match.lastgroup:
            return self._patterned[match.lastgroup]
        if match or name.lower() in self.site_spellings:
            return _MISTYPED_NVIDIA if name.lower().startswith("n") else _MISTYPED
        return None

    def likely(self, name: str, offered: Iterable[str]) -> str:
        """Returns the name that a mistyped one was probably meant to be."""
        if profile := re.search(r"mig\D*(\d+)g\D*(\d+)", name.lower()):
            return f"nvidia.com/mig-{profile[1]}g.{profile[2]}gb"
        if name.lower() in ("gpu", "gpus"):
            return next(iter(offered), NVIDIA_GPU)
        if name.lower().startswith("intel"):
            return "gpu.intel.com/i915"
        return nearest(name, [*self._named, *offered], cutoff=0)[0]
