"""Reduces what a driver or a cloud calls a card to its short name, without knowing the card."""

import re
from typing import NamedTuple

_SEPARATORS = re.compile(r"[\s_/]+")
_VARIANT = re.compile(r"(-mig-.*)?(-shared)?$")
_VENDOR_WORDS = re.compile(r"^((nvidia|tesla|geforce|grid|amd|instinct|intel)-)+")
_FORM_FACTOR = re.compile(r"-(sxm[0-9]?|pcie|nvlink|oam|dgxs|fhhl|hbm[0-9]e?)(?=-|$)")
_EDITION = re.compile(r"-(vf|hf|ls|dc|blackwell|generation|max-q|server|workstation|edition|gpu)(?=-|$)")
_VGPU = re.compile(r"(?:-[1-7])?-([1-9][0-9]{0,2})[abcq]$")  # the first number counts MIG slices
_SIZE = re.compile(r"-([1-9][0-9]{0,2})gb?$")
_RUN_TOGETHER = re.compile(r"^([rg]tx)-?(a?[0-9]{3,4})-?(?=[a-z]|$)")
_CAPITALISED = ("ti", "ada", "quadro", "xp")


class Name(NamedTuple):
    model: str
    size: int | None = None  # the GB that the name states
    vgpu: bool = False
    branded: bool = False  # it starts with its vendor, so it is a label's value and no word of a site's


def normalise(value: str) -> str:
    """Case, separators and the shared and MIG suffixes make no difference to the model."""
    return _VARIANT.sub("", _SEPARATORS.sub("-", value.strip().lower()), count=1)


def without_vendor(key: str) -> str:
    """Of a normalised name. The form factor goes too."""
    return _FORM_FACTOR.sub("", _VENDOR_WORDS.sub("", key))


def parse_name(key: str) -> Name:
    """Of a normalised name."""
    bare = without_vendor(key)
    if not _VENDOR_WORDS.match(key):
        return Name(bare)
    bare = _EDITION.sub("", bare)
    stated = _VGPU.search(bare) or _SIZE.search(bare)
    if stated:
        return Name(bare[: stated.start()], int(stated[1]), stated.re is _VGPU, branded=True)
    return Name(bare, branded=True)


def hyphenated(model: str) -> str:
    """rtx2080ti is rtx-2080-ti."""
    return _RUN_TOGETHER.sub(r"\1-\2-", model).removesuffix("-")


def as_driver_writes(model: str) -> str:
    return "-".join(word.capitalize() if word in _CAPITALISED else word.upper() for word in model.split("-"))
